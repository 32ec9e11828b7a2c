"""Which Pythons and which glibc a project allows."""

import re
from collections.abc import Collection
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from rayflake.model.project import Project
from rayflake.model.reading import read_text
from rayflake.model.target import GLIBCS, PYTHONS, PythonRange
from rayflake_core.errors import UserError

# uv's requests: an implementation, a version or a range, and the rest of a download's name. pyenv adds an environment.
_REQUEST = re.compile(
    r"(?:cpython|python|cp)?[-@]?(?P<version>[^-/]*)(?:-(?:linux|macos|windows|any)(?:-\w+){0,2}|/envs/.+)?"
)
_VERSION = re.compile(r"(?P<major>\d)(?:\.?(?P<minor>\d+)(?:\.\d+)?(?:(?:a|b|rc)\d+)?)?(?:\+gil)?")
_ANY = ("", "any", "default", "system")


def python_range(texts: Collection[str | None], file: Path) -> PythonRange:
    text = ",".join(dict.fromkeys(filter(None, texts)))
    try:
        return PythonRange(text, file, SpecifierSet(text).contains)
    except InvalidSpecifier:
        raise UserError(f'{file}: requires-python is {text!r}. Write it as ">=3.11" or "==3.12.*".') from None


def _specifier_for(request: str) -> str | None:
    """None for a request that no image could serve. Only `requires-python` can ask for a patch release."""
    if not (parts := _REQUEST.fullmatch(request)):
        return None
    if (asked := parts["version"].strip()) in _ANY:
        return ""
    if exact := _VERSION.fullmatch(asked.removeprefix("==")):
        return f"=={'.'.join(filter(None, exact.groups()))}.*"
    try:
        return str(SpecifierSet(asked))
    except InvalidSpecifier:
        return None


def pinned_pythons(project: Project) -> PythonRange | None:
    """What the nearest .python-version in the workspace asks for, as uv reads it."""
    folders = [
        each for each in (project.folder, *project.folder.parents) if each.is_relative_to(project.workspace.root)
    ]
    files = (folder / name for folder in folders for name in (".python-version", ".python-versions"))
    if (file := next(filter(Path.is_file, files), None)) is None:
        return None
    lines = (line.strip() for line in read_text(file).splitlines())
    request = next((line for line in lines if line and not line.startswith("#")), "")
    if (specifier := _specifier_for(request.lower())) is None:
        raise UserError(
            f"{file}: images have an ordinary CPython of some version, not {request}. Write one such as 3.12 there, "
            "or set `python` under [tool.rayflake]."
        )
    return PythonRange(request, file, SpecifierSet(specifier).contains)


def _no_image(what: str, known: list[str], file: Path) -> UserError:
    return UserError(f"{file}: there is no image with {what}. Choose from: {', '.join(sorted(known))}.")


def possible_pythons(project: Project, allowed: PythonRange, *, reads_pin: bool) -> list[str]:
    """The preferred one comes first. The `python` setting leaves one, and comes before .python-version."""
    if setting := project.settings.python:
        asked: PythonRange | None = PythonRange(setting, project.file, SpecifierSet(f"=={setting}.*").contains)
    else:
        asked = pinned_pythons(project) if reads_pin else None
    if not (wanted := list(filter(asked.patches_of, PYTHONS)) if asked else PYTHONS) and asked:
        raise _no_image(f"Python {asked.text}", PYTHONS, asked.file)
    if possible := list(filter(allowed.patches_of, wanted)):
        return possible
    if asked:
        raise UserError(
            f"{asked.file} asks for Python {asked.text}, and {allowed.file.name} allows {allowed.text}. "
            "Choose another, or widen `requires-python` and run `rayflake lock`."
        )
    raise UserError(
        f"{allowed.file}: the project is for Python {allowed.text}, and images have {', '.join(sorted(PYTHONS))}. "
        "Widen `requires-python`, and run `rayflake lock`."
    )


def choose_glibc(project: Project, recorded: str | None) -> str:
    if (glibc := project.settings.glibc or recorded or GLIBCS[0]) not in GLIBCS:
        raise _no_image(f"glibc {glibc}", GLIBCS, project.file)
    return glibc
