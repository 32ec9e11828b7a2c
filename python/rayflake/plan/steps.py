"""A project's steps, with what rayflake.lock records of those that use the network."""

import hashlib
import os
from pathlib import Path

from msgspec import structs

from rayflake.locks.record import Record
from rayflake.model.plan import PlannedStep
from rayflake.model.project import Project
from rayflake.model.reading import digest_of
from rayflake.model.settings import Step, layer_of_step
from rayflake.plan.code.own_files import files_of_step
from rayflake.plan.code.pieces import blocks_of


def _content_of(file: Path) -> str:
    if file.is_symlink():
        return os.fsdecode(file.readlink())
    digest, held = hashlib.sha256(), b""
    for block in blocks_of(file):
        # Git may give a checkout either kind of line end, and a block may end inside one.
        text, held = held + block, b"\r" * block.endswith(b"\r")
        digest.update(text.removesuffix(held).replace(b"\r\n", b"\n"))
    digest.update(held)
    return digest.hexdigest()


def asked_of(project: Project, step: Step, python: str) -> str:
    """A digest of what the step and those before it are given. A new package must not download a model again."""
    settings, given = project.settings, []
    for each in settings.step[: settings.step.index(step) + 1]:
        given.append(
            [each.run, {name: _content_of(project.folder / name) for name in files_of_step(project, each).files}]
        )
    downloads = {path: [each.sha256 for each in listed] for path, listed in settings.files.items()}
    return digest_of([given, python, settings.image_user.ids, settings.environment, downloads])


def planned_steps(project: Project, record: Record, python: str) -> tuple[PlannedStep, ...]:
    def planned(step: Step) -> PlannedStep:
        locked = record.steps.get(step.name) if step.network else None
        return PlannedStep(
            **structs.asdict(step),
            layer=layer_of_step(step.name),
            locked=locked if locked and locked.asked == asked_of(project, step, python) else None,
        )

    return tuple(map(planned, project.settings.step))
