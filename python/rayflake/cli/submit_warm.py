"""Submitting a job to a cluster that is already up."""

import argparse
import shlex
from typing import Any

from rayflake.cli.manifest_options import OPTIONS
from rayflake.cli.submit_image import image_for
from rayflake.cli.submit_request import Request
from rayflake.deploy.provenance import provenance_variables
from rayflake.image.build import Image
from rayflake.submit.console import say
from rayflake.submit.job import COMMIT_KEY, IMAGE_KEY
from rayflake.submit.kubectl import kubectl_for
from rayflake.submit.ray_api import RayApi
from rayflake.submit.records import Place
from rayflake.submit.report import Report
from rayflake.submit.shipping import CannotShip, Shipment, shipment_of
from rayflake.submit.survey import nodes_of
from rayflake.submit.warm_job import DEADLINE_KEY, with_deadline
from rayflake.supply_chain.release.commit import commit_of
from rayflake_core.errors import UserError

# The rest describe a cluster, and this one is as it is.
_JOBS_OWN_OPTIONS = ("name", "namespace", "env", "entrypoint", "runtime-env", "image", "deadline")
_OTHER_ENVIRONMENTS = ("working_dir", "py_modules", "pip", "uv", "conda", "image_uri", "container", "py_executable")


def check_flags(args: argparse.Namespace, request: Request) -> None:
    for option in OPTIONS.values():
        if option.key not in _JOBS_OWN_OPTIONS and option.typed(args) is not None:
            raise UserError(f"{option.flag} is for a job with a cluster of its own, and this one is up. Leave it out.")
    if request.image_given:
        raise UserError(
            "a cluster that is up keeps its image. Leave out --image, or give the job a cluster of its own."
        )


def _users_runtime_env(request: Request) -> dict[str, Any]:
    file, settings = request.choices.get("runtime-env"), request.runtime_env
    for key in (key for key in _OTHER_ENVIRONMENTS if key in settings):
        raise UserError(f"{file} sets `{key}`, but the job's code and packages are the project's. Take it out.")
    return settings


def _how_to_roll(place: Place, kind: str) -> str:
    push = f"rayflake build --image {kind} --to docker://REGISTRY/NAME"
    if place.address:
        return f"run `{push}` and start it again from that image: for `ray up`, write `rayflake manifest ray-up` anew"
    where = shlex.join(["--namespace", str(place.namespace)])
    return (
        f"run `{push}`, `kubectl delete raycluster {place.cluster} {where}` and "
        f"`rayflake manifest raycluster --name {place.cluster} {where} | kubectl apply -f -`"
    )


def _check_mounts(request: Request, place: Place) -> None:
    """Without its volume, a job would write its results to the pod, and lose them with it."""
    secrets, volumes = request.choices.get("env-from-secret", ()), request.choices.get("volume", ())
    if not (place.cluster and (secrets or volumes)):
        return
    cluster = kubectl_for(place.context, place.namespace).get("raycluster", place.cluster)["spec"]
    lacks = []
    for group in (cluster["headGroupSpec"], *cluster.get("workerGroupSpecs", [])):
        container = group["template"]["spec"]["containers"][0]
        has_secrets = {each.get("secretRef", {}).get("name") for each in container.get("envFrom", [])}
        has_paths = {each["mountPath"].rstrip("/") for each in container.get("volumeMounts", [])}
        lacks += [f"the variables of the Secret {name}" for name in secrets if name not in has_secrets]
        lacks += [f"a volume on {volume.path}" for volume in volumes if volume.path not in has_paths]
    if lacks:
        raise UserError(
            f"{request.choices.where} gives jobs {' and '.join(dict.fromkeys(lacks))}, which the pods of "
            f"{place.cluster} lack. Submit without --cluster, for a cluster of its own. Or roll this one, which ends "
            f"its jobs: {_how_to_roll(place, request.kind or 'eks')}."
        )


def submit_to_running(request: Request, place: Place, api: RayApi) -> Report:
    users = _users_runtime_env(request)
    _check_mounts(request, place)
    nodes, commit = nodes_of(api), commit_of(request.project.folder)
    kind = request.kind or next(iter(nodes.makeups.values())).kind
    with image_for(request, kind) as own:

        def send(image: Image) -> tuple[str, Shipment]:
            try:
                shipment = shipment_of(image, nodes)
                own.push(image)
                shipment.send(api)
            except CannotShip as causes:
                raise UserError(
                    f"on {api.name} the job would not behave as the project's image does:\n{causes}\n"
                    f"Submit without {'--address' if place.address else '--cluster'}, for a cluster of its own. "
                    f"Or roll this one, which ends its jobs: {_how_to_roll(place, kind)}."
                ) from None
            return own.reference_of(image), shipment

        reference, shipment = own.deliver(send)
    if not request.repository:
        say("The job's image is in no registry. With --to docker://REGISTRY/NAME it is kept, to run the job again.")
    shipped = shipment.runtime_env(request.name, request.choices.get("env", {}))
    deadline = request.choices.get("deadline")
    facts = {IMAGE_KEY: reference, COMMIT_KEY: commit, DEADLINE_KEY: deadline}
    variables = provenance_variables(commit, reference) | shipped["env_vars"] | (users.get("env_vars") or {})
    job = {
        "submission_id": request.name,
        "entrypoint": with_deadline(request.command, deadline) if deadline else request.command,
        "runtime_env": users | shipped | {"env_vars": variables},
        "metadata": {key: str(value) for key, value in facts.items() if value},
    }
    api.submit(job)
    return Report(request.name, "waiting", reference, commit)
