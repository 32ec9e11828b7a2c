"""Submitting a job that gets a cluster of its own."""

from dataclasses import replace

from rayflake.deploy.cluster import Manifest
from rayflake.jobs.console import warn
from rayflake.jobs.job import COMMIT_KEY, IMAGE_KEY
from rayflake.jobs.kuberay.delivery import Delivered, create_with_dependants, deliver
from rayflake.jobs.kuberay.kubectl import Kubectl
from rayflake.jobs.kuberay.preflight import check_name_is_free, check_namespace, check_results_can_be_saved
from rayflake.jobs.manifests.writing import manifest_of
from rayflake.jobs.record import RECORD_KEY, Place, Record
from rayflake.jobs.request import Request


def start_rayjob(request: Request, place: Place, kubectl: Kubectl) -> Record:
    def manifest_for(image: Delivered) -> Manifest:
        env = request.choices.get("env", {}) | request.added_variables
        own = {"name": request.name, "entrypoint": request.command, "image": image.reference, "env": env}
        choices = replace(request.choices, values=request.choices.values | own)
        return manifest_of("rayjob", choices, request.project, image.push, image.commit)

    def check(draft: Manifest) -> None:
        check_name_is_free(kubectl, request.name)
        check_namespace(kubectl, draft.documents[0])
        if request.choices.get("storage") is None:
            check_results_can_be_saved(kubectl)

    image = deliver(request.image, manifest_for, check, request)
    manifest, record = manifest_for(image), request.record(place, image.reference, image.kind, image.commit)
    for warning in manifest.warnings:
        warn(warning)
    facts = {IMAGE_KEY: image.reference, COMMIT_KEY: image.commit, RECORD_KEY: record.shared(), **image.annotations}
    create_with_dependants(kubectl, request.name, manifest, facts)
    return record
