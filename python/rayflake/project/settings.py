"""Reading pyproject.toml and checking its [tool.rayflake] table against the schema that Nix shares."""

import difflib
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rayflake.flake import shared_data
from rayflake.project.schemas import errors_in
from rayflake.project_folder import is_project
from rayflake.users import DEFAULT_USER, FORMS, parse_user
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

_SCHEMA_FILE = "project/settings.schema.json"
SCHEMA = shared_data(_SCHEMA_FILE)
MAX_FILE_BYTES = 50 * 2**20

Table = dict[str, Any]


def _defaults(schema: Table) -> Table:
    return {key: rule["default"] for key, rule in schema["properties"].items()}


@dataclass(frozen=True)
class Project:
    folder: Path
    # Empty for a project that has a requirements file alone.
    pyproject: Table

    @property
    def file(self) -> Path:
        return self.folder / "pyproject.toml"

    def tool(self, name: str) -> Table:
        return dict(self.pyproject.get("tool", {}).get(name, {}))

    @cached_property
    def settings(self) -> Table:
        settings: Table = _defaults(SCHEMA) | {"user": DEFAULT_USER} | self.tool("rayflake")
        # How an image is deployed is no part of it.
        del settings["manifest"]
        for key in ("source", "leave-out", "patches"):
            settings[key] = {normalize_name(name): value for name, value in settings[key].items()}
        return settings | ({"compression": "gzip"} if settings["lazy"] else {})

    def source_settings(self, name: str) -> Table:
        return _defaults(SCHEMA["$defs"]["source"]) | dict(self.settings["source"].get(name, {}))


def check_size(path: Path) -> None:
    if path.exists() and path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB. Split the project.")


def read_text(path: Path, *, if_missing: str) -> str:
    if not path.is_file():
        raise UserError(f"{path} does not exist. {if_missing}")
    check_size(path)
    try:
        return path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_toml(text: str, path: Path, *, if_broken: str) -> Table:
    if text.startswith("\ufeff"):
        raise UserError(f"{path} starts with a byte order mark, which TOML does not allow. Save it as plain UTF-8.")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}. {if_broken}") from None


def read_toml(path: Path, *, if_missing: str = "Put it back.", if_broken: str = "Mend that line.") -> Table:
    return parse_toml(read_text(path, if_missing=if_missing), path, if_broken=if_broken)


def pyproject_in(folder: Path) -> Table:
    file = folder / "pyproject.toml"
    return read_toml(file) if file.is_file() else {}


def load_project(folder: Path) -> Project:
    folder = folder.resolve()
    if not is_project(folder):
        raise UserError(
            f"{folder / 'pyproject.toml'} does not exist, nor does requirements.txt or pylock.toml. "
            "`rayflake init DIR` makes a project."
        )
    project = Project(folder, pyproject_in(folder))
    if problems := sorted(set(_problems(project.pyproject))):
        raise UserError("\n".join(f"{project.file}: {problem}" for problem in problems))
    return project


def suggest(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    if close:
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(choices)}." if len(choices) <= 20 else "Check its spelling."


def _problems(pyproject: Table) -> Iterator[str]:
    yield from _errors(pyproject, "project/pyproject.schema.json", ())
    tools = pyproject.get("tool", {})
    if not isinstance(tools, dict):
        return
    for name in tools:
        if name != "rayflake" and difflib.get_close_matches(name.lower(), ["rayflake"], cutoff=0.85):
            yield f"nothing reads [tool.{name}]. Did you mean [tool.rayflake]?"
    settings = tools.get("rayflake", {})
    if errors := list(_errors(settings, _SCHEMA_FILE, ("tool", "rayflake"))):
        yield from errors
    elif parse_user(settings.get("user", DEFAULT_USER)) is None:
        yield f"tool.rayflake.user: {settings['user']!r} must be {FORMS}, below 2^31."
    elif settings.get("lazy") and settings.get("compression") == "zstd":
        yield "[tool.rayflake] has `lazy`, and SOCI reads gzip layers alone. Take `compression` out."
    for text in _texts_in([settings, pyproject.get("project")]):
        if "\0" in text:
            yield f"{text!r} holds a NUL character, which no image can. Take it out."


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _errors(value: Any, schema: str, above: tuple[str, ...]) -> Iterator[str]:
    for error in errors_in(value, schema):
        where = ".".join([*above, *(part for part in error.absolute_path if isinstance(part, str))])
        rules, instance = error.schema, error.instance
        if error.validator == "additionalProperties":
            known = rules["properties"]
            yield " ".join(
                f"[{where}] has no setting `{key}`. {suggest(key, known)}" for key in instance if key not in known
            )
        elif "description" in rules:
            yield f"{where}: {instance!r} must be {rules['description']}."
        else:
            yield f"{where}: {error.message}."
