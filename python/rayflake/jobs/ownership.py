"""Which project a job or a cluster belongs to."""

from pathlib import Path

from rayflake.jobs.manifests.choices import project_to_deploy
from rayflake.jobs.record import Record
from rayflake.model.project import Project, project_from
from rayflake.model.project_folder import find_project_folder, is_project

# In the annotations of a RayCluster that `cluster up` made.
PROJECT_KEY = "rayflake/project"


def project_here() -> Project:
    """For a command that needs none. Outside of any, it is an empty one."""
    folder = find_project_folder(Path())
    return project_to_deploy(folder, None) if is_project(folder) else project_from(folder, {})


def project_name(project: Project) -> str:
    """The same in a colleague's checkout. A project that has a requirements file alone goes by its folder."""
    is_named = "name" in project.tool("poetry") | project.pyproject.get("project", {})
    return project.description.name if is_named else project.folder.name.encode(errors="replace").decode()


def belongs_to(project: Project, record: Record) -> bool:
    """Outside a project, every job does. Of a record that names no project, only the job's name tells."""
    if not is_project(project.folder):
        return True
    if record.project:
        return record.project == project_name(project)
    return f"{record.name}-".startswith(f"{project.description.name}-")
