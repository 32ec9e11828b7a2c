"""What a source package asks for to be built. It is read from its files, and none of its code runs."""

import ast
import tarfile
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement

from rayflake_core.errors import UserError

_FILES = ("pyproject.toml", "setup.py")
# Later releases have no pkg_resources.
_WITH_PKG_RESOURCES = "setuptools<81"


def _files_in(source: Path, subdirectory: str) -> dict[str, bytes]:
    if source.is_dir():
        return {name: file.read_bytes() for name in _FILES if (file := source / subdirectory / name).is_file()}

    def wanted(member: str) -> bool:
        path = PurePosixPath(member)
        # An archive may or may not have one folder at its top.
        return path.name in _FILES and PurePosixPath(subdirectory).parts in (path.parent.parts, path.parent.parts[1:])

    if zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            return {PurePosixPath(name).name: archive.read(name) for name in filter(wanted, archive.namelist())}
    with tarfile.open(source) as tar:
        streams = ((each.name, tar.extractfile(each)) for each in tar if each.isfile() and wanted(each.name))
        return {PurePosixPath(name).name: stream.read() for name, stream in streams if stream}


def _asked_by_script(script: bytes) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(script)))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if (
            isinstance(node, ast.keyword)
            and node.arg == "setup_requires"
            and isinstance(node.value, ast.List | ast.Tuple)
        ):
            yield from (str(item.value) for item in node.value.elts if isinstance(item, ast.Constant))
        imported = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if "pkg_resources" in imported or (isinstance(node, ast.ImportFrom) and node.module == "pkg_resources"):
            yield _WITH_PKG_RESOURCES


def declared_in(name: str, source: Path, subdirectory: str) -> list[str]:
    """`source` is a folder or an archive."""
    try:
        files = _files_in(source, subdirectory)
        system = tomllib.loads(files.get("pyproject.toml", b"").decode()).get("build-system", {})
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, ValueError) as error:
        raise UserError(f"{name}: its source cannot be read ({error}). Mend it, or lock another version.") from None
    declared = list(system.get("requires", ["setuptools>=40.8.0"]))
    if system.get("build-backend", "setuptools").startswith("setuptools"):
        declared += _asked_by_script(files.get("setup.py", b""))
    return list(dict.fromkeys(declared))


def parse_requirement(name: str, text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement:
        raise UserError(f"{name} asks to be built with {text!r}, which is no requirement. Mend it.") from None
