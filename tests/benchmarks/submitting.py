"""From a change to a job's first line on a cluster that is up: `rayflake submit` beside Ray's own ways."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.projects import installed_cli
from support.kubernetes.shared_cluster import ray_project
from support.process import run
from support.warm_cluster import DASHBOARD, warm_cluster

EDITS = 5
# One for each trial, since each side keeps what it has installed.
PACKAGES = ("orjson==3.10.18", "ujson==5.10.0", "regex==2024.11.6")
_INDEX_PORT = 8000
_ON_BOTH_WORKERS = """
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

ray.init()
load = ray.remote(lambda: __import__("{module}").__name__)
workers = [node["NodeID"] for node in ray.nodes() if node["Resources"].get("CPU")]
print("first line", ray.get([load.options(scheduling_strategy=On(each, False)).remote() for each in workers]))
"""


def _seconds_to_first_line(command, **options):
    # The last job's workers are still ending.
    time.sleep(3)
    begun, seconds, output = time.monotonic(), None, []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as process:
        for line in process.stdout:
            output.append(line)
            seconds = seconds or (line.startswith("first line") and time.monotonic() - begun)
    assert seconds and not process.returncode, "".join(output)
    return seconds


class Submitters:
    def __init__(self, cluster, cli):
        self._cluster, self._cli = cluster, cli

    def ours(self):
        command = [*self._cluster.network, self._cli, "submit", f"--address={DASHBOARD}", "--", "python", "job.py"]
        return _seconds_to_first_line(
            command, cwd=self._cluster.project, env=os.environ | self._cluster.variables | {"PYTHONPATH": ""}
        )

    def rays(self, runtime_env):
        """The head's own `ray`, entered with no engine in between."""
        pid = self._cluster.head.pid
        variables = dict(each.split("=", 1) for each in Path(f"/proc/{pid}/environ").read_text().split("\0") if each)
        submit = ["ray", "job", "submit", f"--address={DASHBOARD}", "--working-dir=/project"]
        submit += ["--runtime-env-json", json.dumps(runtime_env | {"excludes": [".rayflake"]})]
        command = ["nsenter", f"--target={pid}", "--mount", "--net", "--pid", *submit, "--", "python", "job.py"]
        return _seconds_to_first_line(command, env=variables)


def _edits(cluster, submitters):
    # The first of each side warms it up.
    for trial in range(EDITS + 1):
        (cluster.project / "job.py").write_text(f"print('first line', {trial})")
        pair = {"rayflake": submitters.ours(), "--working-dir": submitters.rays({})}
        yield from (("After an edit", side, seconds) for side, seconds in pair.items() if trial)


def _additions(cluster, submitters):
    links = ["--no-index", f"--find-links=http://127.0.0.1:{_INDEX_PORT}"]
    file = cluster.project / "pyproject.toml"
    original = file.read_text()
    for package in PACKAGES:
        (cluster.project / "job.py").write_text(_ON_BOTH_WORKERS.format(module=package.partition("=")[0]))
        file.write_text(original.replace("dependencies = [", f'dependencies = ["{package}", '))
        cluster.lock()
        step = "After adding a compiled package"
        yield step, "rayflake", submitters.ours()
        yield step, "uv", submitters.rays({"uv": {"packages": [package], "uv_pip_install_options": links}})
        yield step, "pip", submitters.rays({"pip": {"packages": [package], "pip_install_options": links}})


def main():
    parser = argparse.ArgumentParser(prog="benchmarks.submitting", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, for scratch files")
    folder = parser.parse_args().folder.resolve()
    folder.mkdir()
    wheels = "--only-binary=:all:", "--python-version=3.13", f"--dest={folder}/wheels"
    cli = installed_cli(folder / "venv")
    run(sys.executable, "-m", "pip", "download", *wheels, *PACKAGES)
    project, figures = ray_project(folder / "project", "[tool.uv]"), defaultdict(list)
    with warm_cluster(folder, project, 2, [f"--volume={project}:/project:ro"]) as cluster:
        serve = sys.executable, "-m", "http.server", "--bind=127.0.0.1", f"--directory={folder}/wheels"
        index = subprocess.Popen([*cluster.network, *serve, str(_INDEX_PORT)], stderr=subprocess.DEVNULL)
        try:
            submitters = Submitters(cluster, cli)
            for step, side, seconds in (*_edits(cluster, submitters), *_additions(cluster, submitters)):
                figures[step, side].append(seconds)
        finally:
            index.kill()
    for (step, side), values in figures.items():
        median, ours = statistics.median(values), statistics.median(figures[step, "rayflake"])
        print(
            f"{step}, {side}: {median:.2f} s ({min(values):.2f} to {max(values):.2f}), {median / ours:.2f} times ours"
        )


if __name__ == "__main__":
    main()
