"""What keeps an image from taking a Ray job. A Dockerfile may have had all of that from its base image."""

from rayflake.locks.names import REQUIREMENTS, kind_of
from rayflake.model.package import by_name
from rayflake.plan.planner import Planning

# Without any one of these, Ray starts a minimal dashboard, which has no Jobs API and no health checks.
_DASHBOARD_NEEDS = (
    *("aiohttp", "aiohttp-cors", "grpcio", "opencensus", "prometheus-client", "pydantic"),
    *("opentelemetry-sdk", "opentelemetry-exporter-prometheus", "opentelemetry-proto"),
)


def note_on_ray(planning: Planning) -> str | None:
    plan = planning.plan
    names = {*by_name(plan.packages), *by_name(plan.own), *by_name(plan.native)}
    # A step may install anything, and conda-forge's Ray names its own needs.
    if planning.lock.stale or plan.steps or "ray-default" in names:
        return None
    if "ray" not in names:
        return _no_ray(planning)
    if not (missing := [name for name in _DASHBOARD_NEEDS if name not in names]):
        return None
    place = planning.lock.name if kind_of(planning.lock.name) == REQUIREMENTS else "the project's dependencies"
    return (
        f"The image's Ray can't take a job or answer KubeRay's probes: it lacks {missing[0]}, which comes with "
        f'Ray\'s extra `default`. Add "ray[default]" to {place}, and lock again.'
    )


def _no_ray(planning: Planning) -> str:
    offers = dict(zip(("extras", "groups"), planning.lock.offers("ray"), strict=True))
    if not any(offers.values()):
        return 'The image has no Ray. Add "ray[default,train]" to the project\'s dependencies, and lock again.'
    places = " and ".join(
        f"the {key if len(names) > 1 else key[:-1]} {', '.join(f'`{name}`' for name in names)}"
        for key, names in offers.items()
        if names
    )
    if extras := offers["extras"]:
        setting = f'extras = ["{extras[0]}"]'
    else:
        setting = f'groups = ["main", "{offers["groups"][0]}"]'
    if kind_of(planning.lock.name) == REQUIREMENTS:
        return f"The image has no Ray, which is in {places}. Add `-e .[{extras[0]}]` to {planning.lock.name}."
    return f"The image has no Ray, which is in {places}. Choose one under [tool.rayflake], as in {setting}."
