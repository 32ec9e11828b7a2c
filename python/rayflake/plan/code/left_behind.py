"""What `lib.mkImage` need not copy into the Nix store, where every user can read it, of a folder outside a flake.

Nix runs this before the planner. It sees the names of the files, and only the content of those that define the project.
"""

import json
import os
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rayflake.plan.code.docker_ignores import DockerIgnores
from rayflake.plan.code.git_ignores import GitIgnores
from rayflake.plan.code.own_files import BUILD_INPUTS
from rayflake.plan.code.patterns import Anywhere, Includes
from rayflake_core.errors import UserError
from rayflake_core.layers.tar import folders_above
from rayflake_core.trees import copy_tree, make_room

_is_build_input = Anywhere(BUILD_INPUTS)
_WORD = re.compile(r"""(-[a-z-]+[ =]+)?([^\s"',=@;\[\]{}]+)""")
_UP_TO_A_WILDCARD = re.compile(r"(?:[^*?/]*(?:/|$))*")
# Elsewhere `wandb` is a package, and not the folder of that name.
_HOLDS_PATHS = re.compile("include|files|path|editable|directory|virtual|members|patches|committed|find-links|registry")


def _texts_in(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each with the key that it stands under."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for each in value:
            yield from _texts_in(each, key)
    elif isinstance(value, dict):
        for name in (name for name in value if not re.search("exclude|ignore|omit", name)):
            yield from _texts_in(value[name], name)


def _content_of(file: Path) -> Any:
    text = file.read_bytes().replace(b"\0", b"").decode("utf-8-sig", "replace")
    try:
        return json.loads(text) if file.name == "rayflake.lock" else tomllib.loads(text)
    except ValueError:
        return text


def _paths_in(content: Any, folder: str) -> Iterator[str]:
    """Any text may be a path, such as that of a wheel, a patch or a file that `include` spells out."""
    for key, text in _texts_in(content):
        words = [word for option, word in _WORD.findall(text) if option or "/" in word or "." in word]
        for word in [text] if _HOLDS_PATHS.fullmatch(key) else words:
            word = re.sub(r"^file:(//)?(\$\{PROJECT_ROOT\})?", "", word).lstrip("/")
            start = _UP_TO_A_WILDCARD.match(word)
            yield posixpath.normpath(posixpath.join(folder, start[0] if start else ""))


def left_behind(definitions: Path, defining: Sequence[str], names: Sequence[str], overrides: Any) -> list[str]:
    """Those of the `names` that an ignore file or `exclude` names, unless a `defining` file names them too."""
    contents = {name: _content_of(definitions / name) for name in defining if (definitions / name).is_file()}
    named = set(_paths_in(overrides, ""))
    for name, content in contents.items():
        named.update(set(_paths_in(content, folder := posixpath.dirname(name))) - {folder})
    try:
        settings = contents["pyproject.toml"]["tool"]["rayflake"]
        # A variant may take back what the project excludes.
        chosen = settings | settings.get("variant", {}).get(overrides.get("variant"), {}) | overrides
    except (KeyError, TypeError, AttributeError):
        chosen = overrides
    is_excluded = Anywhere(text for _, text in _texts_in(chosen.get("exclude")))
    # `exclude` has no say over a step's files.
    of_steps = Includes(text for key, text in _texts_in(chosen.get("step")) if key == "files")
    git, docker = GitIgnores(definitions), DockerIgnores(definitions, definitions)

    def keeps_out(path: str, name: str) -> bool:
        return (
            git(path, is_folder=path != name)
            or (docker(path, is_folder=path != name) and not _is_build_input(path))
            or (is_excluded(path) and not of_steps.cover(name))
        )

    def stays(name: str) -> bool:
        paths = sorted([name, *folders_above([name])], key=len)
        first = next((depth for depth, path in enumerate(paths) if keeps_out(path, name)), None)
        # Only what names that folder itself, or a place in it, brings a file back.
        return first is not None and named.isdisjoint(paths[first:])

    return [name for name in names if stays(name)]


def _names_in(file: str) -> list[str]:
    return list(filter(None, os.fsdecode(Path(file).read_bytes()).split("\n")))


def put_together(folder: Path, repository: Mapping[str, str] | None, left: str | None) -> Path:
    """The folder in its repository again, as nix/project/repository-around.nix gives that.

    It has an unreadable file for each that was `left` behind, so that the build can name what is missing.
    """
    names = _names_in(left) if left else []
    if not (names or repository):
        return folder
    copy = top = Path.cwd() / "project"
    if repository:
        copy_tree(Path(repository["above"]), top)
        copy_tree(Path(repository["git"]), top / ".git")
        copy = top / repository["below"].lstrip("/")
    copy_tree(folder, copy)
    for name in names:
        make_room(copy / name).touch(0o000)
    return copy


def main(out: Path) -> None:
    request = json.loads(os.environ["request"])
    definitions = put_together(Path(request["definitions"]), request["repository"], None)
    defining, names = (_names_in(os.environ[key]) for key in ("definingPath", "namesPath"))
    try:
        left = left_behind(definitions, defining, names, json.loads(request["overrides"]))
    except UserError as error:
        raise SystemExit(f"rayflake: {error}") from None
    out.write_bytes(os.fsencode("\n".join(left)))


if __name__ == "__main__":
    main(Path(os.environ["out"]))
