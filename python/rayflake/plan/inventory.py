"""A plan's packages as the image's inventory lists them. nix/image/inventory.nix writes that."""

import msgspec

from rayflake.flake import pinned
from rayflake.model.kinds import KINDS
from rayflake.model.plan import Plan
from rayflake_core.errors import UserError


class Listed(msgspec.Struct, frozen=True):
    type: str
    name: str
    version: str
    file: str | None
    layer: str


def planned_packages(plan: Plan, kind: str) -> list[Listed]:
    efa = plan.images["efa"] if KINDS[kind]["efa"] else {"replaces": [], "parts": []}
    if efa["parts"] and not plan.target.cuda:
        raise UserError(
            f"the {kind} image joins NCCL to EFA, and {plan.project.name} has no CUDA. "
            f"Build the {KINDS[kind]['platform']} image, or add torch and run `rayflake lock`."
        )
    native, releases = (each for each in plan.native if each.name not in efa["replaces"]), pinned("pkgs/releases.json")
    return [
        *(Listed("conda", each.name, each.version, each.file, each.layer) for each in native),
        *(
            Listed("pypi", each.name, each.version or "", each.file, str(each.layer))
            for each in plan.packages + plan.tools
        ),
        *(Listed("pypi", own.name, own.version or "", None, "code") for own in plan.own),
        *(Listed("source", name, releases[name]["version"], releases[name]["file"], name) for name in efa["parts"]),
    ]
