"""Measures rayflake and BuildKit in turn, and prints the table."""

import argparse
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

from benchmarks.buildkit_side import BuildKit
from benchmarks.builds import Builds
from benchmarks.growth import measure_growth
from benchmarks.node import index_with_soci, measure_nodes
from benchmarks.planning import measure_planning
from benchmarks.projects import Projects, installed_cli
from benchmarks.rayflake_side import Rayflake
from benchmarks.recipes import MOST_RUNS
from benchmarks.results import OURS, PEER, Results
from benchmarks.running import measure_running
from benchmarks.sites import Site
from support.node.runtime import built_runtime
from support.process import run
from support.projects import small_project

_SKOPEO = "from rayflake.image import downloads, host_programs as at; print(at.skopeo(downloads.Downloads(None, '')))"
SIDES = {OURS: Rayflake, PEER: BuildKit}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("folder", type=Path, help="for 45 GB of scratch files, the Go programs and the figures")
    parser.add_argument("--runs", type=int, choices=range(1, MOST_RUNS + 1), default=1, help="of each slow step")
    parser.add_argument("--only", choices=[name.lower() for name in SIDES], help="measure one side alone")
    parser.add_argument("--growth", action="store_true", help="also measure locks of 160 and 1,600 packages")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--small", action="store_true", help="try the whole flow on a project without torch")
    size.add_argument("--nodes", action="store_true", help="also start each side's image on empty nodes")
    return parser.parse_args()


def measure_side(name, site, projects, results, args):
    side = SIDES[name](site, projects)
    builds = Builds(name, side, projects, results)
    with side.empty_machine() as project:
        builds.with_empty_registry(project)
        builds.warm(project)
        builds.warm_with_many_files(project)
        builds.warm_with_tree(project)
        if name == OURS:
            if args.growth:
                measure_growth(side, projects, results)
            if args.nodes:
                builds.lazy(project)
    builds.on_empty_machines()
    if args.nodes and name == PEER:
        skopeo = run(projects.rayflake.with_name("python"), "-Ic", _SKOPEO).stdout.strip()
        index_with_soci(site, projects.tools, Path(skopeo))


def measure(folder, results, args):
    names = [name for name in SIDES if args.only in (None, name.lower())]
    projects = Projects(folder, installed_cli(folder / "venv"), args.runs, small=args.small)
    if args.nodes:
        built_runtime(projects.tools, for_benchmark=True)
    # After a failure this stays, with the servers' logs, until the next run.
    scratch = folder / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    for name in names:
        with ExitStack() as servers:
            side = SIDES[name](Site(scratch / "small", projects.mirror.folder, servers), projects)
            with side.empty_machine() as project:
                Builds(name, side, projects, results).small_from_nothing(project)
        shutil.rmtree(scratch / "small")
        with ExitStack() as servers:
            measure_side(name, Site(scratch / name, projects.mirror.folder, servers), projects, results, args)
        if not args.nodes:
            shutil.rmtree(scratch / name)
    if args.nodes:
        measure_nodes({name: scratch / name for name in names}, projects.tools, args.runs, results)
    if OURS in names:
        measure_planning(scratch / "planning", projects.rayflake, results)
        measure_running(small_project(scratch / "running"), [projects.rayflake], results)
    shutil.rmtree(scratch)


def main():
    args = parse_arguments()
    folder = args.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    results = Results(folder / ("figures-small.json" if args.small else "figures.json"))
    # As Ctrl-C does, so that the servers end too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        measure(folder, results, args)
    finally:
        print(results.table())


if __name__ == "__main__":
    main()
