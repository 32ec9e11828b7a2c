"""What an installed wheel occupies and leans on. That decides whether it can be laid over an image that is running."""

import hashlib
import posixpath
import re
from collections.abc import Mapping
from typing import Any

from rayflake_core.elf import read_elf
from rayflake_core.layers.sources import Content, content_of, opened

# No job reads these.
_IDLE_DATA = ("include/", "etc/jupyter/", "share/jupyter/", "share/man/", "share/doc/", "share/licenses/")
_RECORD = re.compile(r"(/usr/lib/python[^/]*/site-packages/)(?:[^/]*-)?([^/-]*)\.dist-info/RECORD")


def _import_root(name: str, packages: set[str]) -> str | None:
    """The outermost package that holds a module, or else the module. Python looks for it in one folder alone."""
    *folders, file = name.split("/")
    if file.endswith(".pth") and not folders:
        return name
    if not file.endswith((".py", ".so")) or not all(map(str.isidentifier, folders)):
        return None
    above = ("/".join(folders[: count + 1]) for count in range(len(folders)))
    return next((each for each in above if each in packages), "/".join([*folders, file.partition(".")[0] or file]))


def _folder_of(name: str) -> str:
    return posixpath.dirname(name) or "."


def _searched_from(source: Content, name: str) -> list[str]:
    with opened(source) as stream:
        search = (read_elf(stream) or {}).get("search", [])
    relative = (each.replace("${ORIGIN}", "$ORIGIN") for each in search)
    return [posixpath.normpath(each.replace("$ORIGIN", _folder_of(name))) for each in relative if "$ORIGIN" in each]


def footprint_of(files: Mapping[str, Content]) -> dict[str, Any] | None:
    """All folders start at site-packages, but those of `data`, which start at /usr."""
    if not (record := next(filter(None, map(_RECORD.fullmatch, files)), None)):
        return None
    site_packages, paths = record[1], [path for path in files if "/__pycache__/" not in path]
    inside = {path.removeprefix(site_packages): files[path] for path in paths if path.startswith(site_packages)}
    outside = (path.removeprefix("/usr/") for path in paths if not path.startswith(site_packages))
    packages = {_folder_of(name) for name in inside if name.endswith("/__init__.py")}
    libraries = {name: source for name, source in inside.items() if ".so" in posixpath.basename(name)}
    searched = {folder for name, source in libraries.items() for folder in _searched_from(source, name)}
    return {
        "version": record[2],
        "digest": hashlib.sha256(content_of(files[record[0]])).hexdigest()[:32],
        "roots": sorted({root for name in inside if (root := _import_root(name, packages))}),
        "libraries": sorted(set(map(_folder_of, libraries))),
        "searches": sorted(searched.difference(map(_folder_of, libraries))),
        # A licence or a README at the top of /usr is a slip in packaging.
        "data": [name for name in outside if "/" in name and not name.startswith(("bin/", *_IDLE_DATA))][:1],
    }
