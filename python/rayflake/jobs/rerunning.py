"""A job again, from its record alone."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from rayflake.jobs.console import warn
from rayflake.jobs.default_place import PlaceFlags
from rayflake.jobs.lookup import find_job
from rayflake.jobs.manifests.recorded import choose_again
from rayflake.jobs.record import Place, Record
from rayflake.jobs.records import record_of
from rayflake.jobs.request import Request, kind_for, name_after
from rayflake.jobs.wanted_image import WantedImage
from rayflake.model.project import project_from
from rayflake.model.project_folder import find_project_folder
from rayflake_core.errors import UserError


def job_to_rerun(name: str, flags: PlaceFlags) -> Record:
    """The flags say where it is to run, which need not be where it ran."""
    if flags != PlaceFlags() and not record_of(name):
        try:
            return find_job(name, flags)
        except UserError:
            flags = PlaceFlags(flags.namespace)
            return find_job(name, flags)
    return find_job(name, PlaceFlags())


def place_to_rerun(earlier: Record, flags: PlaceFlags) -> Place:
    if bool((place := flags.over(earlier.place)).slurm) != bool(earlier.place.slurm):
        raise UserError("a job can't be run again across Slurm and another cluster: their settings differ. Submit it.")
    return place


def _image_of(earlier: Record) -> str:
    if earlier.command is None or earlier.settings is None or earlier.image is None:
        raise UserError(
            f"the record of {earlier.title} lacks its command or its settings, as when an earlier release or another "
            f"tool submitted it. Run `rayflake submit --image {earlier.image or 'REF'} -- COMMAND...`."
        )
    if not (earlier.is_pushed or earlier.place.slurm):
        raise UserError(
            f"the image of {earlier.title} is in no registry, so its code is not kept. "
            "Submit once with --to docker://REGISTRY/NAME; the jobs from then on can be run again."
        )
    if "@" not in earlier.image:
        warn(f"{earlier.title} named {earlier.image} by its tag, which may have moved since.")
    return earlier.image


def request_like(earlier: Record, flags: Mapping[str, Any], *, waits: bool) -> Request:
    image, where = _image_of(earlier), f"the record of {earlier.title}"
    # Nothing in the folder counts, not even a fault. Only a new volume is held against its code.
    settings = {} if flags.keys() & {"volume", "patch"} else {"exclude": ["*"]}
    project = replace(project_from(Path("/"), {}, settings), folder=find_project_folder(Path()))
    try:
        choices = choose_again(earlier.settings or {}, flags, project, where, kind_for(earlier.place))
    except msgspec.ValidationError as error:
        raise UserError(f"{where} is damaged: {error}. Run `rayflake submit --image {image} -- COMMAND...`.") from None
    stem = re.sub(r"(-[bcdfghj-np-tv-xz24-9]{5})?(\.\d+)?$", "", earlier.name, count=1)
    wanted = WantedImage(project, image, earlier.commit, earlier.kind)
    name = flags.get("name") or name_after(stem)
    return Request(project, choices, name, str(earlier.command), wanted, waits, earlier=earlier)
