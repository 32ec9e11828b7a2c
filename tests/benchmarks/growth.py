"""How Nix's evaluation and a one-package change grow with the lock. Its packages are tiny wheels, made here."""

import hashlib

from benchmarks.meter import QUICK_RUNS, seconds
from benchmarks.results import OURS
from support.nix import call, copy_of
from support.projects import make_wheel

STOCK_PACKAGES = 160
# A real lock lists each package's wheels for other platforms too.
OTHER_FILES = 30


def _add_package(project, name):
    wheel = make_wheel(project / "wheels", name, "1", {f"{name}.py": ""})
    names = [wheel.name, *(f"{name}-1-cp313-cp313-macosx_{number}_0_arm64.whl" for number in range(OTHER_FILES))]
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    files = "".join(f'{{file = "{file}", hash = "sha256:{digest}"}},\n' for file in names)
    with (project / "poetry.lock").open("a") as lock:
        lock.write(f'\n[[package]]\nname = "{name}"\nversion = "1"\ngroups = ["main"]\nfiles = [\n{files}]\n')
        lock.write(f'source = {{type = "file", url = "wheels/{wheel.name}"}}\n')


def measure_growth(side, projects, results):
    def timing(step):
        return seconds(lambda unit, value: results.add(step, unit, OURS, value))

    project, count = copy_of(projects.growing, side.site.folder / "growing"), 0
    for size in (STOCK_PACKAGES, 10 * STOCK_PACKAGES):
        for number in range(count, size):
            _add_package(project, f"package{number}")
        count = size
        side.run(projects.rayflake, "build", project)
        for number in range(QUICK_RUNS):
            with timing(f"{size:,} packages: evaluate"):
                side.run("nix-instantiate", "--expr", call("mkImage", project))
            _add_package(project, f"extra{size}x{number}")
            with timing(f"{size:,} packages: add one, build"):
                side.run(projects.rayflake, "build", project)
