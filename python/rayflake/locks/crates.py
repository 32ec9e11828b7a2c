"""The crates that a package with Rust in it is built with. Its Cargo.lock has their hashes."""

import re
import tarfile
import tomllib
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from rayflake.model.package import Crate
from rayflake_core.errors import UserError

# Rust's compiler and cargo, on conda-forge.
RUST = "rust"
_BACKENDS = {"maturin", "setuptools-rust"}
_LOCK = "Cargo.lock"
_PUBLIC = re.compile(r"registry\+.*/crates\.io-index")
# A deeper one is a test's or an example's.
_DEPTH = 4


def compiles_rust(tools: Iterable[str]) -> bool:
    """`tools` are the names of the packages that build it."""
    return not _BACKENDS.isdisjoint(tools)


def _locks_below(folder: Path, depth: int) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir()):
        if entry.name == _LOCK:
            yield entry.read_bytes()
        elif depth > 1 and entry.is_dir() and not (entry.name.startswith(".") or entry.is_symlink()):
            # cargo marks its own output, and so do virtual environments.
            is_output = any((entry / mark).exists() for mark in ("CACHEDIR.TAG", "pyvenv.cfg"))
            yield from () if is_output else _locks_below(entry, depth - 1)


def _locks_in(source: Path) -> Iterator[bytes]:
    def is_wanted(name: str) -> bool:
        return PurePosixPath(name).name == _LOCK and name.count("/") <= _DEPTH

    if source.is_dir():
        yield from _locks_below(source, _DEPTH)
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            yield from map(archive.read, filter(is_wanted, archive.namelist()))
    else:
        with tarfile.open(source) as tar:
            streams = (tar.extractfile(each) for each in tar if each.isfile() and is_wanted(each.name))
            yield from (stream.read() for stream in streams if stream)


def crates_in(name: str, source: Path) -> tuple[Crate, ...]:
    """`source` is a folder or an archive. Only those of the public registry; a build names any other."""
    crates = set()
    for content in _locks_in(source):
        try:
            entries = tomllib.loads(content.decode("utf-8-sig")).get("package", [])
            public = (each for each in entries if _PUBLIC.fullmatch(each.get("source", "")))
            crates |= {Crate(each["name"], each["version"], each["checksum"]) for each in public}
        except (ValueError, KeyError, AttributeError, TypeError) as error:
            raise UserError(
                f"{name}: its {_LOCK} is damaged, or older than Rust 1.41 ({error}). Run `cargo generate-lockfile`."
            ) from None
    for crate in crates:
        if not re.fullmatch(r"[\w-]+ [\w.+-]+ [0-9a-f]{64}", f"{crate.name} {crate.version} {crate.sha256}"):
            raise UserError(f"{name}: its {_LOCK} has a damaged entry for {crate.name}. Run `cargo generate-lockfile`.")
    return tuple(sorted(crates))
