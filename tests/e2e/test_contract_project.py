"""The contract in a project's own image: no torch and no CUDA, NVIDIA's real cuda-compat, and awkward variables."""

import json

import pytest

from support.nix import build_project
from support.podman import load, podman, run_in
from support.projects import rayflake, small_project

# It solves the native packages and indexes their libraries anew.
pytestmark = pytest.mark.slow

AWKWARD = """it's "$HOME" `id` \\ # é"""


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    written = json.dumps(AWKWARD.replace("$", "$$"))
    settings = f"native-packages = ['cuda-compat']\nenvironment.AWKWARD = {written}"
    project = small_project(tmp_path_factory.mktemp("compat") / "project", settings)
    rayflake("lock", project)
    rayflake("fetch", project)
    reference = load(build_project(project), "localhost/rayflake-test:compat")
    yield reference
    podman("rmi", reference)


def checks_of(image, *arguments, options=()):
    result = run_in(image, "rayflake", "doctor", "--json", *arguments, options=options, check=False)
    return {check["name"]: check for check in json.loads(result.stdout)["nodes"][0]["checks"]}


def test_the_doctor_finds_no_fault_and_cuda_compat_stays_off_the_loaders_path(image):
    checks = checks_of(image)
    assert "fail" not in {check["status"] for check in checks.values()}
    assert checks["driver"]["summary"] == "no NVIDIA driver, and no CUDA in the image"


def test_the_doctor_knows_cuda_compat_when_it_is_loaded_from_where_nvidias_toolkit_looks(image):
    checks = checks_of(image, "--require=gpu", options=("--env=LD_LIBRARY_PATH=/usr/local/cuda/compat",))
    assert checks["driver"]["summary"].startswith("driver with cuda-compat runs CUDA 13.")
    assert checks["gpu"]["cause"] == "The driver sees no device in this container."


def test_a_variable_stays_text_in_a_login_shell_and_over_ssh(image):
    script = """
        env -i /bin/bash -lc 'printenv AWKWARD'
        ssh-keygen -q -t ed25519 -N '' -f key; mkdir ~/.ssh; cp key.pub ~/.ssh/authorized_keys
        /usr/sbin/sshd -p 2222 -h $PWD/key
        ssh -i key -p 2222 -o StrictHostKeyChecking=no -o ConnectionAttempts=30 localhost printenv AWKWARD
    """
    assert run_in(image, "bash", "-ec", script).stdout.splitlines() == [AWKWARD, AWKWARD]
