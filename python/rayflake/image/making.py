"""Getting each recipe's layer: from the local cache, from a registry, or from its maker."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rayflake.image.downloads import Downloads
from rayflake.image.host_programs import is_like_the_image, skopeo, sqfstar
from rayflake.image.local_cache import local_cache
from rayflake.image.needs import Needs
from rayflake.image.parts import Part, part_in
from rayflake.image.reuse import Reuse
from rayflake.image.state import key_of
from rayflake.image.steps import RUNNER, run_step
from rayflake.image.versions import maker_version
from rayflake.image.with_nix import WithNix
from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.plan.code.copies import Copies
from rayflake.plan.recipe.image import recipes_for
from rayflake.registry.faults import RegistryError
from rayflake_builders.step.spec import StepRun
from rayflake_core.errors import UserError
from rayflake_core.layers.layout import layer_in
from rayflake_core.layers.step_results import differences, listing_of
from rayflake_core.trees import copy_tree
from rayflake_make.host import runs_ordinary_programs
from rayflake_make.layers.step import StepLayer
from rayflake_make.recipe import NeedsSandbox, Recipe, Supplies
from rayflake_make.threads import in_threads

# One more than the cores, since each also waits for the network. A maker takes up to 250 MB.
_AT_ONCE = min((os.cpu_count() or 1) + 1, 4)
_EARLIER_LAYERS_TO_READ = 6


def _version_of(recipe: Recipe) -> str:
    return maker_version(type(recipe).__module__, tuple(recipe.data))


class Making:
    """The layers of one image, but for its code."""

    def __init__(self, project: Project, kind: str, plan: Plan, copies: Copies, scratch: Path) -> None:
        self._copies, self._cache = copies, local_cache()
        self.recipes = recipes_for(plan, kind)
        self.downloads = Downloads(project, plan.lock)
        self.needs = Needs(plan, copies, self.downloads)
        self.nix = WithNix(project, kind, plan, copies, scratch, self.downloads)
        self._parts: dict[str, Part] = {}
        self._reuse: Reuse | None = None
        copies.write(copies.places.of_base)

    def _below(self, names: Sequence[str]) -> list[Part]:
        return [self._parts[name] for name in names]

    def _digest_of_step(self, step: StepRun) -> str:
        """One with the network follows from its locked hash alone, and not from the layers below."""
        files = self.needs.digest_of_copy(self._copies.places.steps[step.name]) if step.has_files else None
        below = [] if step.sha256 else [part.digest for part in self._below(step.below)]
        return step.sha256 or key_of(maker_version(RUNNER), step, files, below)

    def _key_of(self, recipe: Recipe) -> str:
        """The layers below count by their content, so that one from a registry can't pass for one that was made."""
        if isinstance(recipe, StepLayer):
            needs = [self._digest_of_step(self.recipes.steps[recipe.step])]
        else:
            needs = list(map(self.needs.digest, recipe.needs))
        return key_of(_version_of(recipe), recipe, needs, [part.digest for part in self._below(recipe.below)])

    def _earlier(self, name: str) -> Iterator[Part]:
        for item in self._cache.names(f"{name}.")[:_EARLIER_LAYERS_TO_READ]:
            if folder := self._cache.get(item):
                yield part_in(folder, name, item)
        yield from self._reuse.earlier(name) if self._reuse else ()

    def _paths_for(self, recipe: Recipe) -> Callable[[Sequence[str]], list[Path]]:
        if not isinstance(recipe, StepLayer):
            return self.needs.paths
        step = self.recipes.steps[recipe.step]
        return lambda _: [run_step(step, self._below(step.below), self._copies)]

    def _put(self, recipe: Recipe, key: str, fill: Callable[[Path], None], earlier: Sequence[Part] = ()) -> Part:
        name, unique = f"layer-{recipe.name}", os.urandom(8).hex()

        def fill_and_hash(out: Path) -> dict[str, str]:
            fill(out)
            return {blob: record["digest"].partition(":")[2] for blob, record in layer_in(out).records.items()}

        def item() -> str:
            """One that a registry has had a say in must not serve a build that trusts no registry."""
            return f"mixed-{name}.{unique}" if any(part.origin for part in earlier) else f"{name}.{key}"

        return part_in(self._cache.put(item, fill_and_hash), name, key)

    def _make(self, recipe: Recipe, key: str) -> Part:
        looked_at: list[Part] = []

        def earlier() -> Iterator[Part]:
            for part in self._earlier(f"layer-{recipe.name}"):
                looked_at.append(part)
                yield part

        def fill(out: Path) -> None:
            with self._cache.scratch() as scratch:
                below, paths = self._below(recipe.below), self._paths_for(recipe)
                recipe.make(Supplies(scratch, paths, below, earlier(), _version_of(recipe)), out)

        print(f"Making layer-{recipe.name}\n", end="", file=sys.stderr)
        return self._put(recipe, key, fill, looked_at)

    def _make_in_nix(self, wanted: Sequence[tuple[Recipe, str, str]]) -> None:
        """Each is a recipe, its key, and the code that must run for it."""
        folders = self.nix.layers([(recipe, code) for recipe, _, code in wanted]) if wanted else []
        for (recipe, key, _), folder in zip(wanted, folders, strict=True):
            self._parts[recipe.name] = self._put(recipe, key, lambda out, made=folder: copy_tree(made, out))  # type: ignore[misc]

    def _upload(self, part: Part) -> None:
        """While the next is made. Whatever fails here, the push sends and reports."""
        with suppress(RegistryError):
            for repository in self._reuse.destinations if self._reuse and part.folder else ():
                for blob, record in part.layer.records.items():
                    if repository.lacks(record["digest"], record["size"]):
                        repository.upload_file(record["digest"], Path(str(part.folder), blob))

    def _look_up(self, recipes: Sequence[Recipe]) -> list[tuple[Recipe, str]]:
        """Returns those that must be made, with their keys."""
        lacking = {}
        for recipe in recipes:
            name, key = f"layer-{recipe.name}", self._key_of(recipe)
            if folder := self._cache.get(f"{name}.{key}"):
                self._parts[recipe.name] = part_in(folder, name, key)
            else:
                lacking[key] = recipe
        # One that sums up others is quicker to make than to ask for.
        wanted = {key: f"layer-{recipe.name}" for key, recipe in lacking.items() if not recipe.below}
        for part in self._reuse.parts(wanted) if self._reuse and wanted else ():
            self._parts[lacking.pop(part.key).name] = part
        return [(recipe, key) for key, recipe in lacking.items()]

    def _get(self, recipes: Sequence[Recipe]) -> None:
        """None of them needs another."""
        lacking = [(recipe, key, self.needs.code_to_run(recipe)) for recipe, key in self._look_up(recipes)]
        if len(recipes) > 1 and (taken := sum(bool(part.origin) for part in self._parts.values())):
            print(f"Layers that a registry has: {taken} of {len(self.recipes.layers)}", file=sys.stderr)
        # First, since this machine may have no way to.
        self._make_in_nix([(recipe, key, code) for recipe, key, code in lacking if code])
        with_scripts = []

        def make(wanted: tuple[Recipe, str]) -> None:
            try:
                self._parts[wanted[0].name] = part = self._make(*wanted)
            except NeedsSandbox as scripts:
                return with_scripts.append((*wanted, str(scripts)))
            return self._upload(part) if len(lacking) > 1 else None

        in_threads(make, [(recipe, key) for recipe, key, code in lacking if not code], _AT_ONCE)
        self._make_in_nix(with_scripts)

    def parts(self, reuse: Reuse | None, names: Sequence[str] | None = None) -> list[Part]:
        """All, or those with the `names`."""
        self._parts, self._reuse = {}, reuse
        wanted = [each for each in self.recipes.layers if names is None or each.name in names]
        alone = [each for each in wanted if not (each.below or isinstance(each, StepLayer))]
        self._get(alone)
        for recipe in (each for each in wanted if each.name not in self._parts):
            self._get([recipe])
        return self._below([each.name for each in wanted])

    def run(self, name: str) -> Path:
        """Returns the tar of what that step writes. Only one whose locked result the cache has doesn't run."""
        step = self.recipes.steps[name]
        return run_step(step, self.parts(None, step.below), self._copies)

    def run_steps_twice(self) -> None:
        """Raises for one that gives other bytes the second time. One that uses the network has its lock for that."""
        for name in (name for name, step in self.recipes.steps.items() if not step.network):
            if differing := differences(listing_of(self.run(name)), listing_of(self.run(name))):
                raise UserError(
                    f"the step `{name}` is not reproducible. It ran twice, and these differ:\n{differing}\n"
                    "Have it remove those files, or leave the time and any random value out of them."
                )

    def fetch(self, *, runs_a_backend: bool) -> bool:
        """All that takes the network. Returns whether the Nix store has it too."""
        needs_nix = runs_a_backend or any(map(self.needs.code_to_run, self.recipes.layers))
        for recipe in self.recipes.layers:
            if not (isinstance(recipe, StepLayer) or self.needs.code_to_run(recipe)):
                self.needs.paths(recipe.needs)
        for program in (skopeo, sqfstar) if is_like_the_image() and runs_ordinary_programs() else ():
            program(self.downloads)
        results = [self.run(name) for name, step in self.recipes.steps.items() if step.network]
        if has_nix := needs_nix or self.nix.is_installed:
            self.nix.fetch(results)
        return has_nix
