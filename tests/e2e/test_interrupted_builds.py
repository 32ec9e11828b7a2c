"""An edit in mid-build, a second build or a kill never gives a wrong image, or a project that needs cleaning."""

import fcntl
import os
import random
import secrets
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayflake.image.build import building
from rayflake.image.making import Making
from rayflake.model.project import load_project
from rayflake.registry.image import open_image
from support.caches import cache_without
from support.nix import behind, build_project, copy_of
from support.process import run
from support.projects import built, manifest_digest, rayflake, small_project, wheel_project


def versions(oci):
    return {each["name"]: each["version"] for each in open_image(str(oci), oci).inventory["packages"]}


@pytest.mark.parametrize("method", ["__init__", "parts", "_make"])
def test_files_that_are_swapped_in_mid_build_and_back_leave_no_trace(method, tmp_path, monkeypatch):
    project = small_project(tmp_path / "project", 'patches.six = ["six.patch"]')
    patch = "--- /dev/null\n+++ b/patched.py\n@@ -0,0 +1 @@\n+{}\n"
    (project / "six.patch").write_text(patch.format(f"'{secrets.token_hex()}'"))
    sound = {name: (project / name).read_text() for name in ("poetry.lock", "six.patch", "hello.py")}
    swapped = {"poetry.lock": sound["poetry.lock"].replace('"1.17.0"', '"1.16.0"'), "six.patch": patch.format("0")}
    real = getattr(Making, method)

    def swap_then_call(*arguments):
        for name in sound:
            (project / name).write_text(swapped.get(name, "# swapped"))
        return real(*arguments)

    monkeypatch.setattr(Making, method, swap_then_call)
    with building(load_project(project), "eks") as build:
        during = build.image().oci
    for name, text in sound.items():
        (project / name).write_text(text)
    assert versions(during)["six"] == "1.17.0"
    assert manifest_digest(during) == manifest_digest(built(project)) == manifest_digest(build_project(project))


def test_a_build_that_is_held_up_copies_its_own_image(tmp_path):
    project = small_project(tmp_path / "project")
    with building(load_project(project), "eks") as build:
        first = build.image()
        (project / "hello.py").write_text("print('the second')")
        second = built(project)
        assert manifest_digest(first.oci) != manifest_digest(second)
        (project / "hello.py").write_text((small_project(tmp_path / "fresh") / "hello.py").read_text())
        assert manifest_digest(first.oci) == manifest_digest(built(project))


def test_builds_at_once_give_one_image(tmp_path):
    project = wheel_project(tmp_path / "project", "1")
    with ThreadPoolExecutor() as pool:
        printed = set(pool.map(lambda _: rayflake("build", project, timeout=1800).stdout, range(3)))
    assert printed == {f"wheeled@{manifest_digest(build_project(project))}\n"}


def with_a_new_source_build(folder):
    """With the store path of the wheel that Nix must build for it."""
    project = small_project(folder, f'source.docopt.environment.NEW = "{secrets.token_hex()}"')
    (derivation,) = (path for path in behind(project) if path.endswith("docopt-0.6.2-wheel.drv"))
    return project, run("nix-store", "--query", "--outputs", derivation).stdout.strip()


def test_a_build_says_that_it_waits_for_another(tmp_path):
    project, path = with_a_new_source_build(tmp_path / "project")
    command = [sys.executable, "-m", "rayflake", "build", project]
    with open(f"{path}.lock", "w") as lock, subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build:  # noqa: PTH123
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert any("Another Nix command is at work" in line for line in build.stderr)
        fcntl.flock(lock, fcntl.LOCK_UN)
        build.stderr.read()
    assert build.returncode == 0


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """One project for every kill, so that what they leave adds up, and the seconds that a build of it takes."""
    project = wheel_project(tmp_path_factory.mktemp("killed") / "project", "0")
    built(project)
    wheel_project(project, "0.1")
    begun = time.monotonic()
    built(project)
    return project, time.monotonic() - begun


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed > 4)) for seed in range(1, 21)])
def test_a_build_that_is_killed(seed, killed, tmp_path):
    project, seconds = killed
    wheel_project(project, str(seed))
    arguments = ["build", project, "--to", f"oci:{project.parent}/out"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-m", "rayflake", *arguments], env=environment, start_new_session=True
    ) as build:
        time.sleep(random.Random(seed).uniform(0, seconds))
        os.killpg(build.pid, signal.SIGKILL)
    printed = rayflake(*arguments, timeout=1800).stdout
    fresh = rayflake("build", copy_of(project, tmp_path / "copy"), env=cache_without(tmp_path, "layer-(pure|load|inv)"))
    assert printed == fresh.stdout
    assert open_image(f"oci:{project.parent}/out:eks", tmp_path).digest == printed.strip().partition("@")[2]
    assert versions(project / ".rayflake/eks/oci")["changing"] == str(seed)


@pytest.mark.parametrize("number", [signal.SIGTERM, pytest.param(signal.SIGHUP, marks=pytest.mark.slow)])
def test_a_signal_to_the_cli_alone_ends_nix_too(number, tmp_path):
    project, path = with_a_new_source_build(tmp_path / "project")
    command = [sys.executable, "-m", "rayflake", "build", project]
    # Nix waits for this lock for as long as it lives.
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as build, open(f"{path}.lock", "w") as lock:  # noqa: PTH123
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert any("Another Nix command is at work" in line for line in build.stderr)
        [nix_store] = run("pgrep", "--parent", build.pid).stdout.split()
        build.send_signal(number)
        assert build.wait(60) == -number
        assert run("ps", "-o", "stat=", nix_store, check=False).stdout[:1] in ("", "Z")
        assert "Traceback" not in build.stderr.read()
