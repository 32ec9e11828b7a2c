"""A layer's summary: all that the audit and the loader's index need to know of it, as JSON.

| Key        | Content                                                                   |
|------------|---------------------------------------------------------------------------|
| `files`    | By owner, folder and name, the fingerprint of each file and link          |
| `replaced` | [path, owner, fingerprint] of what a later owner in the layer wrote over  |
| `links`    | Each link's target                                                        |
| `elf`      | Each dynamically linked file, as `read_elf` gives it                      |
| `searched` | The folders in the layer's /etc/ld.so.conf and /etc/ld.so.conf.d          |
| `ray`      | What the layer's Ray says that its extra `default` brings                 |
"""

import os
import zlib
from collections.abc import Collection, Iterable
from typing import Any

from rayflake_core.audit.imports import imported_libraries
from rayflake_core.audit.ray_metadata import default_extra_in, is_rays_metadata
from rayflake_core.elf import MAGIC, Elf, read_elf
from rayflake_core.layers.sources import Content, content_of, opened, target_of

Summary = dict[str, Any]
# A path in the image, its file or link, and its owner.
Claim = tuple[str, Content, str]

_SAMPLE = 2**15


def _examine(file: Content) -> tuple[int, str | None, Elf | None]:
    """The fingerprint, the link's target and the ELF facts. A fingerprint covers a file's size and its two ends."""
    if (target := target_of(file)) is not None:
        return zlib.crc32(b"link\0" + os.fsencode(target)), target, None
    with opened(file) as stream:
        start = stream.read(_SAMPLE)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(_SAMPLE, size - _SAMPLE))
        fingerprint = zlib.crc32(b"%d\0%b%b" % (size, start, stream.read()))
        return fingerprint, None, read_elf(stream) if start.startswith(MAGIC) else None


def _empty() -> Summary:
    return {"files": {}, "replaced": [], "links": {}, "elf": {}}


def summarize(entries: Iterable[Claim], lost: Collection[str] = ()) -> Summary:
    """Of two for one path, the later wins. Both lose where the path is among the `lost`."""
    claims: dict[str, list[tuple[Content, str]]] = {}
    for path, file, owner in entries:
        if "/__pycache__/" not in path:
            claims.setdefault(path, []).append((file, owner))

    summary = _empty()
    owned: dict[str, dict[str, Content]] = {}
    for path, (*earlier, (file, owner)) in sorted(claims.items()):
        summary["replaced"] += [[path, loser, _examine(other)[0]] for other, loser in earlier if loser != owner]
        if path in lost:
            summary["replaced"].append([path, owner, _examine(file)[0]])
            continue
        fingerprint, target, elf = _examine(file)
        folder, _, name = path.rpartition("/")
        summary["files"].setdefault(owner, {}).setdefault(folder, {})[name] = fingerprint
        if target is not None:
            summary["links"][path] = target
            continue
        owned.setdefault(owner, {})[path] = file
        if elf is not None:
            summary["elf"][path] = elf
        if is_rays_metadata(path):
            summary["ray"] = default_extra_in(content_of(file))
        if path == "/etc/ld.so.conf" or (folder == "/etc/ld.so.conf.d" and name.endswith(".conf")):
            summary.setdefault("searched", []).extend(configured_folders(os.fsdecode(content_of(file)).splitlines()))

    for files in owned.values():
        for path in imported_libraries(files, summary["elf"]):
            summary["elf"][path]["imported"] = True
    return summary


def joined(summaries: Iterable[Summary]) -> Summary:
    """Of the parts of one layer, which share no path and no owner."""
    whole = _empty()
    for key, value in (item for summary in summaries for item in summary.items()):
        whole[key] = whole.get(key, []) + value if isinstance(value, list) else whole[key] | value
    return whole


def configured_folders(lines: Iterable[str]) -> list[str]:
    """The folders among the lines of an ld.so.conf."""
    return [line for line in lines if line.startswith("/")]
