"""What both sides build from: our CLI, the locks of each change, and the mirror. None of this is timed."""

import hashlib
import json
import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.mirror import Mirror
from benchmarks.recipes import OTHER_RAYS, SMALL_PACKAGES, TEMPLATE, Recipe, small_recipe, stock_recipe
from support.nix import ROOT
from support.process import run
from support.projects import small_project

_LOCKS = ("uv.lock", "rayflake.lock")


@dataclass(frozen=True)
class Changes:
    """Folders. Each project differs from the one before it by one package."""

    additions: list[Path]
    rays: list[Path]


def installed_cli(venv):
    print("Installing rayflake", file=sys.stderr)
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", ROOT)
    return venv / "bin/rayflake"


@cache
def _sha256(file):
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


class Projects:
    def __init__(self, folder, rayflake, runs, *, small):
        self.rayflake, self.tools = rayflake, folder / "tools"
        self._folder, self._recipes = folder / ("projects-small" if small else "projects"), {}
        self._downloads = {}
        self._packages, self._rays = iter(SMALL_PACKAGES), iter(OTHER_RAYS)

        pins = {wheel["name"]: wheel["version"] for wheel in self._wheels_of(TEMPLATE)}
        self.base = self._locked("base", Recipe(["uv"], pins))
        self.first = self._locked("first", (small_recipe if small else stock_recipe)(pins))
        self.warm = self._changes_after(self.first, runs)
        last_warm = self.warm.rays[-1]
        self.with_tree = self._locked("tree", self._recipes[last_warm].with_native_package("tree"), last_warm)
        self.base_with_tree = self._locked("base-tree", self._recipes[self.base].with_native_package("tree"), self.base)
        self.empty = self._changes_after(last_warm, runs)
        shutil.rmtree(self._folder / "growing", ignore_errors=True)
        self.growing = small_project(self._folder / "growing")
        self._fetch(self.growing)

        self.from_nothing = self._locked("from-nothing", Recipe(["ray[default]"], pins))

        self.mirror = Mirror(folder / "mirror", self._downloads)
        in_base = self._wheels_of(self.base)
        for project in self._recipes.keys() - {self.base, self.base_with_tree}:
            self._write_peers_requirements(project, in_base)

    def _changes_after(self, previous, runs):
        changes = Changes([], [])
        for _ in range(runs):
            package = next(self._packages)
            previous = self._locked(package.replace("==", "-"), self._recipes[previous].with_package(package), previous)
            changes.additions.append(previous)
        for _ in range(runs):
            version = next(self._rays)
            previous = self._locked(f"ray-{version}", self._recipes[previous].with_ray(version), previous)
            changes.rays.append(previous)
        return changes

    def _locked(self, name, recipe, previous=None):
        print(f"Locking and fetching: {name}", file=sys.stderr)
        project = self._folder / name
        project.mkdir(parents=True, exist_ok=True)
        file = project / "pyproject.toml"
        # The locks of an earlier run serve again, unless the recipe has changed.
        if not (file.exists() and file.read_text() == recipe.pyproject()):
            for lock in _LOCKS if previous else ():
                shutil.copy(previous / lock, project)
            file.write_text(recipe.pyproject())
        run(self.rayflake, "lock", project)
        self._fetch(project)
        self._recipes[project] = recipe
        return project

    def _fetch(self, project):
        command = self.rayflake.with_name("python"), "-I", Path(__file__).with_name("downloads.py"), project
        self._downloads |= json.loads(run(*command, timeout=3600).stdout)

    def _wheels_of(self, project):
        packages = json.loads(run(self.rayflake, "plan", project, "--json").stdout)["packages"]
        return [each for each in packages if each["type"] == "pypi" and each["file"]]

    def _write_peers_requirements(self, project, in_base):
        """By hash, the very files that our image holds, but for those that the peer's base has already."""
        lines = {"big-wheels.txt": [], "other-wheels.txt": []}
        for wheel in (each for each in self._wheels_of(project) if each not in in_base):
            name = (
                "big-wheels.txt" if self._recipes[project].big_wheels.fullmatch(wheel["name"]) else "other-wheels.txt"
            )
            digest = _sha256(self.mirror.file(wheel["file"]))
            lines[name].append(f"{wheel['name']}=={wheel['version']} --hash=sha256:{digest}\n")
        for name, each in lines.items():
            (project / name).write_text("".join(each))
