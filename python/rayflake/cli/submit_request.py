"""What the user asked `rayflake submit` for: the job's name and command, and the image that is to run it."""

import argparse
import os
import re
import secrets
import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from rayflake.cli.arguments import current_project
from rayflake.cli.manifest_choices import Choices, choose
from rayflake.cli.submit_command import first_words, script_of
from rayflake.deploy.last_push import Push, last_push
from rayflake.deploy.runtime_env import runtime_env_in
from rayflake.deploy.values import LONGEST_NAME, entrypoint
from rayflake.model.kinds import KINDS
from rayflake.model.project import Project, load_project_to_build, manifest_table_of
from rayflake.registry.destination import parse_destination
from rayflake.registry.reference import Reference, parse_reference
from rayflake_core.errors import UserError

_RANDOM_LETTERS = 5


class LayerFlags(NamedTuple):
    reuse: list[Reference]
    reuse_keys: list[str]
    signing_key: str | None


@dataclass(frozen=True)
class Request:
    project: Project
    choices: Choices
    name: str
    # A shell command that starts at the top of the code.
    command: str
    # The project's files that the command names.
    files_named: tuple[str, ...]
    # The one that it runs, whether or not the project has it.
    script: str | None
    # An image to run as it is, with nothing built.
    image_given: str | None
    kind: str | None
    repository: Reference | None
    last_push: Push | None
    layers: LayerFlags
    runtime_env: dict[str, Any]

    @property
    def starts_in_the_code(self) -> bool:
        """Ray starts the command in a `working_dir`, whose files need not be the project's."""
        return "working_dir" not in self.runtime_env

    @property
    def variables(self) -> dict[str, str]:
        return {**self.choices.get("env", {}), **(self.runtime_env.get("env_vars") or {})}


def _name_for(project: Project, choices: Choices) -> str:
    """A name in the table is for all of the project's jobs, so it only begins this one's."""
    if choices.get("name") and "name" not in choices.from_table:
        return str(choices.get("name"))
    stem = re.sub(r"^[^a-z]+|[^a-z0-9-]", "", choices.get("name") or project.description.name) or "job"
    ending = "".join(secrets.choice("bcdfghjklmnpqrstvwxz2456789") for _ in range(_RANDOM_LETTERS))
    return f"{stem[: LONGEST_NAME - _RANDOM_LETTERS - 1].rstrip('-')}-{ending}"


def _command_for(words: list[str], project: Project, choices: Choices) -> tuple[str, tuple[str, ...], str | None]:
    if words and choices.get("entrypoint") and "entrypoint" not in choices.from_table:
        raise UserError("both --entrypoint and what follows `--` name the command. Leave one out.")
    line = choices.get("entrypoint")
    if not (words[0].strip() if words else line):
        raise UserError("there is no command to run. Put it last, as in `rayflake submit -- python train.py`.")
    if not words:
        return line, (), script_of(first_words(line), "")
    here = Path.cwd().relative_to(project.folder) if Path.cwd().is_relative_to(project.folder) else Path()
    paths = (os.path.normpath(here / word) for word in words if "\0" not in word)
    named = tuple(path for path in paths if not path.startswith(("/", "..")) and os.path.isfile(project.folder / path))  # noqa: PTH113
    start = f"cd {shlex.quote(f'./{here}')} && " if here.parts else ""
    return entrypoint(start + shlex.join(words)), named, script_of(words, str(here))


def _repository_for(to: str | None, choices: Choices, push: Push | None) -> Reference | None:
    if to is not None:
        if not (reference := parse_destination(to).in_registry) or reference.digest:
            raise UserError(f"--to {to}: a cluster pulls from a registry. Write docker://REGISTRY/NAME.")
        return replace(reference, tag=None)
    known = choices.get("image") or (push and push.reference)
    return replace(reference, tag=None, digest=None) if known and (reference := parse_reference(known)) else None


def request_from(args: argparse.Namespace) -> Request:
    project = load_project_to_build(args.project or current_project(), args.variant)
    project = replace(project, manifest=manifest_table_of(project))
    kind = args.image if args.image in KINDS else None
    choices = choose(
        argparse.Namespace(**vars(args) | {"kind": "rayjob", "image": None if kind else args.image}), project
    )
    given = parse_reference(args.image) if args.image and not kind else None
    image_given = args.image if given and (given.tag or given.digest) else None
    if image_given and args.to:
        raise UserError("--image names an image to run as it is, so there is nothing to push --to. Leave one out.")
    layers = LayerFlags(args.reuse, args.reuse_key, args.sign_layers)
    if image_given and layers != ([], [], None):
        raise UserError("--image names an image to run as it is, so no layer is reused or signed. Leave one out.")
    push = None
    with suppress(UserError):
        push = last_push(project, "ec2" if args.address else "eks")
    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    command, files, script = _command_for(words, project, choices)
    repository = _repository_for(args.to, choices, push)
    name = _name_for(project, choices)
    runtime_env = runtime_env_in(file) if (file := choices.get("runtime-env")) else {}
    return Request(
        project, choices, name, command, files, script, image_given, kind, repository, push, layers, runtime_env
    )
