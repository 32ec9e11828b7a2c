"""`.rayflake/pushed.json`: the digest that a project last pushed of each kind of image, oldest first."""

import fcntl
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

from rayflake.documents import BadDocument, Versioned, decode
from rayflake.files import write_atomically
from rayflake.model.project import Project, state_folder
from rayflake.registry.reference import parse_reference
from rayflake_core.errors import UserError

_FILE = "pushed.json"
_VERSION = 1


class Push(Struct, frozen=True):
    kind: str
    reference: str
    time: str
    workbench: bool = False
    # The digest of all that the project gave to the image.
    made_from: str | None = None
    has_ray: bool = True
    # Why it can take no job.
    ray_note: str | None = None

    def is_for(self, platform: str) -> bool:
        return self.kind.partition("-")[0] == platform


class _Record(Versioned):
    pushes: list[Push]


def record_push(project: Project, kind: str, reference: str, **facts: Any) -> None:
    """`facts` are the further fields of a `Push`."""
    file = state_folder(project) / _FILE
    push = Push(kind, reference, datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"), **facts)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        # Two kinds may be pushed at once, and neither may put back the other's old digest.
        fcntl.flock(folder, fcntl.LOCK_EX)
        try:
            others = [each for each in _read(file) if each.kind != kind]
        except BadDocument:
            others = []
        record = to_builtins(_Record(_VERSION, [*others, push]))
        write_atomically(file, json.dumps(record, indent=1).encode())
    finally:
        os.close(folder)


def last_push(project: Project, platform: str) -> Push:
    """The newest for `platform`, which is eks or ec2, or else the newest of all."""
    file = project.state / _FILE
    fix = "Pass --image, or push one with `rayflake build --to docker://REGISTRY/NAME`."
    try:
        pushes = _read(file)
    except BadDocument as error:
        raise UserError(f"{file} cannot be read: {error}. {fix}") from None
    if not pushes:
        variant = f" for the variant {project.settings.variant}" if project.settings.variant else ""
        raise UserError(f"no image was pushed from {project.folder}{variant}. {fix}")
    return ([each for each in pushes if each.is_for(platform)] or pushes)[-1]


def pushed_digests(project: Project) -> dict[str, str | None]:
    """The newest in each repository, by its name."""
    try:
        references = (parse_reference(each.reference) for each in _read(project.state / _FILE))
    except BadDocument:
        return {}
    return {each.name: each.digest for each in references if each}


def _read(file: Path) -> list[Push]:
    if not file.exists():
        return []
    content = file.read_bytes()
    if decode(content, Versioned).version != _VERSION:
        raise BadDocument("another release of rayflake wrote it")
    pushes = decode(content, _Record).pushes
    if not all(parse_reference(each.reference) for each in pushes):
        raise BadDocument("an image's name in it is damaged")
    return pushes
