"""Submitting a job that gets a cluster of its own."""

from rayflake.cli.manifest_push import warn
from rayflake.cli.manifest_writing import manifest_of
from rayflake.cli.submit_image import image_for
from rayflake.cli.submit_request import Request
from rayflake.deploy.cluster import Manifest
from rayflake.deploy.last_push import Push
from rayflake.image.build import Image
from rayflake.registry.push import contents_of
from rayflake.submit.diagnosis import SIZE_KEY
from rayflake.submit.job import COMMIT_KEY, IMAGE_KEY
from rayflake.submit.kubectl import Kubectl
from rayflake.submit.preflight import check_namespace
from rayflake.submit.report import Report
from rayflake.supply_chain.release.commit import commit_of
from rayflake_core.errors import UserError


def _manifest(request: Request, reference: str, kind: str | None, commit: str | None = None) -> Manifest:
    request.choices.values |= {"name": request.name, "entrypoint": request.command, "image": reference}
    return manifest_of("rayjob", request.choices, request.project, Push(kind, reference, "") if kind else None, commit)


def _kind_for(request: Request) -> str:
    push = request.last_push
    return request.kind or (push.kind if push and push.is_for("eks") else "eks")


def _build_and_push(request: Request, kubectl: Kubectl) -> tuple[Manifest, dict[str, str | None]]:
    if not request.repository:
        raise UserError(
            "the cluster needs a registry to pull the image from. Name it once with --to docker://REGISTRY/NAME."
        )
    kind = _kind_for(request)
    # With a made-up digest, so that a fault in the settings shows before the build.
    draft = _manifest(request, str(request.repository.with_digest(f"sha256:{'0' * 64}")), kind)
    with image_for(request, kind) as own:
        check_namespace(kubectl, draft.documents[0])

        def push(image: Image) -> tuple[str, int]:
            own.push(image)
            return own.reference_of(image), sum(contents_of(image.oci).blobs.values())

        reference, size = own.deliver(push)
    facts = {IMAGE_KEY: reference, SIZE_KEY: str(size), COMMIT_KEY: commit_of(request.project.folder)}
    return _manifest(request, reference, kind, facts[COMMIT_KEY]), facts


def submit_with_cluster(request: Request, kubectl: Kubectl) -> Report:
    facts: dict[str, str | None]
    if request.image_given:
        manifest, facts = _manifest(request, request.image_given, None), {IMAGE_KEY: request.image_given}
        check_namespace(kubectl, manifest.documents[0])
    else:
        manifest, facts = _build_and_push(request, kubectl)
    for warning in manifest.warnings:
        warn(warning)
    job, *others = manifest.documents
    if (job["metadata"]["name"], job["metadata"].get("namespace", kubectl.namespace)) != (
        request.name,
        kubectl.namespace,
    ):
        raise UserError("a patch changes the job's name or namespace. Use --name and --namespace for that.")
    job["metadata"].setdefault("annotations", {}).update({key: value for key, value in facts.items() if value})
    made = kubectl.create(job)
    # So that they go when the RayJob is deleted.
    owner = {key: made[key] for key in ("apiVersion", "kind")} | {key: made["metadata"][key] for key in ("name", "uid")}
    for other in others:
        other["metadata"]["ownerReferences"] = [owner]
        try:
            kubectl.create(other)
        except UserError as error:
            warn(f"the job goes on without its {other['kind']}: {error}")
    return Report(request.name, "waiting", facts[IMAGE_KEY], facts.get(COMMIT_KEY))
