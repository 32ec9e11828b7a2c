"""Whether uv.lock still fits its project. Finding out downloads nothing and runs none of the project's code."""

import re
from pathlib import Path

from rayflake.locks.local_paths import unfetched_submodules
from rayflake.locks.pip.indexes import Indexes
from rayflake.locks.selection import RESTORE
from rayflake.locks.uv.release import own_version
from rayflake.locks.uv.tool import query_only_python, run_uv, words_of
from rayflake.model.project import Project
from rayflake.model.target import PythonRange
from rayflake_core.errors import UserError

# Offline, `uv lock --check` fails alike for a stale lock and for one with a package whose dependencies only a build or
# a download would show. Nothing but its log tells the two apart.
_IS_STALE = re.compile("Resolving despite existing lockfile|Ignoring existing lockfile|needs to be updated")
_NEWER_FORMAT = re.compile(r"unsupported schema version \(v(\d+)")
_CANNOT_TELL = re.compile("Failed to (build|generate package metadata|download)")


def is_stale(project: Project, pythons: PythonRange, folders: list[Path], indexes: Indexes) -> bool | None:
    """None where uv cannot tell. `folders` are those that the lock takes packages from, and `indexes` those that
    it may use although uv's settings don't name them.

    It uses no cache, so that the answer is the same on every machine.
    """
    # The oldest: for a project that states no range, uv locks for its own Python and every later one.
    oldest = next((version for minor in range(8, 20) for version in pythons.patches_of(f"3.{minor}")), None)
    if oldest is None:
        return True
    with query_only_python(oldest) as (python, variables):
        options = ["--check", "--offline", "--no-cache", "--verbose", f"--python={python}"]
        result = run_uv(project, "lock", *options, variables=variables | indexes.variables)
    if result.returncode == 0:
        return False
    if newer := _NEWER_FORMAT.search(result.stderr):
        raise UserError(
            f"{pythons.file} has format {newer[1]}, which is newer than rayflake's uv {own_version()} reads. Keep it. "
            "Run `pip install --upgrade uv` where rayflake is installed, or set `required-version` under [tool.uv] "
            "to the uv that wrote it."
        )
    # uv takes a member that it cannot read for one that was removed.
    if any(folder.is_relative_to(each) for each in unfetched_submodules(project.workspace.root) for folder in folders):
        return None
    if _IS_STALE.search(result.stderr):
        return True
    if _CANNOT_TELL.search(said := words_of(result)):
        return None
    fix = RESTORE if pythons.file.name in said else "Mend what it names."
    raise UserError(f"{pythons.file} is of no use as it stands. {fix}\nuv said: {said}")
