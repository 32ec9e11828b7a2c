"""From a request to a job that has ended: the one path of `submit` and `rerun`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

from rayflake.jobs.console import say, warn
from rayflake.jobs.following import follow
from rayflake.jobs.job import Gone, Unreachable
from rayflake.jobs.kuberay.kubectl import NoKubectl
from rayflake.jobs.manifests.choices import TABLE
from rayflake.jobs.outputs.choice import with_output
from rayflake.jobs.outputs.saving import needs_saving, save_at_the_end
from rayflake.jobs.outputs.standby import standing_by
from rayflake.jobs.ownership import belongs_to
from rayflake.jobs.places import runner_at
from rayflake.jobs.record import Place
from rayflake.jobs.records import kept_records, start_record
from rayflake.jobs.report import Report
from rayflake.jobs.request import Request
from rayflake.model.project import slurm_table_of
from rayflake_core.errors import UserError


@contextmanager
def _advising(request: Request, place: Place) -> Iterator[None]:
    """The user may well have meant another place."""
    try:
        yield
    except (Gone, Unreachable, NoKubectl) as error:
        last = next((each.place for each in kept_records() if belongs_to(request.project, each)), place)
        if place.slurm:
            raise
        if (last.slurm or slurm_table_of(request.project)) and not request.earlier:
            advice = "For a job under Slurm, pass --slurm."
        elif place.cluster and isinstance(error, Gone):
            advice = f"`rayflake cluster up {place.cluster}` starts it. With --cluster '' the job gets its own cluster."
        elif last.address and not place.is_running_cluster and not request.earlier:
            advice = f"The last job ran at {last.address}. For that, pass --address, or set `address` in [{TABLE}]."
        elif not place.is_running_cluster and not isinstance(error, Gone):
            advice = f"For a Ray that is up outside Kubernetes, pass --address, or set `address` in [{TABLE}]."
        else:
            raise
        raise UserError(f"{error}\n{advice}") from None


def submit(request: Request, place: Place, stream: BinaryIO) -> Report:
    """The job's log goes to `stream`."""
    request = with_output(request, place)
    with ExitStack() as stack:
        with _advising(request, place):
            runner = stack.enter_context(runner_at(place))
            record = runner.start(request)
        start_record(record)
        say(f"Submitted the job {(name := record.name)}, with {record.image}")
        if not request.waits:
            return Report(name, "waiting", record.image, record.commit)
        ends_with_its_cluster = needs_saving(record) and not place.is_running_cluster
        if ends_with_its_cluster:
            stack.enter_context(standing_by(record))
        try:
            report = follow(runner, record, stream, is_submitter=True)
        except (KeyboardInterrupt, OSError):
            say(f"The job goes on. `rayflake logs -f {name}` follows it, and `rayflake stop {name}` ends it.")
            if ends_with_its_cluster:
                say("It has no `storage`. Keep this machine on and logged in, and it saves the results at the end.")
            raise
        except UserError:
            if ends_with_its_cluster:
                warn(f"{name} has no `storage`, so its results are lost unless `logs -f` or `stop` runs when it ends.")
            raise
        save_at_the_end(record, report)
    return report
