"""A plan, for people."""

from collections import defaultdict
from collections.abc import Iterator

from rayflake.model.plan import OwnPackage, Plan
from rayflake.plan.inventory import planned_packages
from rayflake.plan.native_libraries import missing_library_findings
from rayflake.plan.outline import Outline, outline_of
from rayflake.plan.planner import Planning
from rayflake.plan.ray_notes import note_on_ray

_NOTABLE = ("jax", "ray", "sglang", "tensorflow", "torch", "vllm")


def outline_with_notes(planning: Planning) -> Outline:
    return outline_of(planning.checked(), missing_library_findings(planning.plan), note_on_ray(planning))


def _own_line(plan: Plan) -> str:
    def described(own: OwnPackage) -> str:
        return f"{own.name} {own.version or ''}".strip() + (" (its backend runs)" if own.build else "")

    if not plan.own:
        return "The project itself is not installed as a package. Its code is in /workspace."
    others = "" if any(own.path == "." for own in plan.own) else " The project itself is not."
    return f"Installed from /workspace: {', '.join(map(described, plan.own))}.{others}"


def package_lines(plan: Plan, kind: str) -> Iterator[str]:
    """A line for each layer."""
    layers = defaultdict(list)
    for package in (each for each in planned_packages(plan, kind) if each["layer"] != "code"):
        shown = f"{package['name']} {package['version']}".strip()
        layers[package["layer"]].append(shown + " (from source)" * package["builtFromSource"])
    for layer, names in sorted(layers.items()):
        yield f"{layer}: {', '.join(names)}"


def summary_lines(planning: Planning, kind: str) -> Iterator[str]:
    plan, target = planning.plan, planning.plan.target
    cuda = f"CUDA {target.cuda}" if target.cuda else "no CUDA"
    yield f"{kind}, from {plan.lock}: {target.arch}, Python {target.python}, glibc {target.glibc}, {cuda}"
    notable = ", ".join(f"{each.name} {each.version}" for each in plan.packages if each.name in _NOTABLE)
    yield (
        f"Packages: {len(plan.packages)} from the lock{f' ({notable})' * bool(notable)}, and {len(plan.native)} "
        "native. `rayflake plan --packages` lists them."
    )
    if compiled := sorted(package.name for package in plan.packages if package.build):
        yield f"Built from source: {', '.join(compiled)}."
    for step in plan.steps:
        yield f"{step.layer}: the step `{step.name}`" + ", which uses the network" * step.network
    if not planning.lock.stale:
        yield _own_line(plan)
