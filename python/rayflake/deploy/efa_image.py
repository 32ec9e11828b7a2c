"""Whether an image can use the EFA devices that its workers ask for. If not, they hold their machines for nothing."""

import re

from rayflake.deploy.cluster import Group
from rayflake.deploy.guesses import for_group
from rayflake.registry.reference import parse_reference
from rayflake_core.errors import UserError


def efa_by_name(image: str) -> bool | None:
    """None where the name doesn't say. A build's own tag is its kind."""
    reference = parse_reference(image)
    if reference and reference.tag in ("eks", "ec2"):
        return False
    return "efa" in re.split(r"[^a-z0-9]", image.lower()) or None


def check_efa(groups: tuple[Group, ...], platform: str, *, image_has_efa: bool | None) -> None:
    group = next((group for group in groups if group.worker.efa_devices), None)
    if group is None or image_has_efa:
        return
    problem = f"the workers would ask for EFA devices, and only the {platform}-efa image starts with those."
    if image_has_efa is None:
        advice = (
            f"{problem} This image's name doesn't say that it is one. "
            f"Pass --efa {group.worker.efa_devices} if it is, or --efa 0 to train over TCP."
        )
    else:
        advice = (
            f"{problem} This image is not one. Pass --efa 0 to train over TCP, "
            f"or push the other with `rayflake build --image {platform}-efa --to ...`."
        )
    raise UserError(for_group(group, advice))
