"""How long a warm `rayflake run` takes, beside a bare `podman run` of the same image."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.results import OURS, Results
from rayflake.run.engine import Podman
from rayflake.run.loaded_images import repository_of
from support.podman import podman, run_in
from support.process import run
from support.projects import small_project

PAIRS = 7
_STEP = "Run `true` in a loaded image"
# rayflake asks once more for the container's removal, after it has ended. That must not fall on the next command.
_SECONDS_TO_SETTLE = 1


def _seconds(action):
    time.sleep(_SECONDS_TO_SETTLE)
    begun = time.monotonic()
    action()
    return time.monotonic() - begun


def measure_running(project, rayflake, results):
    def loaded():
        return set(Podman().images_in(repository_of(project.resolve())))

    with tempfile.NamedTemporaryFile("w") as settings:
        # The runtime that the bare command has.
        print('[engine]\nruntime = "runc"', file=settings, flush=True)
        command = [*rayflake, "run", "--engine=podman", f"--project={project}", "--no-network", "--", "true"]
        variables, before = os.environ | {"CONTAINERS_CONF": settings.name}, loaded()
        try:
            run(*command, env=variables, timeout=3600)
            (image,) = loaded()
            for _ in range(PAIRS):
                ours, bare = _seconds(lambda: run(*command, env=variables)), _seconds(lambda: run_in(image, "true"))
                for unit, value in {"s": ours, "s for a bare `podman run`": bare, "times that": ours / bare}.items():
                    results.add(_STEP, unit, OURS, value)
        finally:
            for image in loaded() - before:
                podman("rmi", image)


def main():
    parser = argparse.ArgumentParser(prog="benchmarks.running", description=__doc__)
    parser.add_argument("project", type=Path, nargs="?", help="default: a small one, without torch")
    project = parser.parse_args().project
    with tempfile.TemporaryDirectory() as scratch:
        results = Results(Path(scratch, "figures.json"))
        measure_running(project or small_project(Path(scratch, "small")), [sys.executable, "-m", "rayflake"], results)
    print(results.table())


if __name__ == "__main__":
    main()
