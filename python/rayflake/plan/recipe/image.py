"""The recipes of all of an image's layers but the code's, bottom first."""

import tomllib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from rayflake.flake import FLAKE
from rayflake.model.kinds import KINDS
from rayflake.model.plan import Plan, PlannedStep
from rayflake.plan.inventory import planned_packages
from rayflake.plan.recipe.packages import files_recipe, package_recipes, packing_of
from rayflake.plan.recipe.variables import stock_variables
from rayflake_builders.step.spec import StepRun
from rayflake_core.errors import UserError
from rayflake_make.after_steps import StepDone
from rayflake_make.environment import Environment
from rayflake_make.layers.commands import CommandLayer
from rayflake_make.layers.loader import LoaderLayer
from rayflake_make.layers.step import StepLayer
from rayflake_make.layers.system import System, SystemLayer
from rayflake_make.layers.top import TopLayer
from rayflake_make.recipe import Recipe

# Each platform's entrypoint and command.
_STARTS = {"eks": ((), ("/bin/bash",)), "ec2": (("/usr/bin/tini", "--", "/usr/local/bin/entrypoint"), ())}


class ImageRecipes(NamedTuple):
    # The code goes below the last.
    layers: Sequence[Recipe]
    steps: Mapping[str, StepRun]


def _labels_of(plan: Plan) -> dict[str, str]:
    stock = {
        "org.opencontainers.image.description": plan.project.description,
        "org.opencontainers.image.source": plan.project.repository,
        "org.opencontainers.image.title": plan.project.name,
        "org.opencontainers.image.version": plan.project.version,
        "rayflake.lock": plan.lock,
        "rayflake.pins": plan.pins,
        "rayflake.version": tomllib.loads((FLAKE / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"],
    }
    return {name: value for name, value in stock.items() if value} | dict(plan.settings.labels)


def _run_of(plan: Plan, step: PlannedStep, environment: Environment, below: tuple[str, ...]) -> StepRun:
    ignored = tuple(each for each in plan.settings.ignore_findings if each.startswith(("token:/", "token:*")))
    locked = (step.locked.sha256, step.locked.files) if step.locked else (None, {})
    asked = step.name, step.run, step.network, step.secrets, bool(step.files)
    return StepRun(*asked, plan.user.ids, environment, below, ignored, *locked)


def recipes_for(plan: Plan, kind: str) -> ImageRecipes:
    settings, packing, platform = plan.settings, packing_of(plan), KINDS[kind]["platform"]
    environment = Environment(stock_variables(plan, kind), settings.environment)
    system = System(platform, plan.user.ids, any(each.name == "cuda-compat-impl" for each in plan.native))
    layers, steps = list(package_recipes(plan, kind)), {}

    def so_far() -> tuple[str, ...]:
        return tuple(each.name for each in layers)

    if files := files_recipe(plan, system):
        layers.append(files)
        system = msgspec.structs.replace(system, replaced=tuple(each.path for each in files.files))
    layers.append(LoaderLayer(name="loader", packing=packing, below=so_far()))
    layers.append(CommandLayer(name="rayflake", packing=packing, release=plan.target.python))
    if plan.steps:
        layers.append(SystemLayer(name="etc", packing=packing, system=system))
    for step in plan.steps:
        steps[step.name] = _run_of(plan, step, environment, so_far())
        layers.append(StepLayer(name=step.layer, packing=packing, step=step.name))

    # As in a Dockerfile, a new entrypoint drops the old command.
    entrypoint, command = _STARTS[platform] if settings.entrypoint is None else (settings.entrypoint, ())
    top = TopLayer(
        name="inventory",
        packing=packing,
        below=so_far(),
        system=system,
        environment=environment,
        entrypoint=entrypoint,
        command=command if settings.command is None else settings.command,
        labels=_labels_of(plan),
        inventory={"version": 1, "name": plan.project.name, "image": kind, "packages": planned_packages(plan, kind)},
        choices={"project": plan.project.name, "lock": plan.lock, "extras": settings.extras, "groups": settings.groups},
        steps=tuple(StepDone(each.name, each.layer, each.network) for each in plan.steps),
        computed_needs=plan.needs,
    )
    return ImageRecipes([*layers, top], steps)


def recipe_for_nix(recipe: Recipe) -> dict[str, Any]:
    """nix/image/layers.nix reads it."""
    kind = type(recipe)
    wiring = {"maker": kind.__module__, "kind": kind.__name__, "needs": recipe.needs, "data": recipe.data}
    return {"name": recipe.name, "below": recipe.below, **wiring, "recipe": msgspec.to_builtins(recipe)}


def recipes_for_nix(plan: Plan) -> dict[str, Any]:
    """Each recipe stands once in `all`. A kind of image has the numbers of its own, or why it can't be built."""
    found: list[Recipe] = []
    images: dict[str, Any] = {}
    for kind in KINDS:
        try:
            layers, steps = recipes_for(plan, kind)
        except UserError as error:
            images[kind] = {"error": str(error)}
            continue
        found += [each for each in layers if each not in found]
        images[kind] = {"layers": list(map(found.index, layers)), "steps": msgspec.to_builtins(steps)}
    return {"images": images, "all": tuple(map(recipe_for_nix, found))}
