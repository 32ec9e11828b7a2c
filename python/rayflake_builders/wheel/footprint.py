"""What an installed wheel occupies and leans on. That decides whether it can be laid over an image that is running."""

import hashlib
import posixpath
from pathlib import Path, PurePosixPath
from typing import Any

from rayflake_core.elf import read_elf
from rayflake_core.trees import files_under

# No job reads these.
_IDLE_DATA = ("include/", "etc/jupyter/", "share/jupyter/", "share/man/", "share/doc/", "share/licenses/")


def _import_root(name: PurePosixPath, packages: set[PurePosixPath]) -> str | None:
    """The outermost package that holds a module, or else the module. Python looks for it in one folder alone."""
    if name.suffix == ".pth" and len(name.parts) == 1:
        return str(name)
    if name.suffix not in (".py", ".so") or not all(part.isidentifier() for part in name.parent.parts):
        return None
    module = name.with_name(name.name.partition(".")[0] or name.name)
    return str(next((folder for folder in reversed(name.parents[:-1]) if folder in packages), module))


def _searched_from(file: Path, name: PurePosixPath) -> list[str]:
    with file.open("rb") as stream:
        search = (read_elf(stream) or {}).get("search", [])
    relative = (each.replace("${ORIGIN}", "$ORIGIN") for each in search)
    return [posixpath.normpath(each.replace("$ORIGIN", str(name.parent))) for each in relative if "$ORIGIN" in each]


def footprint_of(prefix: Path) -> dict[str, Any] | None:
    """All folders start at site-packages, but those of `data`, which start at /usr."""
    records = sorted(prefix.glob("lib/python*/site-packages/*.dist-info/RECORD"))
    if not records:
        return None
    site_packages = records[0].parent.parent
    files = [file for file in files_under(prefix) if "__pycache__" not in file.parts]
    inside = {
        PurePosixPath(file.relative_to(site_packages)): file for file in files if file.is_relative_to(site_packages)
    }
    outside = (str(file.relative_to(prefix)) for file in files if not file.is_relative_to(site_packages))
    packages = {name.parent for name in inside if name.name == "__init__.py"}
    libraries = {name: file for name, file in inside.items() if ".so" in name.name and not file.is_symlink()}
    searched = {folder for name, file in libraries.items() for folder in _searched_from(file, name)}
    return {
        "version": records[0].parent.stem.rpartition("-")[2],
        "digest": hashlib.sha256(records[0].read_bytes()).hexdigest()[:32],
        "roots": sorted({root for name in inside if (root := _import_root(name, packages))}),
        "libraries": sorted({str(name.parent) for name in libraries}),
        "searches": sorted(searched - {str(name.parent) for name in libraries}),
        # A licence or a README at the top of /usr is a slip in packaging.
        "data": [name for name in outside if "/" in name and not name.startswith(("bin/", *_IDLE_DATA))][:1],
    }
