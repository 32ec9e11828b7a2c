"""What keeps an image from taking a Ray job, as far as its lock tells. The audit asks the built image's own Ray."""

from rayflake.locks.names import REQUIREMENTS, kind_of
from rayflake.model.package import by_name
from rayflake.plan.planner import Planning
from rayflake_core.audit.ray_needs import NO_RAY, OF_EVERY_DASHBOARD, describe_lack


def note_on_ray(planning: Planning) -> str | None:
    plan = planning.plan
    names = {*by_name(plan.packages), *by_name(plan.own), *by_name(plan.native)}
    # A step may install anything, and conda-forge's Ray names its own needs.
    if planning.lock.stale or plan.steps or "ray-default" in names:
        return None
    if "ray" not in names:
        return _no_ray(planning)
    if not (missing := [name for name in OF_EVERY_DASHBOARD if name not in names]):
        return None
    if kind_of(planning.lock.name) == REQUIREMENTS:
        return describe_lack(missing[0], planning.lock.name)
    return describe_lack(missing[0])


def _no_ray(planning: Planning) -> str:
    offers = dict(zip(("extras", "groups"), planning.lock.offers("ray"), strict=True))
    if not any(offers.values()):
        return NO_RAY
    places = " and ".join(
        f"the {key if len(names) > 1 else key[:-1]} {', '.join(f'`{name}`' for name in names)}"
        for key, names in offers.items()
        if names
    )
    if extras := offers["extras"]:
        setting = f'extras = ["{extras[0]}"]'
    else:
        setting = f'groups = ["main", "{offers["groups"][0]}"]'
    return f"The image has no Ray, which is in {places}. Choose one under [tool.rayflake], as in {setting}."
