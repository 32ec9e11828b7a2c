"""What the user chose for a manifest: [tool.rayflake.manifest], with the flags laid over it."""

import argparse
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from rayflake.cli.manifest_options import GROUP_KEYS, KUBERAY, OPTIONS, Form, Option, in_words
from rayflake.deploy.cluster import WORKER_GROUP
from rayflake.deploy.patch import Patch
from rayflake.deploy.values import dns_label
from rayflake.model.project import Project
from rayflake.model.reading import suggest
from rayflake_core.errors import UserError

TABLE = "tool.rayflake.manifest"
_GROUPS = "worker-groups"
# The last two are Kueue's names for those pods.
_TAKEN_NAMES = (WORKER_GROUP, "head", "submitter")
_IN_WORDS = {
    Form.TEXT: "text in quotes",
    Form.COUNT: "a whole number, with no quotes",
    Form.SWITCH: "true or false",
    Form.TEXTS: 'a list of texts, such as ["a", "b"]',
    Form.PAIRS: 'a table with every value in quotes, and every key that has a dot, such as { "a.b/c" = "1" }',
}


@dataclass
class Choices:
    # The file and the table, as an error names them.
    where: str
    # By key, each as its option's `parse` gives it: a tuple of those for TEXTS, and a dict for PAIRS.
    values: dict[str, Any] = field(default_factory=dict)
    from_table: set[str] = field(default_factory=set)
    groups: dict[str, "Choices"] = field(default_factory=dict)
    # What followed from the project's last push, and so must be spelt out to hold after the next one.
    settled: dict[str, Any] = field(default_factory=dict)

    def get(self, key: str, default: Any = None) -> Any:
        return self.values.get(OPTIONS[key].key, default)

    @contextmanager
    def naming_the_table(self) -> Iterator[None]:
        """An error speaks of flags, which the user may not have typed."""
        try:
            yield
        except UserError as error:
            keys = [key for key in dict.fromkeys(re.findall(r"--([a-z-]+)", str(error))) if key in self.from_table]
            if not keys:
                raise
            raise UserError(f"{error}\n{self.where} sets {in_words(tuple(f'`{key}`' for key in keys))}.") from None


def choose(args: argparse.Namespace, project: Project) -> Choices:
    flags = {key: option.typed(args) for key, option in OPTIONS.items() if option.typed(args) is not None}
    for option in map(OPTIONS.__getitem__, flags):
        if args.kind not in option.kinds:
            raise UserError(f"{option.flag} is for {in_words(option.kinds)}, not for {args.kind}. Leave it out.")
    table = project.manifest
    choices = _read_table(table, TABLE, [*OPTIONS, _GROUPS], args.kind, project)
    if args.kind in KUBERAY:
        choices.groups = _read_groups(table.get(_GROUPS, {}), args.kind, project)
    for key, typed in flags.items():
        _lay_over(choices, OPTIONS[key], typed)
    return choices


def _lay_over(choices: Choices, option: Option, typed: Any) -> None:
    if option.form is Form.PAIRS and option.key != "env":
        typed = [pair for text in typed for pair in text.split(",")]
    value, below = _parse(option, typed), choices.get(option.key)
    if below and option.form is Form.PAIRS:
        value = below | value
    elif below and option.key == "volume":
        value = (*(each for each in below if each.path not in {volume.path for volume in value}), *value)
    elif below and option.form is Form.TEXTS:
        value = (*(each for each in below if each not in value), *value)
    else:
        choices.from_table.discard(option.key)
    choices.values[option.key] = value


def _parse(option: Option, typed: Any) -> Any:
    if option.form is Form.PAIRS:
        return dict(map(option.parse, typed))
    return tuple(map(option.parse, typed)) if option.form is Form.TEXTS else option.parse(typed)


def _read_groups(tables: Any, kind: str, project: Project) -> dict[str, Choices]:
    above = f"{TABLE}.{_GROUPS}"
    if not isinstance(tables, dict):
        raise UserError(f"{project.file}: {above} must hold a table for each group. Write [{above}.NAME].")
    for name in tables:
        dns_label(f"{project.file}: in [{above}], the name", name)
        if name in _TAKEN_NAMES:
            raise UserError(f"{project.file}: in [{above}], the name `{name}` is taken. Use another.")
    return {name: _read_table(table, f"{above}.{name}", GROUP_KEYS, kind, project) for name, table in tables.items()}


def _read_table(table: Any, name: str, known: Collection[str], kind: str, project: Project) -> Choices:
    if not isinstance(table, dict):
        raise UserError(f"{project.file}: {name} must be a table. Write its keys below [{name}].")
    choices = Choices(f"{project.file}: [{name}]")
    for key, value in table.items():
        if key not in known:
            raise UserError(f"{choices.where} has no setting `{key}`. {suggest(key, known, most_listed=100)}")
        option = OPTIONS.get(key)
        if option is None or kind not in option.kinds:
            continue
        if not _has_form(value, option.form):
            raise UserError(f"{choices.where} {key} is not valid. Use {_IN_WORDS[option.form]}.")
        try:
            choices.values[key] = _parse_setting(option, value, project)
        except UserError as error:
            raise UserError(f"{choices.where} {str(error).removeprefix('--')}") from None
        choices.from_table.add(key)
    return choices


def _parse_setting(option: Option, value: Any, project: Project) -> Any:
    """A path in the table starts at the project, wherever the command is run."""
    if option.key in ("patch", "runtime-env") and "\0" in "".join(value):
        raise UserError(f"{option.key} holds a NUL character. Take it out.")
    if option.key == "patch":
        return tuple(Patch(project.folder / path, is_shared=True) for path in value)
    if option.key == "runtime-env":
        return project.folder / value
    return _parse(option, [f"{key}={each}" for key, each in value.items()] if option.form is Form.PAIRS else value)


def _has_form(value: Any, form: Form) -> bool:
    if form is Form.TEXTS:
        return isinstance(value, list) and all(isinstance(each, str) for each in value)
    if form is Form.PAIRS:
        return isinstance(value, dict) and all(isinstance(each, str) and "=" not in key for key, each in value.items())
    return type(value) is {Form.TEXT: str, Form.COUNT: int, Form.SWITCH: bool}[form]
