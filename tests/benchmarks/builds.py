"""The builds that both sides go through: one project's history, pushed to one repository."""

import os
import random
import shutil
import sys
from contextlib import ExitStack

from benchmarks.meter import QUICK_RUNS, downloaded, peak_disk, peak_memory, pushed, seconds
from support.nix import ROOT
from support.node.machine import HERE

FIRST_TAG, LAZY_TAG = "first", "lazy"
# With the two other files, just under the limit.
_MANY = 49_900
_CODE = HERE / "train.py"


class Builds:
    def __init__(self, name, side, projects, results):
        self._name, self._side, self._projects, self._results = name, side, projects, results
        self._locks, self._edits, self._builds = projects.first, 0, 0

    def with_empty_registry(self, project):
        self._measure("Empty registry", project, [pushed, downloaded, peak_disk, peak_memory], tag=FIRST_TAG)

    def small_from_nothing(self, project):
        self._locks = self._projects.from_nothing
        self._measure("Empty registry: Ray alone", project, [pushed, downloaded, peak_memory], tag=FIRST_TAG)

    def warm(self, project):
        for _ in range(QUICK_RUNS):
            self._measure("Warm: nothing changed", project, [], is_change=False)
        for _ in range(QUICK_RUNS):
            self._edits += 1
            self._measure("Warm: edit one file", project, [pushed])
        for step, locks in _steps_of(self._projects.warm):
            self._side.before_new_wheels()
            self._locks = locks
            self._measure(f"Warm: {step}", project, [pushed])

    def warm_with_many_files(self, project):
        """Off the history, like the next."""
        with self._side.off_the_history():
            _write_many_files(project / "src/many")
            self._side.build(project, "many")
            for _ in range(QUICK_RUNS):
                self._measure(f"Warm, {_MANY:,} files: nothing changed", project, [], is_change=False)
            for number in range(QUICK_RUNS):
                (project / "src/many/0/0.py").write_text(f"edit = {number}")
                self._measure(f"Warm, {_MANY:,} files: edit one", project, [pushed])
            shutil.rmtree(project / "src/many")

    def warm_with_tree(self, project):
        self._side.before_new_base()
        before, self._locks = self._locks, self._projects.with_tree
        with self._side.off_the_history(base=self._projects.base_with_tree):
            self._measure("Warm: add the native package tree", project, [pushed])
        self._locks = before

    def lazy(self, project):
        """The first image again, with `lazy`. Not timed."""
        before, self._locks = self._locks, self._projects.first
        self._check_out(project)
        with (project / "pyproject.toml").open("a") as file:
            file.write("lazy = true\n")
        self._side.build(project, LAZY_TAG)
        self._locks = before

    def on_empty_machines(self):
        def measure(step, meters, **options):
            with self._side.empty_machine() as project:
                took = self._measure(f"Empty machine: {step}", project, meters, **options)
                self._results.add(
                    f"Empty machine: {step}", "s, with a daemon's start", self._name, took + self._side.start
                )

        for _ in range(QUICK_RUNS):
            measure("nothing changed", [downloaded], is_change=False)
        for _ in range(QUICK_RUNS):
            self._edits += 1
            measure("edit one file", [downloaded, self._side.memory])
        for step, locks in _steps_of(self._projects.empty):
            self._locks = locks
            measure(step, [downloaded, peak_disk])

    def _check_out(self, project):
        """As git would: a file that is the same is not touched."""
        files = {file.name: file.read_bytes() for file in self._locks.iterdir() if file.is_file()}
        files[_CODE.name] = _CODE.read_bytes() + b"# edited\n" * self._edits
        files["src/empty.py"] = b""
        (project / "src").mkdir(exist_ok=True)
        for name, content in files.items():
            if not (project / name).exists() or (project / name).read_bytes() != content:
                (project / name).write_bytes(content)

    def _measure(self, step, project, meters, *, is_change=True, tag=None):
        site, figures = self._side.site, {}
        self._builds += 1
        tag = tag or f"build-{self._builds}"
        self._check_out(project)
        known = site.blobs().keys()
        # So that no step pays for the writes of the one before.
        os.sync()
        with ExitStack() as running:
            for meter in reversed(meters):
                running.enter_context(meter(figures.__setitem__, site))
            with seconds(figures.__setitem__):
                self._side.build(project, tag)
        has_new_layer = bool(site.layers_of(tag) - known)
        assert has_new_layer or not is_change, f"{self._name}: {step}: the registry had every layer already"
        if has_new_layer and not is_change:
            print(f"warning: {self._name}: {step}: the image has a new layer", file=sys.stderr)
        for unit, value in figures.items():
            self._results.add(step, unit, self._name, value)
        return figures["s"]


def _write_many_files(folder):
    """Each is 2 KB of real Python, in a folder of a hundred."""
    text, choice = (
        "".join(file.read_text() for file in sorted(ROOT.glob("python/rayflake_node/**/*.py"))),
        random.Random(0),
    )
    for number in range(_MANY):
        (place := folder / str(number // 100)).mkdir(parents=True, exist_ok=True)
        start = choice.randrange(len(text) - 2000)
        (place / f"{number % 100}.py").write_text(text[start : start + 2000])


def _steps_of(changes):
    additions = [("add a small package", locks) for locks in changes.additions]
    return additions + [("change Ray", locks) for locks in changes.rays]
