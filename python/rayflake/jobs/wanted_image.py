"""Which image a job or a cluster is to run: one that is named, or the project's, pushed to its registry."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from msgspec import structs

from rayflake.deploy.last_push import Push, last_push
from rayflake.jobs.manifests.choices import Choices
from rayflake.jobs.named_images import named_image
from rayflake.model.kinds import KINDS
from rayflake.model.project import Project
from rayflake.registry.destination import parse_destination
from rayflake.registry.reference import Reference, parse_reference
from rayflake_core.errors import UserError


class ImageFlags(NamedTuple):
    # A kind to build, a repository, or an image to run as it is.
    image: str | None = None
    to: str | None = None
    reuse: tuple[Reference, ...] = ()
    reuse_keys: tuple[str, ...] = ()
    signing_key: str | None = None

    def without_kind(self, flags: Mapping[str, Any]) -> dict[str, Any]:
        """To a manifest, `image` is always a reference."""
        return {key: value for key, value in flags.items() if key != "image" or self.image not in KINDS}


@dataclass(frozen=True)
class WantedImage:
    project: Project
    # An image to run as it is, with nothing built, and the commit that it is known to be of.
    given: str | None = None
    commit: str | None = None
    kind: str | None = None
    repository: Reference | None = None
    last_push: Push | None = None
    flags: ImageFlags = ImageFlags()  # noqa: RUF009


def _last_push(project: Project, platform: str) -> Push | None:
    with suppress(UserError):
        return last_push(project, platform)
    return None


def _repository_for(to: str | None, choices: Choices, project: Project, platform: str) -> Reference | None:
    if to is not None:
        if not (reference := parse_destination(to).in_registry) or reference.digest:
            raise UserError(f"--to {to}: a cluster pulls from a registry. Write docker://REGISTRY/NAME.")
        return replace(reference, tag=None)
    # A variant that was never pushed goes where the project does.
    plain = replace(project, settings=structs.replace(project.settings, variant=None))
    push = _last_push(project, platform) or _last_push(plain, platform)
    known = choices.get("image") or (push and push.reference)
    return replace(reference, tag=None, digest=None) if known and (reference := parse_reference(known)) else None


def wanted_image(project: Project, choices: Choices, flags: ImageFlags, platform: str) -> WantedImage:
    kind = flags.image if flags.image in KINDS else None
    if given := flags.image and named_image(flags.image):
        if flags.to:
            raise UserError("--image names an image to run as it is, so there is nothing to push --to. Leave one out.")
        if flags.reuse or flags.reuse_keys or flags.signing_key:
            raise UserError("--image names an image to run as it is, so no layer is reused or signed. Leave one out.")
        return WantedImage(project, given)
    repository = _repository_for(flags.to, choices, project, platform)
    return WantedImage(project, kind=kind, repository=repository, last_push=_last_push(project, platform), flags=flags)
