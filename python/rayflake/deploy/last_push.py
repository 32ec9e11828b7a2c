"""`.rayflake/pushed.json`: the digest that a project last pushed of each kind of image, oldest first."""

import fcntl
import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from rayflake.documents import BadDocument, read_json
from rayflake.files import write_atomically
from rayflake.registry.reference import parse_reference
from rayflake_core.errors import UserError

_FILE = ".rayflake/pushed.json"
_VERSION = 1
_SHAPE = {"version": int, "pushes": [{"kind": str, "reference": str, "time": str}]}


@dataclass(frozen=True)
class Push:
    kind: str
    reference: str
    time: str
    workbench: bool

    def is_for(self, platform: str) -> bool:
        return self.kind.partition("-")[0] == platform


def record_push(project: Path, kind: str, reference: str, *, workbench: bool = False) -> None:
    """After a build, which makes `.rayflake`."""
    file = project / _FILE
    push = Push(kind, reference, datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"), workbench)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        # Two kinds may be pushed at once, and neither may put back the other's old digest.
        fcntl.flock(folder, fcntl.LOCK_EX)
        try:
            others = [each for each in _read(file) if each.kind != kind]
        except BadDocument:
            others = []
        record = {"version": _VERSION, "pushes": [asdict(each) for each in (*others, push)]}
        write_atomically(file, json.dumps(record, indent=1).encode())
    finally:
        os.close(folder)


def last_push(project: Path, platform: str) -> Push:
    """The newest for `platform`, which is eks or ec2, or else the newest of all."""
    file = project / _FILE
    fix = "Pass --image, or push one with `rayflake build --to docker://REGISTRY/NAME`."
    try:
        pushes = _read(file)
    except BadDocument as error:
        raise UserError(f"{file} cannot be read: {error}. {fix}") from None
    if not pushes:
        raise UserError(f"no image was pushed from {project}. {fix}")
    return ([each for each in pushes if each.is_for(platform)] or pushes)[-1]


def _read(file: Path) -> list[Push]:
    if not file.exists():
        return []
    record = read_json(file.read_bytes(), _SHAPE)
    if record["version"] != _VERSION:
        raise BadDocument("another release of rayflake wrote it")
    pushes = [
        Push(each["kind"], each["reference"], each["time"], bool(each.get("workbench"))) for each in record["pushes"]
    ]
    if not all(parse_reference(each.reference) for each in pushes):
        raise BadDocument("an image's name in it is damaged")
    return pushes
