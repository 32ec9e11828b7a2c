"""What takes Nix: a layer for which other people's code must run, and what a backend makes of the project."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from rayflake.image import nix
from rayflake.image.downloads import Downloads
from rayflake.image.fetch import fetch_crates, fetch_missing
from rayflake.image.host_programs import is_like_the_image
from rayflake.image.withheld import Withheld
from rayflake.model.plan import Plan
from rayflake.model.project import Project, state_folder
from rayflake.plan.code.copies import Copies
from rayflake.plan.recipe.image import recipe_for_nix, recipes_for_nix
from rayflake_core.cpu import CPU
from rayflake_core.errors import UserError
from rayflake_make.recipe import Recipe

# As nix/image/layers.nix names it.
_STEP_RESULT = "network-step.tar"

# A derivation's `drvPath` and `path`.
Derivation = dict[str, str]


def made_elsewhere(layer: str, code: str, obstacle: str) -> UserError:
    return UserError(
        f"the layer `{layer}` needs {code}, and {obstacle}. Neither the cache nor a registry has the layer.\n"
        f"Have CI run `rayflake build --to docker://REGISTRY/NAME` once, on {CPU.in_words} Linux. A build that "
        "pushes to that repository then takes the layer from there."
    )


class WithNix:
    """Nix reads only the plan, the recipes and the copies, never the project's folder."""

    def __init__(
        self, project: Project, kind: str, plan: Plan, copies: Copies, scratch: Path, downloads: Downloads
    ) -> None:
        self._project, self._kind, self._plan, self._copies = project, kind, plan, copies
        self._scratch, self._downloads, self._withheld = scratch, downloads, Withheld()

    @property
    def is_installed(self) -> bool:
        return is_like_the_image() and bool(shutil.which("nix-store"))

    def _start(self, layer: str, code: str) -> None:
        if not is_like_the_image():
            raise made_elsewhere(layer, code, f"that takes Nix on {CPU.in_words} Linux")
        if not nix.bootstrap():
            raise made_elsewhere(layer, code, "that takes Nix, which could not be set up; the cause is above")

    def _evaluate(self, attribute: str, **request: Any) -> Any:
        sources = {
            "folder": str(self._project.folder),
            "copies": str(self._copies.folder),
            "places": self._copies.places,
        }
        plan = self._withheld.taken_from(to_builtins(self._plan))
        return nix.evaluate(attribute, {"plan": plan, "sources": to_builtins(sources), **request})

    def _download_for(self, derivations: Sequence[Derivation]) -> list[str]:
        """As the user. Returns the store paths that that gave."""
        unbuilt = nix.unbuilt([each["drvPath"] for each in derivations])
        return fetch_missing(unbuilt, self._downloads, self._withheld) + fetch_crates(unbuilt)

    def _realise(self, derivations: Sequence[Derivation], links: Sequence[Path]) -> list[Path]:
        """Each link keeps what went into its result, so that a build of hours outlasts a garbage collection."""
        self._download_for(derivations)
        files = [each["drvPath"] for each in derivations]
        nix.realise(files, len(nix.unbuilt(files)), Path(tempfile.mkdtemp(dir=self._scratch), "built"))
        for file, link in zip(files, links, strict=True):
            nix.keep([nix.evaluate("keep", {"inputs": nix.inputs_of([file])})], link)
        return [Path(each["path"]) for each in derivations]

    def layers(self, wanted: Sequence[tuple[Recipe, str]]) -> list[Path]:
        """Each is a recipe that reads no other layer, and the code that must run for it."""
        self._start(wanted[0][0].name, wanted[0][1])
        derivations = self._evaluate("layers", wanted=[recipe_for_nix(recipe) for recipe, _ in wanted])
        state = state_folder(self._project, self._kind, "nix")
        return self._realise(derivations, [state / recipe.name for recipe, _ in wanted])

    def install_editable(self, name: str, version_from_git: str | None) -> Path:
        self._start("code", f"the build backend of {name}")
        self._copies.write([self._copies.places.own_source])
        derivation = self._evaluate("editable", name=name, version=version_from_git)
        return self._realise([derivation], [state_folder(self._project, "backends") / name])[0]

    def fetch(self, step_results: Sequence[Path]) -> None:
        """Puts into the store all that `nix build` of this image would take from the network."""
        if not nix.bootstrap():
            raise UserError("Nix could not be set up; the cause is above.")
        self._copies.write(self._copies.places.of_image)
        added = [nix.add_fixed(Path(shutil.copyfile(each, self._scratch / _STEP_RESULT))) for each in step_results]
        if added := added + self._download_for(
            self._evaluate("whole", recipes=recipes_for_nix(self._plan), kind=self._kind)
        ):
            nix.keep([nix.evaluate("keep", {"inputs": added})], state_folder(self._project, self._kind) / "fetched")
