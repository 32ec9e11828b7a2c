"""From a project's folder to what Nix must build."""

from dataclasses import dataclass
from pathlib import Path

from rayflake.errors import UserError
from rayflake.project import nix
from rayflake.project.limits import check_included_files
from rayflake.project.settings import Project, check_size


@dataclass(frozen=True)
class Plan:
    image_name: str
    oci: Path
    copy_to: str
    go: str
    everything: str


def make_plan(project: Project, image: str) -> Plan:
    for lock in ("poetry.lock", "rayflake.lock"):
        check_size(project.folder / lock)
    nix.bootstrap()
    try:
        check_included_files(project, nix.evaluate(project, image, "files"))
        plan = nix.evaluate(project, image, "plan")
    except UserError:
        _explain_damaged_lock(project)
        raise
    return Plan(plan["imageName"], Path(plan["oci"]), plan["copyTo"], plan["go"], plan["everything"])


def _explain_damaged_lock(project: Project) -> None:
    """Nix's own parse errors name no file. Imported late: a build that works needs neither library."""
    from rayflake.project import conda_lock, poetry_lock

    for module in (poetry_lock, conda_lock):
        if (project.folder / module.FILE_NAME).exists():
            module.read(project.folder / module.FILE_NAME)


def state_folder(project: Project) -> Path:
    """Holds the links that keep the project's store paths from garbage collection."""
    folder = project.folder / ".rayflake"
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder
