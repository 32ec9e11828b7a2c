"""The way to the machines of a job's cluster, wherever it runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import IO, Protocol

from msgspec import structs

from rayflake.deploy.values import object_name
from rayflake.jobs.default_place import PlaceFlags, place_for
from rayflake.jobs.kuberay.inside import InPods, inside_rayjob
from rayflake.jobs.kuberay.kubectl import kubectl_for
from rayflake.jobs.lookup import find_job
from rayflake.jobs.ownership import project_here
from rayflake.jobs.places import ray_at
from rayflake.jobs.ray_api.client import RayApi
from rayflake.jobs.ray_api.inside import ThroughJobs
from rayflake.jobs.record import Record
from rayflake.jobs.records import record_of
from rayflake.jobs.slurm.inside import OnNodes
from rayflake.jobs.slurm.runner import Slurm
from rayflake_core.errors import UserError


class Inside(Protocol):
    @property
    def job(self) -> str:
        """The name that Ray has for it."""

    @property
    def api(self) -> RayApi: ...

    def output_of(self, command: list[str]) -> AbstractContextManager[IO[bytes]]:
        """Of a command of rayflake's own, on the head. Other lines may come first."""

    def enter(self, command: Sequence[str], worker: str | None) -> int:
        """Runs the user's command, or else a shell, with the job's code and variables. Returns its status."""

    def held(self) -> AbstractContextManager[Callable[[int], bool]]:
        """Keeps a cluster that ends with its job. The function adds seconds, and says whether it is such a one."""


@contextmanager
def inside_of(record: Record) -> Iterator[Inside]:
    """Raises Gone where the cluster is."""
    place = record.place
    if place.slurm:
        yield OnNodes(Slurm(place).job(record.name))
        return
    if place.address:
        with ray_at(place) as api:
            api.live_nodes()
            yield ThroughJobs(api, record.name)
        return
    kubectl = kubectl_for(place.context, place.namespace)
    pods = InPods(kubectl, place.cluster, record.name) if place.cluster else inside_rayjob(kubectl, record.name)
    with closing(pods):
        yield pods


def _cluster_named(name: str, flags: PlaceFlags, stack: ExitStack) -> RayApi | None:
    place = place_for(flags, project_here())
    if record_of(name) or not place.is_in_kubernetes or flags.cluster not in (None, name):
        return None
    with suppress(UserError):
        return stack.enter_context(ray_at(structs.replace(place, cluster=object_name("the name", name))))
    return None


@contextmanager
def ray_named(name: str, flags: PlaceFlags) -> Iterator[tuple[RayApi, str | None]]:
    """The Ray of a cluster that is up, or of a job; and in that case, Ray's name for the job."""
    with ExitStack() as stack:
        if api := _cluster_named(name, flags, stack):
            yield api, None
        else:
            inside = stack.enter_context(inside_of(find_job(name, flags)))
            yield inside.api, inside.job
