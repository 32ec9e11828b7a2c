"""Which files differ between two images, leaving out those that a change of version explains."""

import csv
import hashlib
import posixpath
import re
import tarfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, fields
from typing import IO, Any

from msgspec import Struct

from rayflake.documents import decode
from rayflake.registry.image import Image, Layer, path_of
from rayflake_core.layers.tar import WHITEOUT
from rayflake_core.names import normalize_name

PackageKey = tuple[str, str]

_WHEEL_RECORD = re.compile(r"(?P<site>/usr/lib/python[^/]+/site-packages)/(?P<name>[^/-]+)-[^/]+\.dist-info/RECORD")
_CONDA_RECORD = re.compile(r"/usr/conda-meta/(?P<name>[^/]+)-[^/-]+-[^/-]+\.json")
_BYTECODE = re.compile(r"/__pycache__/([^/]+?)\.cpython-[^/]+\.pyc$")


class _CondaRecord(Struct):
    files: list[str] | None = None


@dataclass(frozen=True)
class _Entry:
    """The names of these fields are the words of the report."""

    type: bytes
    content: str
    target: str
    mode: int
    owner: tuple[int, int]
    time: float
    attributes: dict[str, str]


@dataclass
class _Listing:
    entries: dict[str, _Entry] = field(default_factory=dict)
    owners: dict[str, PackageKey] = field(default_factory=dict)

    def owner(self, path: str) -> PackageKey | None:
        return self.owners.get(path) or self.owners.get(_BYTECODE.sub(r"/\1.py", path))


def changed_files(
    old: tuple[Image, list[Layer]], new: tuple[Image, list[Layer]], explained: Collection[PackageKey]
) -> Iterator[dict[str, Any]]:
    """Compares the given layers of two images. Files of the `explained` packages are expected to differ."""
    before, after = _list(*old), _list(*new)
    # A folder comes and goes with what it holds, and may stand in a layer that both images share.
    folders = {posixpath.dirname(path) for listing in (before, after) for path in listing.entries}
    for path in sorted(before.entries.keys() | after.entries.keys()):
        was, now = before.entries.get(path), after.entries.get(path)
        owners = [owner for owner in (after.owner(path), before.owner(path)) if owner]
        if was == now or any(owner in explained for owner in owners):
            continue
        if was and now:
            change = "changed"
            aspects = [each.name for each in fields(_Entry) if getattr(was, each.name) != getattr(now, each.name)]
        elif path in folders and (was or after.entries[path]).type == tarfile.DIRTYPE:
            continue
        else:
            change, aspects = "added" if now else "removed", []
        folder, name = posixpath.split(path)
        if name.startswith(WHITEOUT):
            path, change = posixpath.join(folder, name.removeprefix(WHITEOUT)), "removed" if now else "added"
        yield {"path": path, "change": change, "differsIn": aspects, "package": owners[0][1] if owners else None}


def _list(image: Image, layers: list[Layer]) -> _Listing:
    listing = _Listing()
    image.fetch(layers)
    for layer in layers:
        with image.reading(f"the layer {layer.name}"):
            for member, content in image.members(layer):
                path = path_of(member.name)
                listing.entries[path] = _Entry(
                    type=member.type,
                    content=_digest(path, content, listing.owners) if content else "",
                    target=member.linkname,
                    mode=member.mode,
                    owner=(member.uid, member.gid),
                    time=member.mtime,
                    attributes={key: value for key, value in member.pax_headers.items() if ".xattr." in key},
                )
    return listing


def _digest(path: str, content: IO[bytes], owners: dict[str, PackageKey]) -> str:
    """A layer can be read only once, so a package's list of its files is added to `owners` on the way."""
    wheel, conda = _WHEEL_RECORD.fullmatch(path), _CONDA_RECORD.fullmatch(path)
    digest = hashlib.sha256()
    if not (wheel or conda):
        while chunk := content.read(1 << 20):
            digest.update(chunk)
        return digest.hexdigest()
    record = content.read()
    digest.update(record)
    if wheel:
        base, key = wheel["site"], ("pypi", normalize_name(wheel["name"]))
        names = [row[0] for row in csv.reader(record.decode(errors="replace").splitlines()) if row]
    elif conda:
        base, key = "/usr", ("conda", conda["name"])
        names = decode(record, _CondaRecord).files or []
    owners.update({posixpath.normpath(posixpath.join(base, name)): key for name in [path, *names]})
    return digest.hexdigest()
