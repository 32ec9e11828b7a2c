"""How evaluation and a one-package change grow with the lock. Its packages are tiny wheels, made here."""

import hashlib

from benchmarks.meter import OURS
from support.nix import call
from support.projects import make_wheel, small_project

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


def measure_growth(side, projects, runs, results):
    project, count = small_project(side.site.folder / "growing"), 0
    for size in (STOCK_PACKAGES, 10 * STOCK_PACKAGES):
        for number in range(count, size):
            _add_package(project, f"package{number}")
        count = size
        side.run(projects.rayflake, "build", project)
        for number in range(runs):
            with results.timing(f"{size:,} packages: evaluate", OURS):
                side.run("nix-instantiate", "--expr", call("mkImage", project))
            _add_package(project, f"extra{size}x{number}")
            with results.timing(f"{size:,} packages: add one, build", OURS):
                side.run(projects.rayflake, "build", project)
