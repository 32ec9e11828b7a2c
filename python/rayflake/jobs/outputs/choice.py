"""Giving a job its output folder."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rayflake.deploy.storage import NONE, is_on_nodes, output_folder, output_variables
from rayflake.jobs.job import Gone, NameTaken
from rayflake.jobs.places import job_at
from rayflake.jobs.record import Place, Record
from rayflake.jobs.records import kept_records
from rayflake.jobs.request import Request
from rayflake.jobs.slurm.folders import SharedFolder
from rayflake_core.errors import UserError


def _folder_to_resume(earlier: Record) -> str:
    if not earlier.output or is_on_nodes(earlier.output):
        raise UserError(f"{earlier.title} ran with no `storage`, so no cluster can resume from it. Leave out --resume.")
    # A job that has resumed from it writes to the same folder.
    others = (each for each in kept_records() if each.output == earlier.output and not each.is_same_job(earlier))
    for writer in (each for each in (earlier, *others) if not (each.report and each.report.has_ended)):
        with suppress(Gone, NameTaken), job_at(writer) as job:
            if not job.report().has_ended:
                raise UserError(f"{writer.title} is not over. `rayflake stop {writer.title}` ends it.")
    return earlier.output


def with_output(request: Request, place: Place) -> Request:
    choices, earlier = request.choices, request.earlier
    chosen, resumes = choices.get("storage"), choices.get("resume", False)
    if place.slurm and chosen in (None, NONE):
        chosen = str(SharedFolder(Path(place.slurm)).outputs)
    if chosen is None and not request.waits and not place.is_running_cluster:
        raise UserError(
            "with --no-wait, nothing would save the job's results before its cluster is deleted. Set `storage` in "
            f'{choices.where} to a bucket or a folder on a volume, or to "{NONE}" if the job keeps nothing or saves '
            "its own. --storage does the same."
        )
    # A name may be used again.
    leaf = f"{request.name}-{request.submitted:%Y%m%d-%H%M%S}"
    # A recorded `resume` is for that job's own retries. A rerun starts anew, unless it has the flag.
    goes_on = earlier and resumes and "resume" not in choices.from_table
    folder = _folder_to_resume(earlier) if earlier and goes_on else output_folder(chosen, leaf)
    with choices.naming_the_table():
        # Slurm may requeue any job.
        variables = output_variables(folder, request.name, leaf if resumes or place.slurm else None)
    return replace(request, output=folder, added_variables=request.added_variables | variables)
