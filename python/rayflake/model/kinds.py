"""The kinds of image."""

from rayflake.data import table
from rayflake_core.errors import UserError

KINDS = table("images")["kinds"]


def image_kind(name: str) -> str:
    """The flake's names, such as eks-image, work too."""
    kind = name.lower().removesuffix("-image")
    if kind not in KINDS:
        raise UserError(f"there is no image `{kind}`. Choose from: {', '.join(sorted(KINDS))}.")
    return kind
