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


def _content_of(file: Path) -> str:
    # Git may give a checkout either kind of line end.
    return (
        os.fsdecode(file.readlink())
        if file.is_symlink()
        else hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    )


def asked_of(project: Project, step: Step) -> str:
    """A digest of what the step is given. The layers below don't count, so that a new package downloads no model."""
    files = {name: _content_of(project.folder / name) for name in files_of_step(project, step).files}
    return digest_of([step.run, files, project.settings.image_user.ids, project.settings.environment])


def planned_steps(project: Project, record: Record) -> tuple[PlannedStep, ...]:
    def planned(step: Step) -> PlannedStep:
        locked = record.steps.get(step.name) if step.network else None
        return PlannedStep(
            **structs.asdict(step),
            layer=layer_of_step(step.name),
            locked=locked if locked and locked.asked == asked_of(project, step) else None,
        )

    return tuple(map(planned, project.settings.step))
