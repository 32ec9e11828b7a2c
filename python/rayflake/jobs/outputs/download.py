"""Fetching a job's output folder, from wherever it is by now."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rayflake.deploy.storage import is_bucket, is_on_nodes
from rayflake.jobs.console import say
from rayflake.jobs.inside.access import inside_of
from rayflake.jobs.job import Gone, NeverRan, Unreachable
from rayflake.jobs.outputs.files import File, Folder, Source, copy_files, results_in
from rayflake.jobs.outputs.on_cluster import OnCluster, Run
from rayflake.jobs.outputs.saving import is_saved_whole, on_its_nodes, one_copy_at_a_time, saved_folder
from rayflake.jobs.outputs.volume import reader_of_volume
from rayflake.jobs.places import job_of, runner_at
from rayflake.jobs.record import Record
from rayflake_core.errors import UserError


def _in_bucket(folder: str) -> Source:
    if not folder.startswith("s3://"):
        raise UserError(
            f"rayflake reads only S3. `gcloud storage rsync --recursive {folder} DIR` fetches these results."
        )
    # Imported late: boto3 is slow to load.
    from rayflake.jobs.outputs.bucket import Bucket

    return Bucket(folder)


def _on_nodes(record: Record, stack: ExitStack) -> Source:
    saved = saved_folder(record)
    stack.enter_context(one_copy_at_a_time(record))
    if is_saved_whole(record):
        return Folder(saved)
    try:
        inside = stack.enter_context(inside_of(record))
        # A later cluster of that name has none of its files, and may have another job's.
        with suppress(Unreachable), runner_at(record.place) as runner:
            job_of(runner, record)
    except NeverRan:
        raise
    except (Gone, Unreachable) as error:
        if not saved.is_dir():
            raise UserError(
                f"{error}\n{record.title} had no `storage`, and this machine has not saved its results. "
                "If another machine followed the job to its end, download them there."
            ) from None
        say(f"warning: {error}\nThese are the results as far as they were saved.")
        return Folder(saved)
    stack.enter_context(inside.held())
    return on_its_nodes(record, inside)


def _on_volume(record: Record, folder: str, stack: ExitStack) -> Source:
    try:
        inside = stack.enter_context(inside_of(record))
        stack.enter_context(inside.held())
        run: Run = inside.output_of
    except Gone:
        if record.place.address:
            raise
        run = stack.enter_context(reader_of_volume(record, folder))
    return OnCluster(run, {"": (folder, 0)}, on_every_node=False)


@contextmanager
def _source_of(record: Record) -> Iterator[Source]:
    if not (folder := record.output):
        raise UserError(f"{record.title} has no output folder. A job that this release's `submit` starts gets one.")
    with ExitStack() as stack:
        if is_bucket(folder):
            yield _in_bucket(folder)
        elif record.place.slurm:
            yield Folder(Path(folder))
        else:
            yield _on_nodes(record, stack) if is_on_nodes(folder) else _on_volume(record, folder, stack)


def download(record: Record, folder: Path) -> list[File]:
    with _source_of(record) as source:
        if not (files := results_in(source)):
            raise UserError(f"{record.title} has written nothing to its $RAYFLAKE_OUTPUT, {record.output}.")
        if not folder.exists():
            folder.mkdir(parents=True)
            # So that the results enter neither a commit nor the next image.
            (folder / ".gitignore").write_text("*\n")
        copy_files(source, files, folder, "Downloading")
        return files
