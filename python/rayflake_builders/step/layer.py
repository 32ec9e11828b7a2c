"""Builds a step's layer, and records what the packages that it installed say of themselves."""

import json
import posixpath
import re
import tarfile
from pathlib import Path
from typing import Any

from rayflake_builders.image.layer import build as build_layer
from rayflake_builders.wheel.declarations import declarations_in
from rayflake_core.trees import make_room

_METADATA = re.compile(r"(.*\.dist-info)/METADATA|(.*/(?:site|dist)-packages/[^/]*\.egg-info)(?:/PKG-INFO)?")


def declared_in(result: Path, scratch: Path) -> dict[str, Any]:
    """By the path of each package's metadata, since a step may make several environments."""
    declared = {}
    with tarfile.open(result) as tar:
        files = {f"/{member.name}": member for member in tar if member.isfile()}

        def read(path: str) -> bytes:
            content = tar.extractfile(files[path]) if path in files else None
            return content.read() if content else b""

        for number, found in enumerate(filter(None, map(_METADATA.fullmatch, files))):
            # Laid out as one installed wheel, with its Java archives.
            folder, prefix = found[1] or found[2], scratch / str(number)
            make_room(prefix / "lib/python/site-packages/own.dist-info/METADATA").write_bytes(read(found[0]))
            for index, jar in enumerate(re.findall(r"(?m)^(.*\.jar),", read(f"{folder}/RECORD").decode("latin-1"))):
                (prefix / f"{index}.jar").write_bytes(read(posixpath.normpath(f"{folder}/../{jar}")))
            declared[folder] = declarations_in(prefix)
    return declared


def build(spec: dict[str, Any], out: Path) -> None:
    if spec["startProfile"]:
        # Imported late: other layers don't have its library.
        from rayflake_builders.lazy.layer import build as build_lazy_layer

        build_lazy_layer(spec, out)
    else:
        build_layer(spec, out)
    (out / "declared.json").write_text(json.dumps(declared_in(Path(spec["step"]["result"]), Path("declared"))))
