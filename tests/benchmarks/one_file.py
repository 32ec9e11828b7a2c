"""From a built image to a SIF: `rayflake build --to sif:` beside `apptainer build`, with the same compression."""

import argparse
import os
import resource
import shutil
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

from benchmarks.meter import peak_disk, seconds
from rayflake.image.one_file.squashfs import COMPRESSION
from support.apptainer import pinned_apptainer
from support.process import run
from support.projects import rayflake


def _cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _ours(project, file, environment):
    rayflake("build", project, f"--to=sif:{file}", env=environment, timeout=None)


def _apptainers(project, file, environment):
    options = "--disable-cache", f"--mksquashfs-args={' '.join(COMPRESSION)}"
    run("apptainer", "build", *options, file, f"oci:{project}/.rayflake/eks/oci", env=environment, timeout=None)


def _measure(side, project, scratch, record):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    environment = os.environ | {"TMPDIR": str(folder), "PATH": f"{pinned_apptainer().parent}:{os.environ['PATH']}"}
    before = _cpu_seconds()
    with peak_disk(record, SimpleNamespace(folder=folder, bytes_stored=int)), seconds(record):
        side(project, folder / "image.sif", environment)
    record("s of CPU", _cpu_seconds() - before)
    record("GB in the file", (folder / "image.sif").stat().st_size / 1e9)
    shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(prog="benchmarks.one_file", description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("scratch", type=Path, help="a folder on a file system that nothing else writes to meanwhile")
    parser.add_argument("--runs", type=int, default=1)
    args = parser.parse_args()
    rayflake("build", args.project, timeout=None)
    sides = {"rayflake": _ours, "Apptainer": _apptainers}
    figures = defaultdict(lambda: defaultdict(list))
    for name in [*sides] * args.runs:
        _measure(
            sides[name], args.project, args.scratch, lambda unit, value, name=name: figures[unit][name].append(value)
        )
    print("| Unit | rayflake | Apptainer |\n|---|---|---|")
    for unit, row in figures.items():
        print(f"| {unit} | {' | '.join(f'{statistics.median(row[name]):.2f}' for name in sides)} |")


if __name__ == "__main__":
    main()
