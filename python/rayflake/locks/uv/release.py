"""Which uv runs for a project: the CLI's own, unless `required-version` wants another."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from uv import find_uv_bin

from rayflake.locks.pip.indexes import pips_indexes
from rayflake.model.project import Project
from rayflake.model.reading import digest_of
from rayflake_core.errors import UserError, redact


def own_version() -> str:
    return _version_of(find_uv_bin())


@cache
def _version_of(program: str) -> str:
    said = subprocess.run([program, "--version"], input="", capture_output=True, text=True, errors="replace").stdout
    return "".join(said.split()[1:2])


def _bounds_of(project: Project, required: str) -> SpecifierSet:
    try:
        # For uv, a version alone means that very one.
        return SpecifierSet(f"=={required}" if required.strip()[:1].isdigit() else required, prereleases=True)
    except InvalidSpecifier:
        raise UserError(
            f'{project.workspace.root}: `required-version` is "{required}", which is no range. Write one as ">=0.9".'
        ) from None


def _downloaded(project: Project, bounds: SpecifierSet) -> str:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rayflake")
    folder = home / f"uv-{digest_of(str(bounds))[:16]}"
    if not folder.exists():
        print(f"Getting uv {bounds}, as the project requires, into {folder}", file=sys.stderr)
        indexes = pips_indexes(project)
        command = [find_uv_bin(), "pip", "install", f"--python={sys.executable}", "--only-binary=uv", *indexes.options]
        try:
            home.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=home) as scratch:
                # Away from the project, whose settings this uv would refuse.
                options = ["--project=/", f"--target={scratch}/uv", f"uv{bounds}"]
                variables = os.environ | indexes.variables
                subprocess.run([*command, *options], env=variables, capture_output=True, text=True, check=True)
                # Another command may have been quicker.
                with suppress(OSError):
                    Path(scratch, "uv").rename(folder)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = redact(getattr(error, "stderr", None) or str(error)).strip()
            raise UserError(
                f"{project.workspace.root} has `required-version` {bounds} for uv. rayflake's is {own_version()}, and "
                f"no other could be had. Put one that fits on PATH, or widen that range.\n{cause}"
            ) from None
    return str(folder / "bin/uv")


def uv_for(project: Project) -> str:
    if not (required := project.workspace.uv.required_version):
        return find_uv_bin()
    bounds = _bounds_of(project, required)
    # The user's own comes first: it wrote the lock.
    fitting = (each for each in (shutil.which("uv"), find_uv_bin()) if each and _version_of(each) in bounds)
    return next(fitting, None) or _downloaded(project, bounds)


def uv_to_export(project: Project) -> list[str]:
    """An older uv may lack the standard lock format, and a newer one reads its lock. That needs no settings."""
    program = uv_for(project)
    is_older = program != find_uv_bin() and Version(_version_of(program)) < Version(own_version())
    return [find_uv_bin(), "--no-config"] if is_older else [program]
