"""[tool.rayflake] with its defaults. What users type is held against these types."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from rayflake.model.forms import Must, matching
from rayflake.model.reading import Table
from rayflake.model.users import DEFAULT_USER, User, parse_user
from rayflake_core.names import normalize_name

# In `include`, it stands for the files that go in without that setting.
USUAL_FILES = "..."

_NAME = matching(
    r"([a-z0-9.-]+(:[0-9]+)?/)?[a-z0-9]+(([._]|__|-+|/)[a-z0-9]+)*",
    "an image name in lower case, such as team/trainer or registry.example.com:5000/team/trainer",
)
_TAG = matching(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", "up to 100 letters, digits, dots, dashes and underscores")
_LOCK = matching(
    r"poetry\.lock|uv\.lock|([^/\\\n]+/)*(pylock(\.[^./\n]+)?\.toml|[^/\\\n]+\.(txt|in))",
    "poetry.lock, uv.lock, pylock.toml, pylock.NAME.toml or a requirements file, by its path in the project",
)
_USER = matching(r"ray|root|[0-9]+(:[0-9]+)?", '"ray", "root", or numbers as "UID" or "UID:GID"')
_CAPABILITY = matching(
    r"[0-9]+\.[0-9][af]?(\+PTX)?", 'a compute capability in quotes, such as "9.0", "9.0a" or "9.0+PTX"'
)
_IN_PROJECT = Must(
    "a path inside the project, with / between folders and no ..",
    lambda path: path and not re.search(r"[\n\r\\]|^/", path) and ".." not in path.split("/"),
)
_IN_IMAGE = Must(
    'a file\'s full path in the image, such as "/opt/data/vocabulary.txt"',
    lambda path: re.fullmatch(r"(/[^/\n]+)+|/", path) and {".", ".."}.isdisjoint(path.split("/")),
)
_Lines = tuple[Annotated[str, matching(r"[^\n\r]+", "one line of text")], ...]
_Paths = tuple[Annotated[str, _IN_PROJECT], ...]
_Command = Annotated[tuple[str, ...], Must('a list of words, such as ["python", "train.py"]')]
_Variable = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name: letters, digits and underscores")]
_Environment = Mapping[_Variable, Annotated[str, Must('text in quotes, such as "1"')]]
ImagePath = Annotated[str, _IN_IMAGE]


class SourceSettings(msgspec.Struct, frozen=True, rename="kebab"):
    build_requires: _Lines = ()
    environment: _Environment = {}
    # Empty says that no GPU code is wanted, and None says nothing.
    cuda_architectures: tuple[Annotated[str, _CAPABILITY], ...] | None = None
    jobs: Annotated[int, Must("a whole number above 0", lambda jobs: jobs > 0)] | None = None
    # None leaves the choice to plan/built_against.py.
    native_packages: _Lines | None = None
    patches: _Paths = ()


class Download(msgspec.Struct, frozen=True, rename="kebab"):
    url: Annotated[str, matching(r"https?://[^/@\s]+/\S*", "an http or https address with no password in it")]
    sha256: Annotated[str, matching("[0-9a-fA-F]{64}", "the file's SHA-256, as 64 hexadecimal digits")]
    executable: bool = False
    unpack: bool = False
    strip_components: Annotated[int, Must("a whole number, 0 or more", lambda count: count >= 0)] = 0


class Step(msgspec.Struct, frozen=True):
    name: Annotated[str, matching(r"[^\s`][^\n\r`]{0,59}", "one line of up to 60 characters")]
    run: Annotated[str, Must("a shell command in quotes", bool)]
    files: _Paths = ()
    network: bool = False
    secrets: tuple[_Variable, ...] = ()


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    name: Annotated[str, _NAME] | None = None
    tag: Annotated[str, _TAG] | None = None
    lock: Annotated[str, _LOCK] | None = None
    python: Annotated[str, matching(r"[0-9]+\.[0-9]+", 'a version in quotes, such as "3.12"')] | None = None
    glibc: Annotated[str, matching(r"[0-9]+\.[0-9]+", 'a version in quotes, such as "2.39"')] | None = None
    # None leaves the choice to the project's own tool.
    groups: _Lines | None = None
    extras: _Lines = ()
    native_packages: _Lines = ()
    include: _Paths | None = None
    exclude: _Paths = ()
    environment: _Environment = {}
    labels: Mapping[str, str] = {}
    user: Annotated[str, _USER] = DEFAULT_USER
    leave_out: Mapping[str, _Lines] = {}
    patches: Mapping[str, _Paths] = {}
    files: Mapping[str, tuple[Download, ...]] = {}
    entrypoint: _Command | None = None
    command: _Command | None = None
    ignore_findings: _Lines = ()
    compression: Literal["zstd", "gzip"] = "zstd"
    lazy: bool = False
    workbench: bool = False
    source: Mapping[str, SourceSettings] = {}
    # None leaves the choice to plan/cuda_compiler.py.
    cuda_compiler: bool | None = None
    step: Annotated[tuple[Step, ...], Must("a list of tables, each written as [[tool.rayflake.step]]")] = ()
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
