"""What takes Nix: the parts that no registry has, what a backend makes of the project, and skopeo."""

import shutil
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from rayflake.image import nix
from rayflake.image.early_upload import uploading
from rayflake.image.fetch import fetch_crates, fetch_missing
from rayflake.image.network_steps import run_as_user, run_missing
from rayflake.image.parts import Base, Part, part_in
from rayflake.image.reuse import Reuse
from rayflake.image.state import local_key, own_digest, recall, remember, state_folder
from rayflake.image.withheld import Withheld
from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.plan.code.copies import Copies
from rayflake.registry.faults import in_parallel
from rayflake.registry.progress import progress
from rayflake.registry.push import fetch_blob
from rayflake_core.errors import UserError
from rayflake_core.layers.step_results import differences, listing_of
from rayflake_core.trees import make_room

# A derivation's `name`, `drvPath` and `path`.
Step = dict[str, str]


def _key_of(step: Step) -> str:
    """A part's store path follows from all that goes into it, and is known before any of that is downloaded."""
    return Path(step["path"]).name.partition("-")[0]


def _supply(project: Project, lock: str, unbuilt: Sequence[str], withheld: Withheld | None) -> list[str]:
    """What needs the network is done as the user. Returns the store paths that that gave."""
    fetched = fetch_missing(project, lock, unbuilt, withheld)
    return fetched + fetch_crates(unbuilt) + run_missing(unbuilt)


def _realise(project: Project, lock: str, steps: Sequence[Step], link: Path, withheld: Withheld | None = None) -> None:
    if derivations := [step["drvPath"] for step in steps]:
        supplied = _supply(project, lock, unbuilt := nix.unbuilt(derivations), withheld)
        nix.realise(derivations, len(nix.unbuilt(derivations) if supplied else unbuilt), link)


def skopeo_for(project: Project, kind: str, lock: str) -> Path:
    state = state_folder(project, kind)
    link, record = state / "skopeo", recall(state / "skopeo.json", own_digest())
    if not (record and link.exists() and str(link.resolve()) == record["path"]):
        nix.bootstrap()
        _realise(project, lock, [record := nix.evaluate("skopeo", {})], link)
        remember(state / "skopeo.json", record | {"key": own_digest()})
    return Path(record["path"], "bin/skopeo")


