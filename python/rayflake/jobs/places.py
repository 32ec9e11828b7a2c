"""Reaching the place where a job runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec import structs

from rayflake.jobs.job import Job, NameTaken
from rayflake.jobs.kuberay.kubectl import kubectl_for
from rayflake.jobs.kuberay.runner import KubeRay
from rayflake.jobs.kuberay.tunnel import Tunnel
from rayflake.jobs.ray_api.client import RayApi, users_tokens
from rayflake.jobs.ray_api.runner import RunningCluster
from rayflake.jobs.record import Place, Record
from rayflake.jobs.records import as_kept, set_aside
from rayflake.jobs.runner import Runner
from rayflake.jobs.slurm.runner import Slurm


def settled(place: Place) -> Place:
    """With kubectl's context and namespace of now, so that it means the same tomorrow."""
    if not place.is_in_kubernetes:
        return place
    kubectl = kubectl_for(place.context, place.namespace)
    return structs.replace(place, context=kubectl.context, namespace=kubectl.namespace)


@contextmanager
def ray_at(place: Place) -> Iterator[RayApi]:
    if address := place.address:
        yield RayApi(address, lambda: address, users_tokens)
        return
    kubectl = kubectl_for(place.context, place.namespace)
    with closing(Tunnel(kubectl, str(place.cluster))) as tunnel:
        name = f"{kubectl.namespace}/{place.cluster}"
        yield RayApi(name, tunnel.url, lambda: users_tokens(tunnel.tokens()), tunnel.close)


@contextmanager
def runner_at(place: Place) -> Iterator[Runner]:
    place = settled(place)
    if place.slurm:
        yield Slurm(place)
    elif place.is_running_cluster:
        with ray_at(place) as api:
            yield RunningCluster(place, api)
    else:
        yield KubeRay(place, kubectl_for(place.context, place.namespace))


def job_of(runner: Runner, record: Record) -> Job:
    """That very job. Once it is deleted, another machine may give its name to a later one."""
    # The first release's records don't tell.
    if (kept := as_kept(record)) and kept.command and not kept.is_same_job(later := runner.record_of(record.name)):
        title = set_aside(kept, structs.replace(later, place=kept.place))
        raise NameTaken(
            f"a later job has taken the name {record.name}. This machine's job is {title}, and is no longer on the "
            "cluster. Run the command again, with the name of the one that you mean."
        )
    return runner.job(record.name)


@contextmanager
def job_at(record: Record) -> Iterator[Job]:
    with runner_at(record.place) as runner:
        yield job_of(runner, record)
