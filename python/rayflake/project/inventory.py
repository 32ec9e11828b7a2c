"""A plan's packages as the image's inventory lists them. nix/image/inventory.nix writes that."""

from typing import Any

from rayflake.flake import shared_data
from rayflake.project.plan import Plan
from rayflake_core.errors import UserError

KINDS: dict[str, Any] = shared_data("image/kinds.json")


def image_kind(name: str) -> str:
    """The flake's names, such as eks-image, work too."""
    kind = name.lower().removesuffix("-image")
    if kind not in KINDS:
        raise UserError(f"there is no image `{kind}`. Choose from: {', '.join(sorted(KINDS))}.")
    return kind


def planned_packages(plan: Plan, kind: str) -> list[dict[str, Any]]:
    efa = shared_data("image/efa.json") if KINDS[kind]["efa"] else {"replaces": [], "parts": []}
    if efa["parts"] and not plan["target"]["cuda"]:
        raise UserError(
            f"the {kind} image joins NCCL to EFA, and {plan['project']['name']} has no CUDA. "
            f"Build the {KINDS[kind]['platform']} image, or add torch and run `rayflake lock`."
        )
    native = [package for package in plan["native"] if package["name"] not in efa["replaces"]]
    releases = shared_data("pkgs/releases.json")
    parts = [releases[name] | {"name": name, "layer": name} for name in efa["parts"]]
    return [
        {"type": type_, "name": package["name"], "version": package["version"] or "", "file": package.get("file")}
        | {"layer": package.get("layer", "code")}
        for type_, packages in (
            ("conda", native),
            ("pypi", plan["packages"] + plan["tools"] + plan["own"]),
            ("source", parts),
        )
        for package in packages
    ]
