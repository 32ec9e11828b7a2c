"""Refusing code that should not enter an image, before any of it reaches the Nix store."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from rayflake.errors import UserError
from rayflake.project.settings import Project

MAX_FILES = 50_000
MAX_BYTES = 500 * 2**20
# The key's body must follow, so that code which only handles keys is let through.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[\w-]+: .*)+[A-Za-z0-9+/]{40}")


def check_included_files(project: Project, folders: list[dict[str, Any]]) -> None:
    """`folders` holds each folder that Nix would copy, with the files that it would take."""
    settings_file = project.folder / "pyproject.toml"
    fix = f"Narrow `include` or add to `exclude` in {settings_file}; data belongs on a volume or in S3."
    files = [Path(folder["folder"], name) for folder in folders for name in folder["files"]]
    if len(files) > MAX_FILES:
        raise UserError(f"the included code has {len(files):,} files, and the limit is {MAX_FILES:,}. {fix}")
    sizes = Counter({file: file.lstat().st_size for file in files})
    if sizes.total() > MAX_BYTES:
        largest, size = sizes.most_common(1)[0]
        raise UserError(
            f"the included code is {sizes.total() >> 20:,} MiB, and the limit is {MAX_BYTES >> 20} MiB. "
            f"The largest file is {largest} ({size >> 20:,} MiB). {fix}"
        )
    asked_for = {project.folder / pattern for pattern in project.settings["include"]}
    for file in files:
        if file not in asked_for and not file.is_symlink() and _PRIVATE_KEY.search(file.read_bytes()):
            raise UserError(
                f"{file} holds a private key. Add it to `exclude` in {settings_file}, "
                "or, if it belongs in the image, give its full path in `include`."
            )
