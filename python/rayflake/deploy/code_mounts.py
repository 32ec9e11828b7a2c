"""No volume may hide the project's code. A job would run whatever the volume holds, under the image's digest."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from posixpath import normpath
from typing import Any

from rayflake.deploy.cluster import Document
from rayflake.model.project import Project
from rayflake_core.errors import UserError

_CODE = PurePosixPath("/workspace")


def _mounts(value: Any, image: str) -> Iterator[PurePosixPath]:
    if isinstance(value, dict) and value.get("image") == image and isinstance(value.get("volumeMounts"), list):
        for mount in value["volumeMounts"]:
            yield PurePosixPath(normpath("/" + str(mount["mountPath"]).lstrip("/")))
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _mounts(each, image)


def _code_below(folder: str, project: Project) -> list[str]:
    """A volume may well replace a folder of data or of outputs, and a ConfigMap one file."""
    if not (project.file.is_file() and (project.folder / folder).is_dir()):
        return []
    # Imported late: few manifests need them.
    from rayflake.plan.code.git_ignores import GitIgnores
    from rayflake.plan.code.select import select_files

    patterns = [f"{folder}/**/*.py", f"{folder}/**/*.sh"]
    return select_files(project.folder, patterns, project.settings.exclude, ignores=[GitIgnores(project.folder)]).files


def refuse_hidden_code(documents: list[Document], image: str, project: Project) -> None:
    """Of the finished documents, since a patch may bring the volume."""
    fix = "Mount it on another folder, such as /data, in --volume, the table's `volume` or the patch."
    for path in dict.fromkeys(_mounts(documents, image)):
        if path == _CODE:
            raise UserError(f"a volume on {path} would hide the project's code, which the image holds there. {fix}")
        if path.is_relative_to(_CODE) and (hidden := _code_below(str(path.relative_to(_CODE)), project)):
            raise UserError(
                f"a volume on {path} would hide the project's code there, such as {hidden[0]}. {fix} "
                "If no job needs that code, add the folder to `exclude`."
            )
