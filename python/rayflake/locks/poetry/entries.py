"""An entry of poetry.lock as a package, with its one file."""

import re
from collections.abc import Iterable
from pathlib import Path

from rayflake.locks.selection import NoUsableFileError, fitting_wheels
from rayflake.model.package import (
    PUBLIC,
    FromFile,
    FromFolder,
    FromGit,
    FromIndex,
    FromUrl,
    Origin,
    Package,
    git_file,
    without_logins,
)
from rayflake.model.reading import Table
from rayflake.model.target import Target
from rayflake_core.errors import UserError

_SOURCE_ARCHIVE = re.compile(r".*\.(tar\.(gz|bz2|xz)|tar|tgz|zip)")


def choose_file(names: Iterable[str], target: Target) -> str | None:
    """The best wheel, else a source archive. As in Poetry, a later build comes before a closer tag."""
    names = list(names)
    if wheels := fitting_wheels(names, target):
        return max(wheels, key=lambda wheel: (wheel[1], wheel[0]))[2]
    return next(filter(_SOURCE_ARCHIVE.fullmatch, names), None)


def package_of(entry: Table, target: Target, lock: Path) -> Package:
    name, version, source = entry["name"], entry["version"], entry.get("source", {"type": "index"})
    kind, url, subdirectory = source["type"], source.get("url", ""), source.get("subdirectory", ".")
    if without_logins(url) != url:
        raise UserError(
            f"the address of {name} in {lock} holds a password or token, which would reach the Nix store. "
            "Take it out of pyproject.toml, give it with `poetry config http-basic.SOURCE` or in ~/.netrc, "
            "and run `rayflake lock`."
        )
    if kind == "directory":
        return Package(name, version, FromFolder(url), subdirectory=subdirectory)
    if kind == "git":
        commit = source["resolved_reference"]
        return Package(name, version, FromGit(url, commit), git_file(name, commit), subdirectory=subdirectory)
    origins: dict[str, Origin] = {"index": PUBLIC, "legacy": FromIndex(url), "url": FromUrl(url), "file": FromFile(url)}
    if kind not in origins:
        raise UserError(
            f"{lock}: {name} has a source of type `{kind}`, which rayflake cannot fetch. "
            "Depend on a wheel, a folder or a git commit."
        )
    hashes = {file["file"]: file.get("hash", "") for file in entry.get("files", [])}
    if (file := choose_file(hashes, target)) is None:
        raise NoUsableFileError(lock, name, version, target)
    if not (digest := re.fullmatch("sha256:([0-9a-fA-F]{64})", hashes[file])):
        raise UserError(f"{lock} has no valid SHA-256 hash for {file}. Run `rayflake lock --update {name}`.")
    return Package(name, version, origins[kind], file, digest[1].lower(), subdirectory)
