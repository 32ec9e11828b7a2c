"""What the docs tell a user to type."""

import re
import shlex
from pathlib import Path

from rayflake.deploy.last_push import record_push
from rayflake.model.project import project_from

ROOT = Path(__file__).parents[2]
DEPLOYMENT_PAGES = ("docs/kubernetes.md", "docs/ec2.md", "docs/monitoring.md")
SHARED_CLUSTER_PAGE = "docs/shared-cluster.md"
# Their commands take the image from the project's last push.
PROJECT_PAGES = (SHARED_CLUSTER_PAGE, "docs/workbench.md")
_PLACEHOLDERS = {
    "REF": "registry.example.com/trainer:1",
    "EFA_REF": "registry.example.com/trainer:1-efa",
    "subnet-…": "subnet-0123abcd",
    "sg-…": "sg-0123abcd",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def commands(page, start):
    """The shell lines that begin with `start`."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(start)]


def manifest_arguments(pages=DEPLOYMENT_PAGES):
    """Those of each `rayflake manifest`, with values for the placeholders."""
    found = []
    for page in pages:
        for line in commands(page, "rayflake manifest "):
            words = shlex.split(line)[2:]
            end = next((index for index, word in enumerate(words) if word in ("|", ">")), None)
            found.append([_PLACEHOLDERS.get(word, word) for word in words[:end]])
    return found


def shared_cluster_project(folder):
    """The project of those pages, after a push: their tables, and each YAML file, which its first line names."""
    (folder / "pyproject.toml").write_text(
        "".join(text for page in PROJECT_PAGES[::-1] for text in blocks(page, "toml"))
    )
    for text in blocks(SHARED_CLUSTER_PAGE, "yaml"):
        file = folder / text.split()[1]
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
    (folder / ".rayflake").mkdir()
    record_push(project_from(folder, {}), "eks-efa", "registry.example.com/trainer@sha256:" + "0f" * 32, workbench=True)
    return folder
