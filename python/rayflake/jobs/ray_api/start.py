"""Submitting a job to a cluster that is already up."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rayflake.deploy.provenance import provenance_variables
from rayflake.deploy.storage import check_mounted, is_on_a_volume
from rayflake.jobs.console import say
from rayflake.jobs.image import BuiltImage, image_for
from rayflake.jobs.image_files import ImageFiles
from rayflake.jobs.job import COMMIT_KEY, IMAGE_KEY, Gone
from rayflake.jobs.kuberay.kubectl import kubectl_for
from rayflake.jobs.kuberay.pod_settings import lacking_secret_variables, lacking_volumes
from rayflake.jobs.ray_api.client import RayApi
from rayflake.jobs.ray_api.job import DEADLINE_KEY, with_deadline
from rayflake.jobs.ray_api.shipping import CannotShip, Shipment, shipment_of
from rayflake.jobs.ray_api.survey import nodes_of
from rayflake.jobs.record import RECORD_KEY, Place, Record
from rayflake.jobs.request import Request
from rayflake.registry.image import open_image
from rayflake.supply_chain.release.commit import commit_of
from rayflake_core.errors import UserError

_OTHER_ENVIRONMENTS = ("working_dir", "py_modules", "pip", "uv", "conda", "image_uri", "container", "py_executable")


def _users_runtime_env(request: Request) -> dict[str, Any]:
    file, settings = request.choices.get("runtime-env", "the runtime_env"), request.runtime_env
    for key in (key for key in _OTHER_ENVIRONMENTS if key in settings):
        raise UserError(f"{file} sets `{key}`, but the job's code and packages are the project's. Take it out.")
    return settings


def _how_to_roll(place: Place, kind: str | None, variant: str | None) -> str:
    options = (f" --image {kind}" if kind else "") + (f" --variant {variant}" if variant else "")
    if place.address:
        push = f"rayflake build{options} --to docker://REGISTRY/NAME"
        return f"run `{push}` and start it again from that image: for `ray up`, write `rayflake manifest ray-up` anew"
    return f"run `rayflake cluster up {place.cluster} --namespace {place.namespace}{options}`"


def _secrets_for_pods(request: Request, place: Place) -> dict[str, str]:
    """It also checks the volumes. Without its volume, a job would write its results to the pod, and lose them."""
    choices = request.choices
    if not (place.cluster and (choices.get("env-from-secret") or choices.get("volume"))):
        return {}
    kubectl = kubectl_for(place.context, place.namespace)
    cluster = kubectl.get("raycluster", place.cluster)
    if paths := lacking_volumes(cluster, choices):
        raise UserError(
            f"{choices.where} gives jobs a volume on {' and on '.join(paths)}, which the pods of {place.cluster} "
            "lack. Pass --cluster '' for a cluster of its own. Or roll this one, which ends its jobs: "
            f"{_how_to_roll(place, request.image.kind, request.project.settings.variant)}."
        )
    # As in a pod, a variable that is set by name wins.
    variables = lacking_secret_variables(kubectl, cluster, choices)
    return {name: value for name, value in variables.items() if name not in request.variables | request.added_variables}


def _check_name_is_free(api: RayApi, name: str) -> None:
    try:
        api.job(name)
    except Gone:
        return
    raise UserError(
        f"{api.name} has a job `{name}` already. Choose another --name, or leave it out. "
        f"`rayflake rerun {name}` runs that job again."
    )


def _ship(request: Request, place: Place, api: RayApi, secrets: dict[str, str]) -> tuple[Record, Shipment]:
    wanted, nodes = request.image, nodes_of(api)
    kind = wanted.kind or next(iter(nodes.images.values())).kind

    def send(image: ImageFiles, keep: Callable[[], None] = lambda: None) -> Shipment:
        try:
            shipment = shipment_of(image, nodes, secrets)
            keep()
            shipment.send(api)
        except CannotShip as causes:
            how = _how_to_roll(place, kind, wanted.project.settings.variant)
            roll = "" if wanted.given else f" Or roll this one, which ends its jobs: {how}."
            raise UserError(
                f"on {api.name} the job would not behave as its image does:\n{causes}\n"
                f"Pass --cluster '' to give it a cluster of its own.{roll}"
            ) from None
        return shipment

    def send_built(image: BuiltImage) -> tuple[Record, Shipment]:
        return request.record(place, image.reference, kind, commit_of(wanted.project.folder)), send(image, image.push)

    if not wanted.given:
        with image_for(wanted, kind, request) as build:
            return build.deliver(send_built)
    with tempfile.TemporaryDirectory() as scratch:
        image = ImageFiles(open_image(f"docker://{wanted.given}", Path(scratch)))
        reference = wanted.given if "@" in wanted.given else f"{wanted.given.rpartition(':')[0]}@{image.digest}"
        return request.record(place, reference, kind, wanted.commit), send(image)


def start_job(request: Request, place: Place, api: RayApi) -> Record:
    users = _users_runtime_env(request)
    secrets = _secrets_for_pods(request, place)
    if place.cluster and is_on_a_volume(output := str(request.output)):
        check_mounted(output, kubectl_for(place.context, place.namespace).get("raycluster", place.cluster)["spec"])
    _check_name_is_free(api, request.name)
    record, shipment = _ship(request, place, api, secrets)
    if not record.is_pushed:
        say("The job's image is in no registry. With --to docker://REGISTRY/NAME it is kept, to run the job again.")
    shipped = shipment.runtime_env(request.name, request.choices.get("env", {}) | request.added_variables)
    deadline = request.choices.get("deadline")
    facts = {IMAGE_KEY: record.image, COMMIT_KEY: record.commit, DEADLINE_KEY: deadline, RECORD_KEY: record.shared()}
    known = provenance_variables(record.commit, str(record.image))
    job = {
        "submission_id": request.name,
        "entrypoint": with_deadline(request.command, deadline) if deadline else request.command,
        "runtime_env": users | shipped | {"env_vars": known | shipped["env_vars"] | (users.get("env_vars") or {})},
        "metadata": {key: str(value) for key, value in facts.items() if value},
    }
    api.submit(job)
    return record
