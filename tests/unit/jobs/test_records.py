"""Coming back to a job: its record, `list` and `rerun`. A stand-in for kubectl keeps the RayJobs."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from rayflake.cli import main
from rayflake.deploy.last_push import record_push
from rayflake.jobs.default_place import PlaceFlags, place_for
from rayflake.jobs.following import follow
from rayflake.jobs.manifests.choices import choose, project_to_deploy
from rayflake.jobs.named_images import named_image
from rayflake.jobs.record import Place
from rayflake.jobs.records import log_file, record_of
from rayflake.jobs.report import Report
from rayflake.jobs.wanted_image import ImageFlags, wanted_image
from rayflake_core.errors import UserError
from support.projects import write_files

TESTS = Path(__file__).parents[2]
IMAGE = f"registry.example.com/trainer@sha256:{'ab' * 32}"
PROJECT = '[project]\nname = "trainer"\nversion = "1"\n[tool.rayflake.manifest]\n'
SETTINGS = """
workers = 3
env = { A = "table", B = "table" }
labels = { team = "vision" }
toleration = ["a"]
patch = ["patch.yaml"]
runtime-env = "env.yaml"
[tool.rayflake.manifest.worker-groups.cpu]
cpus = 8
[tool.rayflake.variant.admin]
user = "root"
"""
FILES = {"patch.yaml": "kind: RayJob\nspec: {ttlSecondsAfterFinished: 7}", "env.yaml": "env_vars: {C: $file}"}


class Desk:
    def __init__(self, folder, capsys, monkeypatch):
        self.folder, self.project, self._capsys, self._monkeypatch = folder, folder / "project", capsys, monkeypatch

    def __call__(self, *words, status=0):
        found = main(words)
        said = self._capsys.readouterr()
        assert found == status, said.err
        return said.out + said.err * bool(status)

    def set(self, settings):
        write_files(self.project, {"pyproject.toml": PROJECT + settings})

    def submit(self, *flags, command="python train.py"):
        return self("submit", "--no-wait", "--storage=none", f"--image={IMAGE}", *flags, "--", *command.split()).strip()

    def jobs(self, *flags):
        return {job["name"]: job for job in json.loads(self("list", "--json", *flags))["jobs"]}

    def rayjob(self, name):
        return self.folder / f"rayjob.{name}.json"

    def end(self, name):
        status = {"jobStatus": "SUCCEEDED", "jobDeploymentStatus": "Complete", "endTime": "2040-01-01T00:00:00Z"}
        self.rayjob(name).write_text(json.dumps(json.loads(self.rayjob(name).read_text()) | {"status": status}))

    def become_a_colleague(self):
        self._monkeypatch.setenv("XDG_STATE_HOME", str(self.folder / "colleague"))


@pytest.fixture
def desk(tmp_path, monkeypatch, capsys):
    script = (TESTS / "support/stand_ins/namespace_kubectl.py").read_text()
    (tmp_path / "kubectl").write_text(f"#!{sys.executable} -IS\n{script}")
    (tmp_path / "kubectl").chmod(0o755)
    for name in ("PATH", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    (desk := Desk(tmp_path, capsys, monkeypatch)).set("")
    monkeypatch.chdir(desk.project)
    return desk


def test_a_job_is_on_record_from_the_start_and_its_outcome_outlasts_the_cluster(desk):
    first, second = desk.submit("--workers=1"), desk.submit(command="python other.py")
    jobs = desk.jobs()
    assert list(jobs) == [second, first]
    wanted = {"state": "waiting", "command": "python train.py", "image": IMAGE, "ended": None}
    assert (jobs[first].items() >= wanted.items(), jobs[first]["settings"]["workers"]) == (True, 1)
    assert desk("status").startswith(f"The job {second} is waiting.")
    desk.end(first)
    desk.jobs()
    for name in (first, second):
        desk.rayjob(name).unlink()
    assert [(job["state"], job["ended"]) for job in desk.jobs().values()] == [
        ("unknown", None),
        ("succeeded", "2040-01-01T00:00:00Z"),
    ]
    assert desk("status", first).startswith(f"The job {first} succeeded.")
    assert desk("list").splitlines()[2].split()[-3:] == ["sha256:abababababab", "python", "train.py"]


def test_a_colleague_lists_the_projects_jobs_and_not_anothers(desk):
    ours = desk.submit()
    write_files(desk.folder / "other", {"requirements.txt": ""})
    theirs = desk.submit(f"--project={desk.folder}/other", "--name=trainer-other")
    assert (list(desk.jobs()), ours in desk("status")) == ([ours], True)
    desk.become_a_colleague()
    assert (list(desk.jobs()), list(desk.jobs("--all"))) == ([ours], [theirs, ours])
    assert "has submitted no job" in desk("logs", status=1)


@pytest.mark.parametrize("by_a_colleague", [False, True])
def test_a_rerun_is_the_same_job_whatever_the_folder_holds(desk, by_a_colleague):
    def spec_of(name):
        spec = json.loads(desk.rayjob(name).read_text())["spec"]
        return json.loads(re.sub(rf"{name}(-\d{{8}}-\d{{6}})?", "NAME", json.dumps(spec)))

    desk.set(SETTINGS)
    write_files(desk.project, FILES)
    flags = "--variant=admin", "--env=B=a=b,c", "--labels=x=y,z=w", "--toleration=b", "--deadline=1h", "--spot"
    first = desk.submit(*flags)
    for name in FILES:
        (desk.project / name).unlink()
    if by_a_colleague:
        desk.set("workers = 9")
        desk.become_a_colleague()
    else:
        desk.set("not TOML")
    again = desk("rerun", first, "--no-wait").strip()
    assert (again != first, spec_of(again)) == (True, spec_of(first))
    assert spec_of(again)["ttlSecondsAfterFinished"] == 7
    longer = desk("rerun", again, "--no-wait", "--deadline=2h", "--name=longer").strip()
    assert spec_of(longer) == spec_of(first) | {"activeDeadlineSeconds": 7200}


def test_a_name_is_refused_while_it_is_in_use_and_its_earlier_record_stays(desk):
    desk.submit("--name=nightly", command="python first.py")
    assert "has a RayJob `nightly` already" in desk("submit", f"--image={IMAGE}", "--name=nightly", "true", status=1)
    desk.end("nightly")
    desk("status", "nightly")
    desk.rayjob("nightly").unlink()
    desk.submit("--name=nightly", command="python second.py")
    assert {name: (job["state"], job["command"]) for name, job in desk.jobs().items()} == {
        "nightly": ("waiting", "python second.py"),
        "nightly.1": ("succeeded", "python first.py"),
    }
    assert desk("status", "nightly.1").startswith("The job nightly.1 succeeded.")
    again = desk("rerun", "nightly.1", "--no-wait").strip()
    assert (again[:-5], desk.jobs()[again]["command"]) == ("nightly-", "python first.py")


@pytest.mark.parametrize("command", ["status", "logs -f", "stop"])
def test_a_colleagues_later_job_of_that_name_is_not_taken_for_ours(desk, monkeypatch, command):
    desk.submit("--name=nightly")
    desk.rayjob("nightly").unlink()
    desk.become_a_colleague()
    desk.end(desk.submit("--name=nightly"))
    monkeypatch.setenv("XDG_STATE_HOME", str(desk.folder))
    assert "This machine's job is nightly.1" in desk(*command.split(), "nightly", status=1)
    assert {name: job["state"] for name, job in desk.jobs().items()} == {"nightly": "succeeded", "nightly.1": "stopped"}
    assert desk("status", "nightly").startswith("The job nightly succeeded.")


def test_an_earlier_record_of_a_name_does_not_stop_the_job_that_has_it_now(desk):
    for namespace in ("a", "b"):
        desk.rayjob(desk.submit("--name=nightly", f"--namespace={namespace}")).unlink()
    desk.submit("--name=nightly", "--namespace=a")
    assert "has taken the name nightly" in desk("stop", "nightly.1", status=1)
    assert desk("status", "nightly.1").startswith("The job nightly.1 was stopped.")


def test_a_stored_record_with_settings_can_be_run_again(desk):
    shutil.copytree(TESTS / "fixtures/jobs/with-settings", desk.folder / "rayflake/jobs")
    spec = json.loads(desk.rayjob(desk("rerun", "tune", "--no-wait").strip()).read_text())["spec"]
    groups = {each["groupName"]: each["replicas"] for each in spec["rayClusterSpec"]["workerGroupSpecs"]}
    assert (spec["ttlSecondsAfterFinished"], groups) == (7, {"workers": 3, "cpu": 2})
    assert (spec["activeDeadlineSeconds"], "env_vars" in spec["runtimeEnvYAML"]) == (3600, True)


def test_the_first_releases_records_open_whole(desk):
    kept = desk.folder / "rayflake/jobs"
    shutil.copytree(TESTS / "fixtures/jobs/first-release", kept, copy_function=shutil.copyfile)
    # No test may ask whatever listens at this record's address.
    unfinished = kept / "trainer-b2m9q/job.json"
    unfinished.write_text(unfinished.read_text().replace('"http://127.0.0.1:8265"', "null"))
    report = json.loads((kept / "trainer-x7k2p/job.json").read_text())["report"]
    assert json.loads(desk("status", "trainer-x7k2p", "--json")).items() >= report.items()
    assert desk("logs", "-f", "trainer-x7k2p", status=3).startswith((kept / "trainer-x7k2p/log").read_text())
    assert {name: (job["state"], job["image"]) for name, job in desk.jobs().items()} == {
        "trainer-x7k2p": ("failed", IMAGE),
        "trainer-b2m9q": ("unknown", None),
    }
    assert f"`rayflake submit --image {IMAGE} -- " in desk("rerun", "trainer-x7k2p", status=1)


def test_a_mistyped_name_gets_the_nearest_with_or_without_kubernetes(desk):
    name = desk.submit()
    assert f"Did you mean `{name}`?" in desk("status", name[:-1], status=1)
    (desk.folder / "kubectl").unlink()
    assert desk("stop", name[:-1], status=1).startswith(f"rayflake: this machine submitted no job {name[:-1]}. Did")
    assert "set `address`" in desk("submit", "true", status=1)


def test_a_jobs_digest_names_its_image(desk):
    desk.submit()
    assert (named_image("sha256:abababababab"), named_image(IMAGE), named_image("eks")) == (IMAGE, IMAGE, None)
    with pytest.raises(UserError, match="none of the images"):
        named_image("sha256:cdcd")


@pytest.mark.parametrize(
    ("settings", "variable", "flags", "place"),
    [
        ('cluster = "dev"\nnamespace = "a"', "", PlaceFlags(), Place(None, "a", "dev")),
        ('cluster = "dev"', "auto", PlaceFlags("b"), Place(None, "b", "dev")),
        ('cluster = "dev"', "ray://head:10001", PlaceFlags(cluster=""), Place()),
        ('address = "head:8265"', "head:6379", PlaceFlags(), Place(address="http://head:8265")),
        ('address = "head:8265"', "", PlaceFlags(cluster="dev"), Place(cluster="dev")),
        ('cluster = "dev"', "HTTPS://other/", PlaceFlags(), Place(address="HTTPS://other")),
        ("", "http://other", PlaceFlags(cluster=""), Place()),
    ],
)
def test_the_flags_come_before_ray_address_and_that_before_the_settings(
    desk, monkeypatch, settings, variable, flags, place
):
    desk.set(settings)
    monkeypatch.setenv("RAY_ADDRESS", variable)
    assert place_for(flags, project_to_deploy(desk.project, None)) == place


def test_a_cluster_that_is_not_up_gets_the_command_that_starts_it(desk):
    desk.set('cluster = "dev"')
    assert "`rayflake cluster up dev` starts it" in desk("submit", "true", status=1)
    assert "has no cluster `dev`" in desk("cluster", "down", "dev", status=1)


def test_a_variant_goes_to_the_projects_registry(desk):
    desk.set("[tool.rayflake.variant.debug]")
    (desk.project / ".rayflake").mkdir()
    record_push(project_to_deploy(desk.project, None), "eks", IMAGE)
    variant = project_to_deploy(desk.project, "debug")
    wanted = wanted_image(variant, choose("rayjob", {}, variant), ImageFlags(), "eks")
    assert str(wanted.repository) == "registry.example.com/trainer"


def test_a_cluster_that_gives_no_answer_is_not_taken_for_one_with_no_jobs(desk):
    script = """case "$*" in config*) echo '{"contexts": []}';; *) echo "(Unauthorized)" >&2; exit 1;; esac"""
    (desk.folder / "kubectl").write_text(f"#!/bin/sh\n{script}")
    assert "Log in again" in desk("list", status=1)


def test_no_two_jobs_resume_in_one_folder_at_once(desk):
    desk.end(first := desk.submit("--storage=s3://models/trainer"))
    second = desk("rerun", first, "--resume", "--no-wait").strip()
    assert f"`rayflake stop {second}` ends it" in desk("rerun", first, "--resume", "--no-wait", status=1)
    desk.end(second)
    desk("rerun", first, "--resume", "--no-wait")


def test_a_job_keeps_its_log_when_its_name_is_used_elsewhere_while_it_is_followed(desk):
    class Ending:
        def job(self, name):
            return self

        def follow(self, log, *, may_end_it):
            log.write(b"first\n")
            desk.submit("--name=nightly", "--namespace=other")
            log_file("nightly").write_text("second\n")
            return Report("nightly", "succeeded")

    desk.rayjob(desk.submit("--name=nightly")).unlink()
    follow(Ending(), record_of("nightly"), None, is_submitter=True)
    assert (desk("logs", "nightly.1"), log_file("nightly").read_text()) == ("first\n", "second\n")


def test_code_that_the_folder_has_gained_stops_a_rerun_only_below_a_new_volume(desk):
    (desk.folder / "persistentvolumeclaim.sets.json").touch()
    first = desk.submit("--volume=sets:/workspace/data")
    write_files(desk.project, {"data/prepare.py": "", "src/model.py": ""})
    desk("rerun", first, "--no-wait")
    assert "would hide" in desk("rerun", first, "--no-wait", "--volume=sets:/workspace/src", status=1)


def test_a_job_that_was_stopped_in_its_queue_stays_on_record_as_stopped(desk):
    name = desk.submit("--queue=training")
    desk("stop", name)
    # No deadline counts in a queue, so `stop` deletes the RayJob.
    desk.rayjob(name).unlink()
    assert desk("status", name).startswith(f"The job {name} was stopped.")
