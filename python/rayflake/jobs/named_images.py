"""The image that `--image` names, which may be a job's digest as `rayflake list` shows it."""

import re

from rayflake.jobs.records import kept_records
from rayflake.registry.reference import parse_reference
from rayflake_core.errors import UserError


def named_image(text: str) -> str | None:
    """None for what names no one image: a kind, or a repository."""
    if not re.fullmatch(r"sha256:[0-9a-f]+", text):
        reference = parse_reference(text)
        return text if reference and (reference.tag or reference.digest) else None
    pushed = (record.image for record in kept_records() if record.image and record.is_pushed)
    images = {image.partition("@")[2]: image for image in reversed(list(pushed)) if f"@{text}" in image}
    if len(images) != 1:
        raise UserError(
            f"--image {text}: {'several' if images else 'none'} of the images that this machine's jobs left in a "
            "registry have that digest. Write REGISTRY/NAME@DIGEST, which `rayflake status NAME` shows."
        )
    return images.popitem()[1]


def commit_of_image(image: str) -> str | None:
    """As far as this machine's records tell."""
    return next((each.commit for each in kept_records() if each.image == image and each.commit), None)
