"""What kubectl, or a wrapper around it, may print. A script stands in for it, with the real one's words."""

import json
import os
import shlex
import time

import pytest

from rayflake.cli import main
from rayflake.jobs.console import Log
from rayflake.jobs.job import Gone
from rayflake.jobs.kuberay.job import RayJob
from rayflake.jobs.kuberay.kubectl import kubectl_for
from rayflake.jobs.kuberay.pod_log import StampedLines
from rayflake.jobs.kuberay.preflight import check_namespace
from rayflake_core.errors import UserError
from support.manifests import manifest_object
from support.snapshots import SECRETS_STORE, rayjob

BANNERS = ["*** PRODUCTION {eu-1} ***\n", '{"level": "info", "msg": "audited"}\n', "\x1b[31mprod\x1b[0m "]
PLUGIN_FAILED = "Unable to connect to the server: getting credentials: exec: executable aws failed with exit code 255"
EXPIRED = [
    "error: You must be logged in to the server (Unauthorized)",
    f"Error when retrieving token from sso: Token has expired and refresh failed\n{PLUGIN_FAILED}",
    "E0101 00:00:00.0 1 memcache.go:265] the server has asked for the client to provide credentials\n"
    'error: the server doesn\'t have a resource type "rayjob"',
]


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def install(first="", last=""):
        job = rayjob(jobStatus="SUCCEEDED", jobDeploymentStatus="Complete")
        answers = {"config*": {"current-context": "a"}, "*json rayjob*": job, "*json*": {"items": []}}
        cases = (f"{key.replace(' ', '?')}) echo '{json.dumps(each, indent=4)}';;" for key, each in answers.items())
        (tmp_path / "kubectl").write_text(f'#!/bin/sh\n{first}\ncase "$*" in {" ".join(cases)} esac\n{last}\n')
        (tmp_path / "kubectl").chmod(0o755)

    return install


@pytest.mark.parametrize("banner", BANNERS)
def test_a_wrappers_banner_is_passed_over(install, banner, capsys):
    install(*[f"printf %s {shlex.quote(banner)}"] * 2)
    assert main(["status", "tune"]) == 0
    assert capsys.readouterr().out == "The job tune succeeded.\n"
    check_namespace(kubectl_for(None, None), manifest_object("rayjob"))


def test_a_banner_that_starts_with_a_date_is_no_line_of_the_log():
    lines = b"2026-01-01 maintenance tonight\n", b"2026-01-01T00:00:00Z loss 1\n"
    assert list(map(StampedLines().take, lines)) == [None, b"loss 1\n"]


@pytest.mark.parametrize("output", ["", "Type yes to go on", "[]", '{"ok": true}', '{\n "a": {"contexts": []},\n'])
def test_a_wrapper_that_gives_no_answer_is_named(install, output, tmp_path, capsys):
    install(f"printf %s {shlex.quote(output)}; exit")
    assert main(["status", "tune"]) == 1
    assert f"{tmp_path}/kubectl was asked for JSON" in capsys.readouterr().err


def follow_while_it_says(words, install, monkeypatch, seconds):
    clock = [1.0]

    def pause(_):
        clock[0] += 20
        if clock[0] > seconds:
            install()

    install(f"echo {shlex.quote(words)} >&2; exit 1")
    job = RayJob(kubectl_for("a", "b"), "tune")
    # Of these two modules alone: subprocess waits by the real clock.
    stand_in = type(
        "Time", (), {"sleep": staticmethod(pause), "monotonic": staticmethod(lambda: clock[0]), "time": time.time}
    )
    monkeypatch.setattr("rayflake.jobs.kuberay.job.time", stand_in)
    monkeypatch.setattr("rayflake.jobs.kuberay.kubectl.time", stand_in, raising=False)
    return job.follow(Log(), may_end_it=True)


@pytest.mark.parametrize("words", EXPIRED)
def test_an_expired_login_ends_the_following_and_a_single_refusal_does_not(words, install, monkeypatch):
    with pytest.raises(UserError, match=r"(?s)Log in again.*goes on.*`rayflake logs -f tune`"):
        follow_while_it_says(words, install, monkeypatch, 200)
    assert follow_while_it_says(words, install, monkeypatch, 10).state == "succeeded"


def test_a_login_plugin_without_a_network_is_waited_for(install, monkeypatch):
    words = f"Could not connect to the endpoint URL\n{PLUGIN_FAILED}"
    assert follow_while_it_says(words, install, monkeypatch, 200).state == "succeeded"


def test_a_proxys_404_is_no_deleted_job_until_it_lasts(install, monkeypatch):
    proxys = "Error from server (NotFound): the server could not find the requested resource"
    assert follow_while_it_says(proxys, install, monkeypatch, 30).state == "succeeded"
    for words, seconds in ((proxys, 900), ('Error from server (NotFound): rayjobs.ray.io "tune" not found', 30)):
        with pytest.raises(Gone):
            follow_while_it_says(words, install, monkeypatch, seconds)


def test_a_secret_that_a_mount_will_make_need_not_exist_yet(install):
    install("""case "$*" in *"get secret"*) echo 'Error from server (NotFound): secrets "hf"' >&2; exit 1;; esac""")
    job = manifest_object("rayjob", "--env-from-secret=hf")
    with pytest.raises(UserError, match="no Secret `hf`"):
        check_namespace(kubectl_for("a", "b"), job)
    job["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["template"]["spec"]["volumes"].append(SECRETS_STORE)
    check_namespace(kubectl_for("a", "b"), job)
