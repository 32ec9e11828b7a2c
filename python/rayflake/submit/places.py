"""Reaching the place where a job runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from rayflake.submit.cluster_job import ClusterJob
from rayflake.submit.job import Job
from rayflake.submit.kubectl import kubectl_for
from rayflake.submit.ray_api import RayApi, users_tokens
from rayflake.submit.records import Place
from rayflake.submit.tunnel import Tunnel
from rayflake.submit.warm_job import WarmJob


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
def job_at(place: Place, name: str) -> Iterator[Job]:
    if place.is_running_cluster:
        with ray_at(place) as api:
            yield WarmJob(api, name)
    else:
        yield ClusterJob(kubectl_for(place.context, place.namespace), name)
