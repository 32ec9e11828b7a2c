"""Making a project from the template, and knowing such a project later."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from rayflake.flake import FLAKE
from rayflake.model.project import PYPROJECT, Project
from rayflake.model.reading import read_toml
from rayflake_core.errors import UserError

TEMPLATE = FLAKE / "template"


def project_name(folder: Path) -> str:
    """A name that both Python packaging and image registries accept."""
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower())) or "my-training"


def create_project(folder: Path) -> list[str]:
    """Returns the names of the files that it wrote."""
    names = sorted(file.name for file in TEMPLATE.iterdir() if file.is_file())
    taken = [name for name in names if (folder / name).exists() or (folder / name).is_symlink()]
    if taken:
        raise UserError(
            f"{folder} already has {', '.join(taken)}, and init overwrites nothing. Choose another folder; "
            "or, if this is a project already, run `rayflake build` in it as it is."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        content = (TEMPLATE / name).read_bytes()
        if name == "pyproject.toml":
            content = content.replace(b"my-training", project_name(folder).encode())
        with (folder / name).open("xb") as file:
            file.write(content)
    return names


def is_made_from(template: Path, project: Project) -> bool:
    """The template's dependencies have a marker for one Python, so even one of them tells."""
    known = set(map(Requirement, read_toml(template / PYPROJECT)["project"]["dependencies"]))
    for line in project.dependencies:
        # Only Poetry reads some lines, such as a relative path.
        with suppress(InvalidRequirement):
            if Requirement(line) in known:
                return True
    return False
