"""Runs each side in turn, and prints the table."""

import argparse
import shutil
from contextlib import ExitStack
from pathlib import Path

from benchmarks.growth import measure_growth
from benchmarks.meter import OURS, PEER, SHORT_CUT, Results
from benchmarks.node import pull_and_train
from benchmarks.projects import SMALL_PACKAGES, Projects
from benchmarks.sides import Dockerfile, Rayflake
from benchmarks.sites import Site

SIDES = {OURS: Rayflake, PEER: Dockerfile}
COLD = "Cold build, push"


def measure_cold_build(name, side, projects, results):
    site = side.site
    project = shutil.copytree(projects.stock, site.folder / "project", ignore=shutil.ignore_patterns(".*"))
    with results.peaks(COLD, name, site.folder), results.pushing(COLD, name, site):
        side.cold_build(project, "stock")


def measure_loop(name, side, projects, runs, results):
    site, project = side.site, side.site.folder / "project"
    for _ in range(runs):
        with results.timing("Nothing changed, build, push", name):
            side.build(project, "stock")
    for _ in range(runs):
        with (project / "train.py").open("a") as code:
            code.write("# edited\n")
        with results.pushing("Edit one file, build, push", name, site):
            side.build(project, "edited")

    steps = {"Add a small package, build, push": projects.additions, "Change Ray, build, push": projects.ray_changes}
    changes = [(step, change) for step, each in steps.items() for change in each]
    for step, change in changes if name == PEER else []:
        with results.pushing(step, SHORT_CUT, site):
            side.short_cut(change, "stock")
    for step, change in changes:
        for file in ("pyproject.toml", "poetry.lock", "requirements.txt"):
            shutil.copy(change.folder / file, project)
        with results.pushing(step, name, site) as gained:
            side.build(project, "changed")
        side.tidy(gained)


def measure_nodes(sites, runs, results):
    rows = ("Cold pull, unpack", "s"), ("Container start to first step", "s"), ("Training", "steps/s")
    for _ in range(runs):
        for name, site in sites.items():
            for (step, unit), value in zip(rows, pull_and_train(site, "stock"), strict=True):
                results.add(step, unit, name, value)


def main():
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("folder", type=Path, help="for 45 GB of scratch files; its locks serve the next run too")
    parser.add_argument("--runs", type=int, choices=range(1, len(SMALL_PACKAGES) + 1), default=3)
    parser.add_argument("--cold-only", action="store_true", help="only the cold build, the pull and the training")
    args = parser.parse_args()
    projects = Projects(args.folder.resolve() / "projects", args.runs)

    scratch, results, sites = args.folder.resolve() / "sites", Results(), {}
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    with ExitStack() as servers:
        for name, side_class in SIDES.items():
            # dockerd may change the network that it finds, so it gets one of its own.
            sites[name] = Site(scratch / name, projects.mirror, servers, own_network=name == PEER)
            with ExitStack() as builder:
                side = side_class(sites[name], projects, builder)
                measure_cold_build(name, side, projects, results)
                if args.cold_only:
                    continue
                measure_loop(name, side, projects, args.runs, results)
                if name == OURS:
                    measure_growth(side, projects, args.runs, results)
        measure_nodes(sites, args.runs, results)
    shutil.rmtree(scratch)
    print(results.table())


if __name__ == "__main__":
    main()
