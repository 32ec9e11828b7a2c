"""A project's `required-version`, for the commands in which the image's uv reads the project's settings."""

import subprocess
from pathlib import Path

from rayflake_core.errors import UserError
from rayflake_node.uv_run.holdings import admits
from rayflake_node.uv_run.projects import Project, at, table_in, text_of

_INDEXES = ("index-url", "extra-index-url", "find-links", "no-index")


def shuts_out(uv: str, start: Path) -> bool:
    """Whether that uv would refuse the settings there. It can do without them, unless they name an index."""
    for folder in (start, *start.parents):
        file = folder / "uv.toml"
        stated = table_in(text_of(file), file) if file.is_file() else at(Project.in_folder(folder).table, "tool", "uv")
        if required := str(stated.get("required-version", "")).strip():
            break
    else:
        return False
    required = f"=={required}" if required[0].isdigit() else required
    version = subprocess.run([uv, "--version"], capture_output=True, text=True).stdout.split()[1]
    if admits(required, version):
        return False
    stated |= stated.get("pip", {})
    if any(map(stated.get, _INDEXES)) or not all(each.get("explicit") for each in stated.get("index", [])):
        raise UserError(
            f"the settings in {folder} name an index, and have a `required-version` that the image's uv {version} "
            f"doesn't meet. Add \"uv{required}\" to the project's dependencies, and the image gets that one."
        )
    return True
