"""[tool.rayflake] with its defaults. What users type is held against these types.

The text below each field is its row in the manual, which `python docs/generate.py` writes.
"""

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
    """More packages for the build, at the lock's versions. With Poetry they must be in one of its groups."""
    environment: _Environment = {}
    """Variables for the build"""
    cuda_architectures: tuple[Annotated[str, _CAPABILITY], ...] | None = None
    """Compute capabilities, such as `["9.0"]`. With any, the build gets nvcc, `CUDA_HOME`, `TORCH_CUDA_ARCH_LIST` and
    `CUDAARCHS`. With an empty list it gets none of them."""
    jobs: Annotated[int, Must("a whole number above 0", lambda jobs: jobs > 0)] | None = None
    """Sets `MAX_JOBS`, `MAKEFLAGS` and `CMAKE_BUILD_PARALLEL_LEVEL`. If unset, the build uses every core."""
    native_packages: _Lines | None = None
    """Those of the project's `native-packages` that the build sees. If unset, it sees all but plain programs such as
    `vim`, and DeepSpeed sees none unless it compiles."""
    patches: _Paths = ()
    """Files in the project, which are applied with `patch -p1`"""


class Download(msgspec.Struct, frozen=True, rename="kebab"):
    url: Annotated[str, matching(r"https?://[^/@\s]+/\S*", "an http or https address with no password in it")]
    """An http or https address"""
    sha256: Annotated[str, matching("[0-9a-fA-F]{64}", "the file's SHA-256, as 64 hexadecimal digits")]
    """The file's SHA-256"""
    executable: bool = False
    """Whether the file may be run"""
    unpack: bool = False
    """Whether to put the files of a tar, a zip or a `.deb` below the path"""
    strip_components: Annotated[int, Must("a whole number, 0 or more", lambda count: count >= 0)] = 0
    """How many folders to drop from the start of each unpacked name"""


class Step(msgspec.Struct, frozen=True):
    name: Annotated[str, matching(r"[^\s`][^\n\r`]{0,59}", "one line of up to 60 characters")]
    """The name in messages, and for `rayflake lock --update`"""
    run: Annotated[str, Must("a shell command in quotes", bool)]
    """The shell command"""
    files: _Paths = ()
    """The project's files that the step sees"""
    network: bool = False
    """Whether it may download. `rayflake lock` then records what it wrote."""
    secrets: tuple[_Variable, ...] = ()
    """Variables of yours that a step with the network gets"""


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    name: Annotated[str, _NAME] | None = None
    """The image's name, with its registry if it has one. If unset, it is the project's."""
    tag: Annotated[str, _TAG] | None = None
    """The image's tag. If unset, it is the image's kind, such as `eks`."""
    lock: Annotated[str, _LOCK] | None = None
    """The file to read, where a folder has several"""
    python: Annotated[str, matching(r"[0-9]+\.[0-9]+", 'a version in quotes, such as "3.12"')] | None = None
    """The image's Python, such as `"3.12"`"""
    glibc: Annotated[str, matching(r"[0-9]+\.[0-9]+", 'a version in quotes, such as "2.39"')] | None = None
    """`"2.34"` or `"2.39"`. If unset, the wheels decide."""
    groups: _Lines | None = None
    """Dependency groups to install. If unset, they are `main` and uv's `default-groups`, but for `dev`."""
    extras: _Lines = ()
    """The project's extras to install"""
    native_packages: _Lines = ()
    """conda-forge packages, as `"ffmpeg 7.*"` or by apt's names. The variables that their activation scripts set are in
    the image."""
    include: _Paths | None = None
    """Files and folders for `/workspace`. `"..."` stands for what git tracks, which is the default."""
    exclude: _Paths = ()
    """What to drop from those. A pattern with no `/` in it holds at any depth."""
    environment: _Environment = {}
    """The image's variables, over the stock ones"""
    labels: Mapping[str, str] = {}
    """OCI labels"""
    user: Annotated[str, _USER] = DEFAULT_USER
    """`"ray"`, `"root"`, `"UID"` or `"UID:GID"`"""
    leave_out: Mapping[str, _Lines] = {}
    """For each package, Python or native, the files to drop. A pattern matches a file's name or any folder on its path,
    or from the package's top if it starts with `/`."""
    patches: Mapping[str, _Paths] = {}
    """For each wheel, files in the project that are applied with `patch -p1` in `site-packages`"""
    files: Mapping[str, tuple[Download, ...]] = {}
    """For each path in the image, a download or a list of them"""
    entrypoint: _Command | None = None
    """A list of words. A new entrypoint drops the old command."""
    command: _Command | None = None
    """A list of words. KubeRay replaces this and the entrypoint."""
    ignore_findings: _Lines = ()
    """The audit's findings to silence, by name or pattern"""
    compression: Literal["zstd", "gzip"] = "zstd"
    """`"gzip"` serves Docker before 23, and shares no layer with a zstd image."""
    lazy: bool = False
    """Whether to publish a SOCI index, so that a node starts before the image has arrived"""
    workbench: bool = False
    """Whether to add JupyterLab and TensorBoard"""
    source: Mapping[str, SourceSettings] = {}
    """For each source package, how it is built"""
    cuda_compiler: bool | None = None
    """Whether the image has nvcc. If unset, it has where a locked package compiles kernels as it runs."""
    step: Annotated[tuple[Step, ...], Must("a list of tables, each written as [[tool.rayflake.step]]")] = ()
    """Your own commands"""
    # Once they are laid over, only the variant's name is left here.
    variant: str | None = None
    """For each variant, the settings that are laid over these"""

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
