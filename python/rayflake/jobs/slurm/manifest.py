"""The batch script that `rayflake manifest slurm` prints."""

from collections.abc import Mapping
from typing import Any

from rayflake.jobs.default_place import PlaceFlags, place_for
from rayflake.jobs.outputs.choice import with_output
from rayflake.jobs.request import request_for
from rayflake.jobs.slurm.start import staged
from rayflake.jobs.wanted_image import ImageFlags
from rayflake.model.project import Project


def batch_script(flags: Mapping[str, Any], project: Project) -> str:
    """The files that it names are written too, so `sbatch` takes it."""
    place = place_for(PlaceFlags(slurm=True), project)
    request = request_for(project, [], flags, ImageFlags(flags.get("image")), place, waits=False)
    with staged(with_output(request, place), place) as (job, _):
        return job.script.read_text()
