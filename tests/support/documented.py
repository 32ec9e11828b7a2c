"""What the docs tell a user to type."""

import re
import shlex
from pathlib import Path

from rayflake.deploy.last_push import record_push
from rayflake.model.project import project_from

ROOT = Path(__file__).parents[2]
DEPLOYMENT_PAGES = (
    "docs/guides/kubernetes.md#apply-a-manifest",
    "docs/guides/kubernetes.md#watch-a-run",
    "docs/guides/nodes.md",
    "docs/guides/machines.md",
)
SHARED_CLUSTER_PAGE = "docs/guides/kubernetes.md#share-a-cluster"
# Their commands take the image from the project's last push.
PROJECT_PAGES = (SHARED_CLUSTER_PAGE, "docs/guides/develop.md#use-notebooks")
_PLACEHOLDERS = {
    "REF": "registry.example.com/trainer:1",
    "EFA_REF": "registry.example.com/trainer:1-efa",
    "subnet-…": "subnet-0123abcd",
    "sg-…": "sg-0123abcd",
}


def sections(text):
    """Each heading's anchor, as GitHub makes it, with all that stands under the heading."""
    found = re.finditer(r"^```.*?^```|^(#+) ([^\n]+)", text, re.MULTILINE | re.DOTALL)
    headings = [each for each in found if each[1]]
    by_anchor = {}
    for index, heading in enumerate(headings):
        end = next((each.start() for each in headings[index + 1 :] if len(each[1]) <= len(heading[1])), None)
        by_anchor.setdefault(re.sub(r"[^\w -]", "", heading[2].lower()).replace(" ", "-"), text[heading.end() : end])
    return by_anchor


def blocks(page, language):
    """The page may name one of its sections, as a link does."""
    file, _, anchor = page.partition("#")
    text = (ROOT / file).read_text()
    return re.findall(
        rf"^```{language}\n(.*?)^```", sections(text)[anchor] if anchor else text, re.MULTILINE | re.DOTALL
    )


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
