"""Ending a job, once its results are saved."""

from msgspec import structs

from rayflake.jobs.kuberay.diagnosis import STOPPED
from rayflake.jobs.outputs.saving import save_after_the_end, save_or_warn
from rayflake.jobs.places import job_at
from rayflake.jobs.record import Record, now
from rayflake.jobs.records import as_kept, keep_record


def stop(record: Record) -> bool:
    """Returns False if it had ended already."""
    has_own_cluster = record.place.is_in_kubernetes and not record.place.cluster
    with job_at(record) as job:
        if (report := job.report()).has_ended:
            save_after_the_end(record, report)
            return False
        if has_own_cluster:
            save_or_warn(record, has_ended=False)
        job.stop()
    if has_own_cluster and report.state == "waiting" and (kept := as_kept(record)):
        # One that was in a queue is deleted, and nothing else would tell its outcome.
        keep_record(kept.ended_with(structs.replace(report, state="stopped", reasons=(STOPPED,)), now()))
    return True
