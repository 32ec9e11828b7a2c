"""Push, sign, attach the SBOM, verify, and only then tag: no tag ever names an image that is not signed."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rayflake.registry.copy import CopyError, push_image
from rayflake.registry.cosign import Key
from rayflake.registry.image import Layout
from rayflake.registry.reference import Reference, parse_reference
from rayflake.registry.repository import Repository
from rayflake.supply_chain.release.signing import sign
from rayflake.supply_chain.release.tags import immutable_tag, moving_tag
from rayflake_core.errors import UserError


def parse_repository(text: str) -> Reference:
    repository = parse_reference(text.removeprefix("docker://"))
    if repository is None or repository.registry is None or repository.tag or repository.digest:
        raise UserError(
            f"--to {text}: give a registry and a repository in lower case, such as registry.example.com/ml/train. "
            "Leave out the tag: a release makes its own, and takes yours with --tag."
        )
    return repository


def publish(
    image: Layout,
    sbom: Path,
    repository: Reference,
    key: Key,
    tags: Sequence[str],
    commit: str | None,
    variant: str | None = None,
) -> list[str]:
    """Returns the image's references: by digest, by its immutable tag, and by `tags` or else its moving tag."""
    pinned = repository.with_digest(image.digest)
    names = [immutable_tag(image, variant), *(tags or [moving_tag(image, variant)])]
    tagged = [repository.with_tag(tag) for tag in dict.fromkeys(names)]
    try:
        _push(image, pinned)
        sign(pinned, sbom, key, commit)
    except UserError as error:
        raise UserError(f"{error}\nNo tag has moved; it is safe to run the release again.") from None
    for reference in tagged:
        try:
            _push(image, reference)
        except CopyError as error:
            advice = f"If the registry's tags are immutable, exempt {reference.tag}, or give a new one with --tag."
            raise UserError(f"{error}\nThe image is signed. {advice}") from None
    return [str(reference) for reference in (pinned, *tagged)]


def _push(image: Layout, reference: Reference) -> None:
    print(f"Pushing {reference}", file=sys.stderr)
    push_image(image.folder, reference, Repository(reference, to_push=True), {})
