"""A project that is an installed package, on a locked-down cluster that is up and forgets an upload in seconds."""

import json
import os
import re
import signal
import threading
import time

import pytest

from support import offline
from support.kubernetes.shared_cluster import ray_project
from support.podman import run_in
from support.process import run
from support.projects import assert_refused, commit_all, git, write_files
from support.warm_cluster import REPOSITORY, warm_cluster

pytestmark = pytest.mark.slow

KEPT_S = 20
SETTINGS = """
[project.optional-dependencies]
fast = ["ujson==5.10.0"]

[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
"""
# Only an import hook can give a folder another name.
SETUP = "import setuptools\nsetuptools.setup(packages=['model'], package_dir={{'model': '{}'}}, scripts={})\n"
JOB = """
import os, pathlib, subprocess, ray

def look():
    import model, ujson
    said = [subprocess.check_output([each], text=True).strip() for each in ("/usr/bin/launch", "added")]
    place = str(pathlib.Path(model.__file__).relative_to(pathlib.Path.cwd()))
    return [model.WORD, place, *said, os.path.exists("/usr/bin/dropped"), open("data/kept").read()]

print("saw", look(), ray.get(ray.remote(num_cpus=1)(look).remote()))
"""


def script(word):
    return f"#!/bin/sh\necho {word}\n"


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("volume"), {"kept": "on the volume"})
    folder.chmod(0o755)
    return f"--volume={folder}:/workspace/data:ro"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, volume):
    files = {"setup.py": SETUP.format("first", ["launch", "dropped"]), "first/__init__.py": "WORD = 'old'"}
    files |= {"launch": script("old"), "dropped": script("old")}
    project = ray_project(tmp_path_factory.mktemp("project"), SETTINGS + "[tool.uv]\n", files)
    options = "--read-only", volume, f"--env=RAY_RUNTIME_ENV_TEMPORARY_REFERENCE_EXPIRATION_S={KEPT_S}"
    with warm_cluster(tmp_path_factory.mktemp("cluster"), commit_all(project), 1, node_options=options) as cluster:
        yield cluster


def test_a_new_layout_new_scripts_and_a_new_extra_are_as_in_the_jobs_image(cluster, volume):
    git(cluster.project, "rm", "-r", "first", "dropped")
    files = {"setup.py": SETUP.format("second", ["launch", "added"]), "second/__init__.py": "WORD = 'new'"}
    write_files(cluster.project, files | {"launch": script("new"), "added": script("added"), "job.py": JOB})
    with (cluster.project / "pyproject.toml").open("a") as file:
        file.write('\n[tool.rayflake]\nextras = ["fast"]\n')
    cluster.lock()
    commit_all(cluster.project)

    command = "uv", "run", "--isolated", "--extra=fast", "python", "job.py"
    result = cluster.submit("--json", "--", *command)
    seen = ["new", "second/__init__.py", "new", "added", False, "on the volume"]
    assert re.findall(r"(?m)^saw .*", result.stderr) == [f"saw {seen} {seen}"]
    with cluster.pulled(json.loads(result.stdout)["image"]) as image:
        assert f"saw {seen} {seen}" in run_in(image, *command, options=["--shm-size=1g", volume]).stdout
    # Ray has forgotten the uploads by then, so the code and the wheel are cut from the registry's image.
    time.sleep(KEPT_S + 10)
    again = cluster.rayflake("rerun", json.loads(result.stdout)["name"], cwd="/")
    assert (f"saw {seen} {seen}" in again.stdout, "Sent the code, ujson" in again.stderr) == (True, True)
    assert_refused(cluster.submit("--", "python", "nosuch.py", check=False), "runs nosuch.py")


def test_a_push_may_take_longer_than_ray_keeps_an_upload(cluster):
    write_files(cluster.project, {"late.py": "print('ran')"})
    cluster.rayflake("build")
    registry = int(re.search(r"/proc/(\d+)/", cluster.network[1])[1])
    os.kill(registry, signal.SIGSTOP)
    (waking := threading.Timer(2.5 * KEPT_S, os.kill, (registry, signal.SIGCONT))).start()
    try:
        assert cluster.submit("--", "python", "late.py").stdout == "ran\n"
    finally:
        waking.join()


def test_the_layers_that_it_signs_are_reused_under_that_key(cluster, tmp_path):
    password = {"COSIGN_PASSWORD": "for the test"}
    run("cosign", "generate-key-pair", cwd=tmp_path, env=os.environ | password)
    signed = f"{offline.REGISTRY}/signed"
    cluster.submit(f"--to=docker://{signed}", f"--sign-layers={tmp_path}/cosign.key", "--", "true", variables=password)
    reuse = f"--to=docker://{REPOSITORY}-other", f"--reuse={signed}"
    assert_refused(cluster.submit(*reuse, "--", "true", check=False), "--reuse-key")
    run("rm", "-r", cluster.project / ".rayflake")
    again = cluster.submit(*reuse, f"--reuse-key={tmp_path}/cosign.pub", "--", "true")
    assert "A registry has every layer below the code." in again.stderr
