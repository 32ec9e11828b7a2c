"""Getting an image into the registry, and the objects that name it into the namespace."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from rayflake.deploy.cluster import Manifest
from rayflake.deploy.last_push import Push
from rayflake.jobs.console import warn
from rayflake.jobs.image import BuiltImage, image_for
from rayflake.jobs.kuberay.diagnosis import SIZE_KEY
from rayflake.jobs.kuberay.kubectl import Kubectl
from rayflake.jobs.request import Request
from rayflake.jobs.wanted_image import WantedImage
from rayflake.supply_chain.release.commit import commit_of
from rayflake_core.errors import UserError


class Delivered(NamedTuple):
    reference: str
    # These are not known of every image that is run as it is.
    kind: str | None = None
    commit: str | None = None
    size: int | None = None

    @property
    def push(self) -> Push | None:
        return Push(self.kind, self.reference, "") if self.kind else None

    @property
    def annotations(self) -> dict[str, str]:
        return {SIZE_KEY: str(self.size)} if self.size else {}


def deliver(
    wanted: WantedImage,
    manifest_for: Callable[[Delivered], Manifest],
    check: Callable[[Manifest], None],
    request: Request | None = None,
) -> Delivered:
    """`check` gets a draft of the manifest before anything is built."""
    if wanted.given:
        check(manifest_for(given := Delivered(wanted.given, wanted.kind, wanted.commit)))
        return given
    if not wanted.repository:
        raise UserError(
            "the cluster needs a registry to pull the image from. Name it once with --to docker://REGISTRY/NAME."
        )
    push = wanted.last_push
    kind = wanted.kind or (push.kind if push and push.is_for("eks") else "eks")
    draft = manifest_for(Delivered(str(wanted.repository.with_digest(f"sha256:{'0' * 64}")), kind))

    def send(image: BuiltImage) -> Delivered:
        image.push()
        return Delivered(image.reference, kind, commit_of(wanted.project.folder), image.size)

    with image_for(wanted, kind, request) as build:
        check(draft)
        return build.deliver(send)


def create_with_dependants(kubectl: Kubectl, name: str, manifest: Manifest, facts: Mapping[str, str | None]) -> None:
    main, *others = manifest.documents
    if (main["metadata"]["name"], main["metadata"].get("namespace", kubectl.namespace)) != (name, kubectl.namespace):
        raise UserError("a patch changes the name or the namespace. Give those on the command line instead.")
    main["metadata"].setdefault("annotations", {}).update({key: value for key, value in facts.items() if value})
    made = kubectl.create(main)
    # So that they go when it is deleted.
    owner = {key: made[key] for key in ("apiVersion", "kind")} | {key: made["metadata"][key] for key in ("name", "uid")}
    for other in others:
        other["metadata"]["ownerReferences"] = [owner]
        try:
            kubectl.create(other)
        except UserError as error:
            warn(f"{name} goes on without its {other['kind']}: {error}")
