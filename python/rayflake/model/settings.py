"""[tool.rayflake] with its defaults. docs/settings.md describes each key, and data/settings.schema.json its form."""

import re
from collections.abc import Mapping
from typing import Literal

import msgspec

from rayflake.model.reading import Table
from rayflake.model.users import DEFAULT_USER, User, parse_user
from rayflake_core.names import normalize_name

# In `include`, it stands for the files that go in without that setting.
USUAL_FILES = "..."


class SourceSettings(msgspec.Struct, frozen=True, rename="kebab"):
    build_requires: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    # Empty says that no GPU code is wanted, and None says nothing.
    cuda_architectures: tuple[str, ...] | None = None
    jobs: int | None = None
    # None leaves the choice to plan/built_against.py.
    native_packages: tuple[str, ...] | None = None
    patches: tuple[str, ...] = ()


class Download(msgspec.Struct, frozen=True, rename="kebab"):
    url: str
    sha256: str
    executable: bool = False
    unpack: bool = False
    strip_components: int = 0


class Step(msgspec.Struct, frozen=True):
    name: str
    run: str
    files: tuple[str, ...] = ()
    network: bool = False
    secrets: tuple[str, ...] = ()


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    name: str | None = None
    tag: str | None = None
    lock: str | None = None
    python: str | None = None
    glibc: str | None = None
    # None leaves the choice to the project's own tool.
    groups: tuple[str, ...] | None = None
    extras: tuple[str, ...] = ()
    native_packages: tuple[str, ...] = ()
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    labels: Mapping[str, str] = {}
    user: str = DEFAULT_USER
    leave_out: Mapping[str, tuple[str, ...]] = {}
    patches: Mapping[str, tuple[str, ...]] = {}
    files: Mapping[str, tuple[Download, ...]] = {}
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    ignore_findings: tuple[str, ...] = ()
    compression: Literal["zstd", "gzip"] = "zstd"
    lazy: bool = False
    workbench: bool = False
    source: Mapping[str, SourceSettings] = {}
    # None leaves the choice to plan/cuda_compiler.py.
    cuda_compiler: bool | None = None
    step: tuple[Step, ...] = ()
    # The one that was laid over the project's own settings.
    variant: str | None = None

    def tag_for(self, kind: str) -> str:
        return self.tag or "-".join(filter(None, [kind, self.variant]))

    @property
    def include_patterns(self) -> list[str]:
        return [pattern for pattern in self.include or () if pattern != USUAL_FILES]

    @property
    def takes_usual_files(self) -> bool:
        return self.include is None or USUAL_FILES in self.include

    @property
    def image_user(self) -> User:
        user = parse_user(self.user)
        assert user
        return user

    def source_of(self, name: str) -> SourceSettings:
        return self.source.get(name, SourceSettings())


def layer_of_step(name: str) -> str:
    return "-".join(["step", *re.findall(r"[a-z0-9]+", name.lower())])


def _laid_over(below: Table, above: Table) -> Table:
    tables = {key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict)}
    return below | above | {key: _laid_over(below[key], above[key]) for key in tables}


def table_for(table: Table, variant: str | None) -> Table:
    """[tool.rayflake] with a variant's keys. A table is merged, and any other value is replaced."""
    own = {key: value for key, value in table.items() if key != "variant"}
    if variant is None:
        return own
    # Two images must not take turns at one tag.
    tag = {"tag": f"{own['tag']}-{variant}"} if "tag" in own else {}
    above = table["variant"][variant]
    # One download is not to be mixed with another.
    files = {"files": own.get("files", {}) | above["files"]} if "files" in above else {}
    return _laid_over(own | tag, above) | files


def settings_from(checked: Table, variant: str | None = None) -> Settings:
    """`manifest` is left out: how an image is deployed is no part of it."""
    by_package = {
        key: {normalize_name(name): value for name, value in checked.get(key, {}).items()}
        for key in ("source", "leave-out", "patches")
    }
    implied: Table = {"compression": "gzip"} if checked.get("lazy") else {}
    files = {path: each if isinstance(each, list) else [each] for path, each in checked.get("files", {}).items()}
    # Git may give a checkout either kind of line end.
    steps = [each | {"run": each["run"].replace("\r\n", "\n")} for each in checked.get("step", [])]
    implied |= {"files": files, "step": steps, "variant": variant}
    return msgspec.convert(checked | by_package | implied, Settings, strict=False)
