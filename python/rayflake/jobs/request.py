"""What a job is to be: its name, its command, its settings and the image that is to run it."""

import getpass
import os
import re
import secrets
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

from rayflake.deploy.values import LONGEST_NAME, entrypoint
from rayflake.jobs.command.script import first_words, script_of
from rayflake.jobs.manifests.choices import Choices, choose
from rayflake.jobs.manifests.options import OPTIONS, SLURM
from rayflake.jobs.manifests.recorded import settings_of
from rayflake.jobs.ownership import project_name
from rayflake.jobs.record import Place, Record, now
from rayflake.jobs.wanted_image import ImageFlags, WantedImage, wanted_image
from rayflake.model.kinds import KINDS
from rayflake.model.project import Project
from rayflake_core.errors import UserError

_RANDOM_LETTERS = 5
# The rest describe a cluster.
_JOBS_OWN_OPTIONS = (
    *("name", "namespace", "env", "env-from-secret", "entrypoint", "runtime-env", "image", "deadline"),
    *("storage", "resume"),
)


@dataclass(frozen=True)
class Request:
    project: Project
    choices: Choices
    name: str
    # A shell command that starts at the top of the code.
    command: str
    image: WantedImage
    # False with --no-wait.
    waits: bool = True
    # The project's files that the command names.
    files_named: tuple[str, ...] = ()
    # The one that it runs, whether or not the project has it.
    script: str | None = None
    # The job that this one runs again.
    earlier: Record | None = None
    submitted: datetime = field(default_factory=now)
    output: str | None = None
    # They are this job's alone, so its settings don't hold them.
    added_variables: dict[str, str] = field(default_factory=dict)

    @property
    def runtime_env(self) -> dict[str, Any]:
        return self.choices.runtime_env or {}

    @property
    def starts_in_the_code(self) -> bool:
        """Ray starts the command in a `working_dir`, whose files need not be the project's."""
        return "working_dir" not in self.runtime_env

    @property
    def variables(self) -> dict[str, str]:
        return {**self.choices.get("env", {}), **(self.runtime_env.get("env_vars") or {})}

    def record(self, place: Place, image: str, kind: str | None, commit: str | None) -> Record:
        earlier = self.earlier
        return Record(
            place,
            name=self.name,
            project=earlier.project if earlier else project_name(self.project),
            user=_user(),
            command=self.command,
            settings=settings_of(self.choices, self.project),
            variant=earlier.variant if earlier else self.project.settings.variant,
            kind=kind,
            image=image,
            is_pushed=bool(self.image.given or self.image.repository),
            commit=commit,
            submitted=self.submitted,
            output=self.output,
            rerun_of=earlier.title if earlier else None,
        )


def _user() -> str | None:
    # A container's user may have no name.
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return None


def stem_of(text: str) -> str:
    stem = re.sub(r"^[^a-z]+|[^a-z0-9-]", "", text) or "job"
    return stem[: LONGEST_NAME - _RANDOM_LETTERS - 1].rstrip("-")


def name_after(text: str) -> str:
    return f"{stem_of(text)}-" + "".join(secrets.choice("bcdfghjklmnpqrstvwxz2456789") for _ in range(_RANDOM_LETTERS))


def _as_a_line(words: list[str]) -> str:
    """A shell takes NAME=VALUE for a variable only where the name stands outside the quotes."""
    variables = [each.partition("=") for each in takewhile(lambda word: re.match(r"[A-Za-z_]\w*=", word, re.A), words)]
    assigned = (f"{name}={shlex.quote(value)}" for name, _, value in variables)
    return " ".join([*assigned, *map(shlex.quote, words[len(variables) :])])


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
    return entrypoint(start + _as_a_line(words)), named, script_of(words, str(here))


def kind_for(place: Place) -> str:
    """Of manifest, whose options a job there takes."""
    return SLURM if place.slurm else "rayjob"


def check_flags_fit(flags: Mapping[str, Any], place: Place) -> None:
    for key in (key for key in flags if key not in _JOBS_OWN_OPTIONS and place.is_running_cluster):
        raise UserError(
            f"{OPTIONS[key].flag} is for a job with a cluster of its own, and {place} is up. "
            "Leave it out, or pass --cluster '' for a new cluster."
        )
    if place.address and "env-from-secret" in flags:
        raise UserError(
            "--env-from-secret names a Secret of Kubernetes, which an address doesn't lead to. Pass --cluster in "
            "place of the address. On plain machines, have the job read it from a secret store."
        )


def request_for(
    project: Project, words: list[str], flags: Mapping[str, Any], image: ImageFlags, place: Place, *, waits: bool
) -> Request:
    """`words` are the command's, as they were typed in the current folder."""
    choices = choose(kind_for(place), image.without_kind(flags), project)
    if place.slurm:
        wanted = WantedImage(project, kind=image.image if image.image in KINDS else None, flags=image)
    else:
        wanted = wanted_image(project, choices, image, "ec2" if place.address else "eks")
    command, files, script = _command_for(words, project, choices)
    # A name in the table is for all of the project's jobs, so it only begins this one's.
    name = flags.get("name") or name_after(choices.get("name") or project.description.name)
    return Request(project, choices, name, command, wanted, waits, files, script)
