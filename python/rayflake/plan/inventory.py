"""A plan's packages as the image's inventory lists them."""

from typing import Any

from rayflake.data import table
from rayflake.flake import pinned
from rayflake.model.kinds import KINDS
from rayflake.model.plan import Plan, PlannedNative
from rayflake.model.target import release_of
from rayflake_core.errors import UserError

_NVCC, _STAGES = "nvidia-cuda-nvcc", ("nvidia-cuda-crt", "nvidia-nvvm")
_TOOLKIT = (_NVCC, *_STAGES, "nvidia-cuda-runtime", "nvidia-cuda-cccl", "nvidia-nvml-dev")
_ADD_TOOLKIT = (
    'Add "cuda-toolkit[nvcc,cudart,cccl,crt,nvvm,nvml]" to the dependencies in pyproject.toml, and run `rayflake lock`.'
)


def efa_parts(plan: Plan, kind: str) -> dict[str, dict[str, str]]:
    """The `prefix` and the `license` of each, in the order of their layers."""
    if not KINDS[kind]["efa"]:
        return {}
    if not plan.target.cuda:
        raise UserError(
            f"the {kind} image joins NCCL to EFA, and {plan.project.name} has no CUDA. "
            f"Build the {KINDS[kind]['platform']} image, or add torch and run `rayflake lock`."
        )
    # A project that locks nvcc is compiled with its own toolkit, which must be whole. Others get conda-forge's.
    releases = {each.name: release_of(str(each.version)) for each in plan.packages}
    if nvcc := releases.get(_NVCC):
        if missing := [name for name in _TOOLKIT if name not in releases]:
            raise UserError(
                f"the {kind} image is compiled with the project's own nvcc, and {plan.project.name} lacks "
                f"{', '.join(missing)}. {_ADD_TOOLKIT}"
            )
        # nvcc's stages read each other's output, and only within one release.
        for name in (name for name in _STAGES if releases[name] != nvcc):
            raise UserError(f"nvcc {nvcc} cannot work with {name} {releases[name]}. {_ADD_TOOLKIT}")
    return dict(table("images")["efa"]["parts"])


def native_packages(plan: Plan, kind: str) -> list[PlannedNative]:
    """libmpi links libfabric.so.1, and a process in an EFA image must not end up with the one that lacks CUDA."""
    replaced = table("images")["efa"]["replaces"] if KINDS[kind]["efa"] else ()
    return [each for each in plan.native if each.name not in replaced]


def planned_packages(plan: Plan, kind: str) -> list[dict[str, Any]]:
    def listed(type_: str, package: object, *fields: str, **more: object) -> dict[str, Any]:
        return {"type": type_, **{name: getattr(package, name) for name in ("name", *fields)}, **more}

    native = ("version", "file", "sha256", "license", "build", "subdir", "layer")
    releases = pinned("pkgs/releases.json")
    return [
        *(listed("conda", each, *native, builtFromSource=False) for each in native_packages(plan, kind)),
        # A folder's dynamic version is known only once it is built.
        *(
            listed(
                "pypi", each, "file", "sha256", "layer", version=each.version or "", builtFromSource=bool(each.build)
            )
            for each in plan.packages + plan.tools
        ),
        *(
            listed("pypi", own, version=own.version or "", file=None, sha256=None, layer="code", builtFromSource=True)
            for own in plan.own
        ),
        *(
            releases[name]
            | {"type": "source", "name": name, "license": part["license"], "layer": name, "builtFromSource": True}
            for name, part in efa_parts(plan, kind).items()
        ),
    ]
