"""rayflake.lock: the native packages, and what else a build needs that the project's own lock doesn't say."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rayflake.documents import BadDocument, read_json
from rayflake.project.locks.package import RESTORE, Package, by_name
from rayflake.project.schemas import errors_in
from rayflake.project.settings import Project, Table, check_size
from rayflake.project.target import GLIBC_PACKAGE, release_of
from rayflake_core.errors import UserError

FILE_NAME = "rayflake.lock"
FORMAT_VERSION = 2


@dataclass
class Record:
    """docs/architecture.md describes the keys. Format 1 has the first four."""

    version: int = FORMAT_VERSION
    specs: list[str] = field(default_factory=list)
    git: dict[str, str] = field(default_factory=dict)
    packages: list[Package] = field(default_factory=list)
    lock: str | None = None
    hashes: dict[str, str] = field(default_factory=dict)
    backends: dict[str, Table] = field(default_factory=dict)
    python: Table | None = None
    workbench: Table | None = None

    def release_of(self, name: str) -> str | None:
        """Of a native package, if there is a lock."""
        return release_of(by_name(self.packages)[name]["version"]) if self.packages else None

    @property
    def workbench_packages(self) -> list[Package]:
        return list((self.workbench or {}).get("packages", []))

    def render(self) -> bytes:
        content = asdict(self)
        for key in ("git", "hashes", "backends"):
            content[key] = dict(sorted(content[key].items()))
        added = ("lock", "hashes", "backends", "python", "workbench")
        kept = {key: value for key, value in content.items() if value or key not in added}
        return (json.dumps(kept, indent=2) + "\n").encode()


def read(path: Path) -> Record:
    check_size(path)
    try:
        content = read_json(path.read_bytes(), {"version": int})
    except BadDocument as error:
        raise UserError(f"{path} is damaged: {error}. {RESTORE}") from None
    if content["version"] not in (1, FORMAT_VERSION):
        raise UserError(f"{path} has format {content['version']}, and this rayflake reads 1 and 2. Upgrade rayflake.")
    for fault in errors_in(content, "locks/record.schema.json"):
        raise UserError(f"{path} is damaged: {fault.message[:200]}. {RESTORE}")
    return Record(**{key: value for key, value in content.items() if key in Record.__dataclass_fields__})


def record_of(project: Project) -> Record:
    """An empty one, where the project has no such file."""
    path = project.folder / FILE_NAME
    if not path.exists():
        return Record()
    record = read(path)
    if not {"python", GLIBC_PACKAGE} <= by_name(record.packages).keys():
        raise UserError(f"{path} is damaged: it lacks Python or glibc. {RESTORE}")
    return record


def digest_of(value: Any) -> str:
    """As Nix computes it, with `lib.plainJson`."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def choices_digest(project: Project) -> str:
    """Covers what in pyproject.toml decides the recorded packages. nix/locks/recorded.nix has the same choice."""

    def only(table: Table, *keys: str) -> Table:
        return {key: table[key] for key in keys if key in table}

    dependencies = ("requires-python", "dependencies", "optional-dependencies")
    settings = project.settings
    return digest_of(
        {
            "project": only(project.pyproject.get("project", {}), "name", "version", "dynamic", *dependencies),
            "tables": only(project.pyproject, "build-system", "dependency-groups"),
            "uv": project.tool("uv"),
            "settings": only(settings, "lock", "python", "glibc", "groups", "extras"),
            "build-requires": {name: source.get("build-requires", []) for name, source in settings["source"].items()},
        }
    )
