"""Writes the parts of the reference that follow from the code: `python docs/generate.py`.

A page marks each such part with `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import argparse
import ast
import inspect
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec

from rayflake.cli import COMMANDS
from rayflake.jobs.manifests.options import GROUP_KEYS, MANIFEST_KEYS, OPTIONS, Form
from rayflake.model.manifest_keys import SLURM
from rayflake.model.settings import Download, Settings, SourceSettings, Step
from rayflake_core.audit.native_names import NATIVE_PACKAGES
from rayflake_core.command_line import make_parser

Row = tuple[str, str]
REFERENCE = Path(__file__).parent / "reference"
_PART = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
# What a key of each form holds, and what happens when its flag is given too.
_FORMS = {
    Form.TEXT: ("Text", "The flag wins."),
    Form.COUNT: ("A number", "The flag wins."),
    Form.SWITCH: ("`true` or `false`", "The flag wins."),
    Form.PAIRS: ("A table of texts", "The flag wins for its own key."),
    Form.TEXTS: ("A list of texts", "The flags are added."),
}


def _table(*rows: Iterable[str]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * lines[0].count(" |") + "|", *lines[1:]])


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _prose(text: str) -> str:
    """Markdown would take a help text's stars for emphasis."""
    return re.sub(r"(`[^`]*`)|\*", lambda found: found[1] or r"\*", text)


def _commands_below(parser: argparse.ArgumentParser) -> Iterator[tuple[str, argparse.ArgumentParser]]:
    """Each command that has no further subcommand, by its words."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                below = [(f"{name} {words}", each) for words, each in _commands_below(command)]
                yield from below or [(name, command)]


def _spelling(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else str(action.metavar or action.dest.upper())
    if action.option_strings:
        return ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")
    return {"?": f"[{value}]", "*": f"[{value}...]", "...": f"[{value}...]"}.get(str(action.nargs), value)


def _rows(actions: Iterable[argparse.Action]) -> list[Row]:
    return [
        (f"`{_spelling(each)}`", _prose(each.help) + (" (required)" if each.required and each.option_strings else ""))
        for each in actions
        if each.help and each.help != argparse.SUPPRESS and each.dest != "help"
    ]


def _ungrouped(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    return parser._positionals._group_actions + parser._optionals._group_actions


def _names(rows: Iterable[Row]) -> str:
    return _quoted(re.findall(r"--[\w-]+|[A-Z]+", spelling)[0] for spelling, _ in rows)


def _command(words: str, parser: argparse.ArgumentParser, shared: list[Row], of_manifest: list[Row]) -> Iterator[str]:
    """The arguments that are `shared`, and the many that a command has as `manifest` does, are described once."""
    yield f"## rayflake {words}"
    summary = parser.description or ""
    yield f"{summary[:1].upper()}{summary[1:]}."
    if parser.usage:
        yield f"    {parser.usage % {'prog': parser.prog}}"
    own, groups = _ungrouped(parser), parser._action_groups[2:]
    if rows := [row for row in _rows(own) if row not in shared]:
        yield _table(("Argument", "Meaning"), *rows)
    if taken := [row for row in _rows(own) if row in shared]:
        yield f"[Shared arguments](#shared-arguments): {_names(taken)}."
    for group in groups:
        rows = _rows(group._group_actions)
        if same := [row for row in rows if row in of_manifest and words != "manifest"]:
            yield f"These are as for [`manifest`](#rayflake-manifest): {_names(same)}."
        if rest := [row for row in rows if row not in same]:
            yield _table(("These differ" if same else f"Flag ({group.title})", "Meaning"), *rest)
    if parser.epilog:
        yield _prose(parser.epilog)


def commands() -> str:
    parsers = dict(_commands_below(make_parser(COMMANDS, COMMANDS)))
    counts = Counter(row for parser in parsers.values() for row in _rows(_ungrouped(parser)))
    shared = [row for row, count in counts.items() if count > 3]
    of_manifest = _rows(parsers["manifest"]._actions)
    parts = [part for each in parsers.items() for part in _command(*each, shared, of_manifest)]
    return "\n\n".join([*parts, "## Shared arguments", _table(("Argument", "Meaning"), *shared)])


def _meanings(settings: type) -> dict[str, str]:
    """The text that stands below each field of the class."""
    [definition] = ast.parse(inspect.getsource(settings)).body
    return {
        field.target.id: " ".join(text.value.value.split())
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def _default(field: msgspec.structs.FieldInfo) -> str:
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    return "unset" if value is None else f"`{json.dumps(value)}`"


def settings(form: type[msgspec.Struct]) -> str:
    meanings, fields = _meanings(form), msgspec.structs.fields(form)
    if missing := [field.name for field in fields if field.name not in meanings]:
        raise SystemExit(f"{inspect.getfile(form)}: write a docstring below {_quoted(missing)} in {form.__name__}.")
    rows = [(f"`{field.encode_name}`", _default(field), meanings[field.name]) for field in fields]
    return _table(("Key", "Default", "Meaning"), *rows)


def manifest_settings() -> str:
    rows = [
        (value, _quoted(key for key in MANIFEST_KEYS if OPTIONS[key].form is form), with_flag)
        for form, (value, with_flag) in _FORMS.items()
    ]
    groups = "Each `[tool.rayflake.manifest.worker-groups.NAME]` adds a group of workers, with these keys:"
    return f"{_table(('Value', 'Keys', 'With a flag too'), *rows)}\n\n{groups}\n{_quoted(GROUP_KEYS)}."


def slurm_settings() -> str:
    return f"Its keys are {_quoted(SLURM)}."


def apt_names() -> str:
    named = {package: native for package, native in NATIVE_PACKAGES.items() if native.apt_names}
    added = {package: native.apt_names.split() for package, native in named.items() if not native.in_image}
    same = [package for package, names in added.items() if names == [package]]
    rows = [(_quoted(names), f"`{package}`") for package, names in added.items() if package not in same]
    present = [name for native in named.values() if native.in_image for name in native.apt_names.split()]
    return "\n\n".join(
        [
            _table(("Debian, Ubuntu or Amazon Linux", "Native package"), *rows),
            f"These have the same name on conda-forge: {_quoted(same)}.",
            f"These are in every image already: {_quoted(present)}.",
        ]
    )


PARTS: dict[str, Callable[[], str]] = {
    "commands": commands,
    "settings": partial(settings, Settings),
    "download settings": partial(settings, Download),
    "step settings": partial(settings, Step),
    "source settings": partial(settings, SourceSettings),
    "manifest settings": manifest_settings,
    "slurm settings": slurm_settings,
    "apt names": apt_names,
}


def renewed(page: str) -> str:
    return _PART.sub(lambda part: f"{part[1]}\n{PARTS[part[2]]()}\n\n{part[3]}", page)


if __name__ == "__main__":
    for file in REFERENCE.glob("*.md"):
        file.write_text(renewed(file.read_text()))
