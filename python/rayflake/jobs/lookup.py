"""Finding the job that a user means."""

import difflib
import re
import shutil
from collections.abc import Iterator

from msgspec import structs

from rayflake.jobs.default_place import PlaceFlags, place_for
from rayflake.jobs.job import Gone
from rayflake.jobs.kuberay.kubectl import kubectl_for
from rayflake.jobs.ownership import PROJECT_KEY, belongs_to, project_here, project_name
from rayflake.jobs.places import runner_at, settled
from rayflake.jobs.record import Place, Record
from rayflake.jobs.records import kept_records, record_of
from rayflake.model.project import Project, slurm_table_of
from rayflake_core.errors import UserError


def projects_places(flags: PlaceFlags, project: Project) -> Iterator[Place]:
    """The one that its next job would go to, and unless a flag names that, the others in its namespace."""
    if flags == PlaceFlags() and slurm_table_of(project) and shutil.which("sbatch"):
        yield place_for(PlaceFlags(slurm=True), project)
    yield (first := place_for(flags, project))
    if not first.is_in_kubernetes or flags.cluster is not None:
        return
    namespace = structs.replace(settled(first), cluster=None)
    if first.cluster:
        yield namespace
    for cluster in kubectl_for(namespace.context, namespace.namespace).items_if_allowed("rayclusters"):
        metadata = cluster["metadata"]
        is_ours = (metadata.get("annotations") or {}).get(PROJECT_KEY) == project_name(project)
        if is_ours and metadata["name"] != first.cluster:
            yield structs.replace(namespace, cluster=metadata["name"])


def _last_job() -> Record:
    project = project_here()
    for record in (record for record in kept_records() if belongs_to(project, record)):
        return record
    raise UserError("this machine has submitted no job of the project. Name one; `rayflake list` shows them.")


def _on_a_cluster(name: str, flags: PlaceFlags, project: Project) -> Record:
    faults: list[Gone] = []
    for place in projects_places(flags, project):
        try:
            with runner_at(place) as runner:
                return runner.record_of(name)
        except Gone as error:
            faults.append(error)
    raise faults[0]


def find_job(name: str | None, flags: PlaceFlags) -> Record:
    """This machine's record of it, unless the flags name another place. With no name, it is the last job."""
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,252}", name, re.ASCII):
        raise UserError(f"{name!r} is not the name of a job. `rayflake list` shows them.")
    record = _last_job() if name is None else record_of(name)
    if record and flags.over(record.place) == record.place:
        return record
    name, project = record.name if record else str(name), project_here()
    try:
        return _on_a_cluster(name, flags, project)
    except UserError as error:
        known = [] if record else [each.title for each in kept_records()]
        hint = "".join(f" Did you mean `{each}`?" for each in difflib.get_close_matches(name, known, n=1))
        if isinstance(error, Gone):
            raise UserError(
                f"the job {name} can't be found.{hint} `rayflake list` shows the project's jobs.\n{error}\n"
                "If it is elsewhere, pass --namespace, --cluster, --address or --slurm."
            ) from None
        if flags != PlaceFlags():
            raise
        raise UserError(
            f"this machine submitted no job {name}.{hint} If it is on a cluster that is up, pass --cluster or "
            f"--address. Looking for it failed too:\n{error}"
        ) from None
