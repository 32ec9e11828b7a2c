"""The tags that a release gets."""

from rayflake.registry.image import Image
from rayflake.registry.reference import LONGEST_TAG, is_tag, valid_tag
from rayflake_core.errors import UserError

# Package, its word in the tag, and how many parts of its version follow.
_VERSIONS = [
    ("ray", "ray", 3),
    ("torch", "torch", 3),
    ("jax", "jax", 3),
    ("cuda-toolkit", "cuda", 2),
    ("python", "py", 2),
]


def check_tag(text: str) -> None:
    if not is_tag(text):
        raise UserError(
            f"--tag {text!r} is not valid. Use up to {LONGEST_TAG} letters, digits, dots, dashes and underscores, "
            "with no dot or dash first."
        )


def moving_tag(image: Image, variant: str | None = None) -> str:
    return "-".join(filter(None, [image.inventory["image"], variant]))


def immutable_tag(image: Image, variant: str | None = None) -> str:
    """`eks-0.1.0-ray2.61.0-torch2.16.0-cuda13.2-py3.13-3f9a1c0b7d2e`.

    It ends in the start of the digest, so no other image can claim it, even one with the same versions.
    """
    versions = {package["name"]: package["version"].partition("+")[0] for package in image.inventory["packages"]}
    words = [moving_tag(image, variant), (image.settings.get("Labels") or {}).get("org.opencontainers.image.version")]
    words += [word + ".".join(versions[name].split(".")[:parts]) for name, word, parts in _VERSIONS if name in versions]
    ending = "-" + image.digest.partition(":")[2][:12]
    return valid_tag("-".join(filter(None, words)), ending)
