"""From an edit to a job in Slurm's queue, beside writing the image's file again."""

import argparse
import resource
import statistics
import time
from collections import defaultdict
from pathlib import Path

from support.slurm.cluster import USER, slurm_cluster

SIDES = {
    # On hold, so that no job takes the CPU from the next trial.
    "An edit to `sbatch`": "rayflake submit --slurm --no-wait --sbatch=--hold -- python edited.py",
    "An edit to a new SIF": "rayflake build --to sif:$HOME/image.sif",
}


def _cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _bytes_written(cluster):
    files = (*(cluster.srv / "rayflake" / USER).rglob("*"), *cluster.home.glob("image.sif"))
    return sum(file.stat().st_size for file in files if file.is_file())


def measure(cluster, runs):
    def edit():
        cluster.shell(f"echo 'print({time.time_ns()})' > edited.py; rm -f ~/image.sif")

    # It writes the base.
    edit()
    cluster.shell(next(iter(SIDES.values())), timeout=None)
    figures = defaultdict(list)
    for name in [*SIDES] * runs:
        edit()
        size, cpu, begun = _bytes_written(cluster), _cpu_seconds(), time.monotonic()
        cluster.shell(SIDES[name], timeout=None)
        figures[name].append((time.monotonic() - begun, _cpu_seconds() - cpu, (_bytes_written(cluster) - size) / 1e3))
    print("| Step | s | s of CPU | kB written |\n|---|---|---|---|")
    for name, rows in figures.items():
        print(f"| {name} | {' | '.join(f'{statistics.median(each):,.1f}' for each in zip(*rows, strict=True))} |")


def main():
    parser = argparse.ArgumentParser(prog="benchmarks.slurm", description=__doc__)
    parser.add_argument("project", type=Path, help="one with Ray")
    parser.add_argument("scratch", type=Path, help="a new folder")
    parser.add_argument("--runs", type=int, default=1)
    args = parser.parse_args()
    with slurm_cluster(args.scratch.resolve()) as cluster:
        project = cluster.add_project(args.project.resolve())
        if "[tool.rayflake.slurm]" not in (text := (project / "pyproject.toml").read_text()):
            (project / "pyproject.toml").write_text(f'{text}\n[tool.rayflake.slurm]\nfolder = "/srv/rayflake"\n')
        measure(cluster, args.runs)


if __name__ == "__main__":
    main()
