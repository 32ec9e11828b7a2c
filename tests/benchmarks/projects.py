"""What both sides build from: locks, a wheel mirror and our CLI. None of this is timed."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from support.nix import ROOT, packages_of
from support.process import run

HERE = Path(__file__).parent
SMALL_PACKAGES = ["inflection==0.5.1", "shortuuid==1.0.13", "semver==3.0.4"]
OTHER_RAYS = ["ray==2.60.1", "ray==2.60.0", "ray==2.59.0"]


@dataclass(frozen=True)
class Change:
    """A project that differs from the one before it by `requirement`."""

    requirement: str
    folder: Path


class Projects:
    def __init__(self, folder, runs):
        """What is in `folder` from an earlier run is kept, but for the CLI."""
        self._folder = folder
        self.rayflake = folder / "venv/bin/rayflake"
        run(sys.executable, "-m", "venv", folder / "venv")
        run(folder / "venv/bin/pip", "install", ROOT)

        self.base = self._lock("base", ROOT / "tests/fixtures/small", _as_base)
        self.stock = previous = self._lock("stock", ROOT / "template", lambda text: text)
        changes = []
        for requirement in SMALL_PACKAGES[:runs] + OTHER_RAYS[:runs]:
            previous = self._lock(f"{len(changes)}-{requirement}", previous, _requiring(requirement))
            changes.append(Change(requirement, previous))
        self.additions, self.ray_changes = changes[:runs], changes[runs:]
        self.mirror = _mirror_of_store(folder / "mirror")

    def _lock(self, name, source, edit):
        project = self._folder / name
        if not (project / "requirements.txt").exists():
            shutil.copytree(source, project, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "*.txt"))
            (project / "pyproject.toml").write_text(edit((source / "pyproject.toml").read_text()))
            shutil.copy(HERE / "train.py", project)
            run(self.rayflake, "lock", project)
            (project / "requirements.txt").write_text(_requirements_of(project))
        run(self.rayflake, "fetch", project)
        return project


def _as_base(text):
    settings = '[tool.rayflake]\ncompression = "gzip"\ninclude = []\n'
    return re.sub(r"(?m)^dependencies = .*", 'dependencies = ["uv"]', text) + settings


def _requiring(requirement):
    name, version = requirement.split("==")
    if name == "ray":
        return lambda text: re.sub(r'("ray\[.*\])[^;]*', rf"\1=={version}", text)
    return lambda text: text.replace("dependencies = [", f'dependencies = [\n    "{requirement}",')


def _requirements_of(project):
    """The very files that our image holds."""
    wheels = [package for package in packages_of(project) if package["type"] == "pypi"]
    return "".join("{name}=={version} --hash=sha256:{sha256}\n".format(**wheel) for wheel in wheels)


def _mirror_of_store(mirror):
    """A folder that is a package index when a web server lists it."""
    shutil.rmtree(mirror, ignore_errors=True)
    for entry in os.scandir("/nix/store"):
        if found := re.fullmatch(r"\w{32}-(([\w.-]+?)-\d.*\.(whl|tar\.gz))", entry.name):
            link = mirror / re.sub(r"[_.]", "-", found[2]).lower() / found[1]
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(entry.path)
    return mirror
