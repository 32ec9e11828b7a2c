"""Submitting a job to a cluster that is already up."""

import argparse
import shlex
from typing import Any

from rayflake.cli.manifest_options import OPTIONS
from rayflake.cli.submit_image import image_for
from rayflake.cli.submit_request import Request
from rayflake.deploy.provenance import provenance_variables
from rayflake.deploy.runtime_env import runtime_env_in
from rayflake.image.build import Image
from rayflake.submit.console import say
from rayflake.submit.job import COMMIT_KEY, IMAGE_KEY
from rayflake.submit.ray_api import RayApi
from rayflake.submit.records import Place
from rayflake.submit.report import Report
from rayflake.submit.shipping import CannotShip, ship
from rayflake.submit.survey import makeups_on
from rayflake.supply_chain.release.commit import commit_of
from rayflake_core.errors import UserError

# The rest describe a cluster, and this one is as it is.
_JOBS_OWN_OPTIONS = ("name", "namespace", "env", "entrypoint", "runtime-env", "image")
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
    file = request.choices.get("runtime-env")
    settings = runtime_env_in(file) if file else {}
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


def submit_to_running(request: Request, place: Place, api: RayApi) -> Report:
    users = _users_runtime_env(request)
    makeups, commit = makeups_on(api), commit_of(request.project.folder)
    kind = request.kind or next(iter(makeups.values())).kind
    with image_for(request, kind) as own:

        def send(image: Image) -> tuple[str, dict[str, Any]]:
            try:
                shipped = ship(api, image, makeups, request.command, request.choices.get("env", {}))
            except CannotShip as causes:
                raise UserError(
                    f"on {api.name} the job would not behave as the project's image does:\n{causes}\n"
                    f"Submit without {'--address' if place.address else '--cluster'}, for a cluster of its own. "
                    f"Or roll this one, which ends its jobs: {_how_to_roll(place, kind)}."
                ) from None
            own.push(image)
            return own.reference_of(image), shipped

        reference, shipped = own.deliver(send)
    if not request.repository:
        say("The job's image is in no registry. With --to docker://REGISTRY/NAME it is kept, to run the job again.")
    variables = provenance_variables(commit, reference) | shipped["env_vars"] | (users.get("env_vars") or {})
    job = {
        "submission_id": request.name,
        "entrypoint": request.command,
        "runtime_env": users | shipped | {"env_vars": variables},
        "metadata": {IMAGE_KEY: reference} | ({COMMIT_KEY: commit} if commit else {}),
    }
    api.ask("/api/jobs/", job)
    return Report(request.name, "waiting", reference, commit)
