"""What the user chose for a manifest: [tool.rayflake.manifest], with the flags laid over it."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

from rayflake.deploy.cluster import WORKER_GROUP
from rayflake.deploy.patch import Patch
from rayflake.deploy.runtime_env import runtime_env_in
from rayflake.deploy.values import dns_label
from rayflake.jobs.manifests.options import (
    GROUP_KEYS,
    KUBERAY,
    MANIFEST_KEYS,
    OPTIONS,
    SLURM,
    SLURM_KEYS,
    Form,
    Option,
    in_words,
)
from rayflake.model.project import Project, load_project_to_build, manifest_table_of, slurm_table_of
from rayflake.model.reading import only, suggest
from rayflake_core.errors import UserError

TABLE, SLURM_TABLE = "tool.rayflake.manifest", "tool.rayflake.slurm"
GROUPS = "worker-groups"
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
    # The same as a table would have them.
    stated: dict[str, Any] = field(default_factory=dict)
    # What the file of `runtime-env` holds.
    runtime_env: dict[str, Any] | None = None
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


def project_to_deploy(folder: Path, variant: str | None) -> Project:
    project = load_project_to_build(folder, variant)
    return replace(project, manifest=manifest_table_of(project))


def setting_of(project: Project, key: str) -> Any:
    """For a command that a fault in the table's other keys must not stop."""
    table = project.manifest if isinstance(project.manifest, dict) else {}
    own = {key: table[key]} if key in table else {}
    return _read_table(own, TABLE, OPTIONS, OPTIONS[key].kinds[0], project).get(key)


def slurm_folder_of(project: Project) -> str | None:
    table = slurm_table_of(project)
    own = only(table, "folder") if isinstance(table, dict) else table
    folder: str | None = _read_table(own, SLURM_TABLE, SLURM_KEYS, SLURM, project).get("folder")
    return folder


def choose(kind: str, flags: Mapping[str, Any], project: Project, table: Any = None) -> Choices:
    """`flags` are by their key, as they were typed. `table` stands in for the project's."""
    for option in map(OPTIONS.__getitem__, flags):
        if not option.is_for(kind):
            raise UserError(f"{option.flag} is for {in_words(option.kinds)}, not for {kind}. Leave it out.")
    if table is None:
        table = slurm_table_of(project) if kind == SLURM else project.manifest
    name, known = (SLURM_TABLE, SLURM_KEYS) if kind == SLURM else (TABLE, (*MANIFEST_KEYS, GROUPS))
    choices = _read_table(table, name, known, kind, project)
    if kind in KUBERAY:
        choices.groups = _read_groups(table.get(GROUPS, {}), kind, project)
    for key, typed in flags.items():
        _lay_over(choices, OPTIONS[key], typed)
    if patches := choices.get("patch"):
        choices.values["patch"] = tuple(patch.loaded() for patch in patches)
    if file := choices.get("runtime-env"):
        choices.runtime_env = runtime_env_in(file)
    return choices


def _lay_over(choices: Choices, option: Option, typed: Any) -> None:
    if option.form is Form.PAIRS and option.key != "env":
        typed = [pair for text in typed for pair in text.split(",")]
    value, below = _parse(option, typed), choices.get(option.key)
    stated: Any = dict(pair.split("=", 1) for pair in typed) if option.form is Form.PAIRS else typed
    if below and option.form is Form.PAIRS:
        value, stated = below | value, choices.stated[option.key] | stated
    elif below and option.form is Form.TEXTS:
        paths = {each.path for each in value} if option.key == "volume" else set()
        stays = [each.path not in paths if paths else each not in value for each in below]
        value, stated = (*compress(below, stays), *value), [*compress(choices.stated[option.key], stays), *stated]
    else:
        choices.from_table.discard(option.key)
    choices.values[option.key], choices.stated[option.key] = value, stated


def _parse(option: Option, typed: Any) -> Any:
    if option.form is Form.PAIRS:
        return dict(map(option.parse, typed))
    return tuple(map(option.parse, typed)) if option.form is Form.TEXTS else option.parse(typed)


def _read_groups(tables: Any, kind: str, project: Project) -> dict[str, Choices]:
    above = f"{TABLE}.{GROUPS}"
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
        if option is None or not option.is_for(kind):
            continue
        if not _has_form(value, option.form):
            raise UserError(f"{choices.where} {key} is not valid. Use {_IN_WORDS[option.form]}.")
        try:
            choices.values[key] = _parse_setting(option, value, project)
        except UserError as error:
            raise UserError(f"{choices.where} {str(error).removeprefix('--')}") from None
        choices.stated[key] = value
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