class WithNix:
    """Nix reads only the plan and the copies, never the project's folder."""

    def __init__(self, project: Project, kind: str, plan: Plan, copies: Copies, scratch: Path) -> None:
        self._project, self._kind, self._copies, self._scratch = project, kind, copies, scratch
        self.plan = plan
        sources = {"folder": str(project.folder), "copies": str(copies.folder), "places": copies.places}
        self._withheld = Withheld()
        self._request: dict[str, Any] = to_builtins({"image": kind, "sources": sources})
        self._request["plan"] = self._withheld.taken_from(to_builtins(self.plan))
        self._used: list[Step] = []

    def _evaluate(self, attribute: str, finished: dict[str, str] | None = None) -> Any:
        nix.bootstrap()
        return nix.evaluate(attribute, self._request | {"finished": finished or {}})

    def _realise(self, steps: Sequence[Step]) -> None:
        self._used += steps
        _realise(self._project, self.plan.lock, steps, self._scratch / f"built-{len(self._used)}.", self._withheld)

    def _add_to_store(self, parts: Sequence[Part], *, with_blobs: bool) -> dict[str, str]:
        """Never under a part's own store path, where a build that trusts no registry would find it."""
        top = Path(tempfile.mkdtemp(dir=self._scratch))
        for part in parts:
            for name, content in part.files().items():
                make_room(top / part.name / name).write_bytes(content)
        layers = {part.name: part for part in parts if part.is_layer and with_blobs}
        records = {name: part.layer.records["layer"] for name, part in layers.items()}

        origins = Base("", parts).origins

        def download(name: str) -> None:
            record = records[name]
            fetch_blob(
                origins.get(record["digest"]), record["digest"], record["size"], top / name / "layer", new_meter()
            )

        with progress(
            "Downloading the layers below a step", sum(each["size"] for each in records.values())
        ) as new_meter:
            in_parallel(download, layers)
        return dict(zip((part.name for part in parts), nix.add([top / part.name for part in parts]), strict=True))

    def _runs_a_step(self, to_build: set[str]) -> bool:
        return any(f"layer-{step.layer}" in to_build for step in self.plan.steps)

    def base(self, key: str, reuse: Reuse | None) -> Base:
        self._copies.write(self._copies.places.of_base)
        steps = planned = self._evaluate("parts")
        absent = nix.absent([step["path"] for step in planned])
        wanted = {_key_of(step): step["name"] for step in planned if step["path"] in absent}
        taken = {part.name: part for part in reuse.parts(wanted)} if reuse else {}
        paths = {step["name"]: step["path"] for step in planned}
        if taken:
            counts = (sum(name.startswith("layer-") for name in names) for names in (taken, paths))
            print("Layers that a registry has: {} of {}".format(*counts), file=sys.stderr)
            # What the store has already would be built again if it were evaluated on top of a reused part.
            finished = {name: path for name, path in paths.items() if path not in absent}
            finished |= self._add_to_store(
                list(taken.values()), with_blobs=self._runs_a_step({*wanted.values()} - {*taken})
            )
            steps = self._evaluate("parts", finished)
            paths = finished | {step["name"]: step["path"] for step in steps}
        self._check_needs(taken)
        with uploading([Path(step["path"]) for step in steps], reuse.destinations if reuse else []):
            self._realise(steps)
        origins = {name: part.origin for name, part in taken.items()}
        named = ((step["name"], _key_of(step)) for step in planned)
        return Base(key, [part_in(Path(paths[name]), name, own_key, origins.get(name)) for name, own_key in named])

    def _set_version(self, name: str, version: str | None) -> None:
        for own in (each for each in self._request["plan"]["own"] if each["name"] == name):
            own["version-from-git"] = version

    def install_editable(self, name: str, version_from_git: str | None, link: Path) -> Path:
        """Returns the backend's result, which `link` keeps, with what it takes to run the backend again."""
        self._copies.write([*self._copies.places.of_base, self._copies.places.own_source])
        self._set_version(name, version_from_git)
        self._realise(steps := self._evaluate(f'editable."{name}"'))
        inputs = nix.inputs_of([step["drvPath"] for step in steps])
        nix.keep([nix.evaluate("keep", {"record": {}, "inputs": inputs})], link)
        return Path(steps[0]["path"])

    def _check_needs(self, reused: Collection[str]) -> None:
        """Of the packages from folders. One in a layer that a registry has was checked when that was built."""
        named = self.plan.needs.extras if self.plan.needs else {}
        if names := [
            each.name for each in self.plan.packages if each.name in named and f"layer-{each.layer}" not in reused
        ]:
            checks = self._evaluate("checks")
            self._realise([step for name in names for step in checks[name]])

    def run_steps_twice(self) -> None:
        """Raises for one that gives other bytes the second time. One that uses the network has its lock for that."""
        self._copies.write(self._copies.places.of_base)
        for step, runs in zip(self.plan.steps, self._evaluate("steps"), strict=True):
            if not step.network:
                self._realise([runs["first"], runs["again"]])
                if differing := differences(*(listing_of(Path(runs[each]["path"])) for each in ("first", "again"))):
                    raise UserError(
                        f"the step `{step.name}` is not reproducible. It ran twice, and these differ:\n{differing}\n"
                        "Have it remove those files, or leave the time and any random value out of them."
                    )

    def run_step_to_lock(self, name: str, result: Path) -> None:
        self._copies.write(self._copies.places.of_base)
        runs = self._evaluate("steps")[[step.name for step in self.plan.steps].index(name)]
        derivation = runs["first"]["drvPath"]
        _supply(self._project, self.plan.lock, nix.unbuilt(nix.derivations_behind(derivation)), self._withheld)
        run_as_user(derivation, result)

    def keep(self, base: Base) -> None:
        """Keeps it, and all that went into it, from the garbage collector.

        One with reused parts gets no key: the registry may lose them, and the next build may not trust it.
        """
        parts = [{"name": part.name, "key": part.key, "path": str(part.folder)} for part in base.parts]
        is_own = not any(part.origin for part in base.parts)
        record = {"key": local_key(self._project, base.key) if is_own else "", "parts": parts}
        inputs = nix.inputs_of([step["drvPath"] for step in self._used]) if self._used else []
        inputs += (part["path"] for part in parts)
        state = state_folder(self._project, self._kind)
        nix.keep([nix.evaluate("keep", {"record": record, "inputs": inputs})], state / "base")
        for fetched in state.parent.glob(f"fetched-{self._kind}.*"):
            shutil.rmtree(fetched, ignore_errors=True)

    def fetch(self) -> None:
        self._copies.write(self._copies.places.of_image)
        derivations = [self._evaluate(name)["drvPath"] for name in ("oci", "skopeo")]
        if added := _supply(self._project, self.plan.lock, nix.unbuilt(derivations), self._withheld):
            folder = tempfile.mkdtemp(prefix=f"fetched-{self._kind}.", dir=state_folder(self._project))
            nix.keep(added, Path(folder, "file"))
