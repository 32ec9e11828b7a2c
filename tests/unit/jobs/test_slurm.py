"""What a job under Slurm needs before and after it runs. tests/e2e/test_slurm.py has the real Slurm."""

import io
import os
import subprocess
import tarfile
from types import SimpleNamespace

import pytest
import urllib3
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.deploy.slurm_values import Mount, mount, seconds_in
from rayflake.jobs.default_place import PlaceFlags, place_for
from rayflake.jobs.manifests.choices import choose, project_to_deploy
from rayflake.jobs.outputs.choice import with_output
from rayflake.jobs.record import Place, Record
from rayflake.jobs.request import request_for
from rayflake.jobs.rerunning import place_to_rerun
from rayflake.jobs.slurm import clean, commands, start
from rayflake.jobs.slurm.code import store_code
from rayflake.jobs.slurm.commands import Queued
from rayflake.jobs.slurm.folders import JobFolder, SharedFolder, StagedImage
from rayflake.jobs.slurm.job import SlurmJob
from rayflake.jobs.slurm.on_node.node import resource_flags
from rayflake.jobs.slurm.reasons import outcome, why_it_waits
from rayflake.jobs.slurm.script import script_of
from rayflake.jobs.wanted_image import ImageFlags
from rayflake.plan.code.manifest_table import without_manifest_table
from rayflake_core.errors import UserError

IMAGE = StagedImage("trainer@sha256:0f", "eks", "apptainer", "base-0.sif", [], [], {"HOME": "/home/ray"})
HEAD = '[project]\nname = "trainer"\nversion = "1"\n'


def project_with(folder, table):
    (folder / "pyproject.toml").write_text(f"{HEAD}\n[tool.rayflake.slurm]\n{table}\n")
    return project_to_deploy(folder, None)


def script_for(folder, table="", command="true", **flags):
    choices = choose("slurm", flags, project_with(folder, table))
    return script_of("job", command, choices, IMAGE, SharedFolder(folder), choices.get("mount", ()))


def test_the_settings_and_the_flags_become_directives(tmp_path):
    table = 'partition = "a"\ntime = "4"\ngpus = 2\nmemory = "1Gi"\nsbatch = [\'--comment=a "b" #c\']'
    lines = script_for(tmp_path, table, partition="b", nodes=3, sbatch=["--exclusive"]).splitlines()
    assert [line.removeprefix("#SBATCH ") for line in lines if line.startswith("#SBATCH")][:11] == [
        *("--partition=b", "--time=4", "--nodes=3", "--cpus-per-task=8", "--gres=gpu:2", "--mem=1024M", "--requeue"),
        *("--signal=B:USR1@60", r'--comment="a \"b\" #c"', "--exclusive", "--job-name=job"),
    ]


def test_a_command_stays_text(tmp_path):
    command = "echo \"$(id)\" `id` 'a'\n#SBATCH --nodes=9\n\\"
    settings_alone = script_for(tmp_path, command=command).partition("# Runs node.py")[0]
    assert subprocess.check_output(["bash", "-c", f'{settings_alone}\nprintf %s "$command"'], text=True) == command


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('partiton = "a"', "Did you mean `partition`"),
        ('time = "4h"', "4:00:00"),
        ("nodes = 0", "from 1"),
        ('sbatch = ["-N 2"]', "one long flag"),
        ('sbatch = ["--qos=a\\nrm -r ~"]', "one long flag"),
        ('sbatch = ["--output=x"]', "its own --output"),
        ('mount = ["data"]', "full path"),
        ('mount = ["/my data"]', "no space"),
        ('mount = ["/a:/workspace/"]', "would hide"),
        ('pass-env = ["A=b"]', "name alone"),
        ('runtime = "docker"', "apptainer or enroot"),
        ("workers = 2", "no setting `workers`"),
    ],
)
def test_a_bad_setting_names_its_table_and_the_fix(tmp_path, table, words):
    with pytest.raises(UserError) as refusal:
        script_for(tmp_path, table)
    assert "[tool.rayflake.slurm]" in str(refusal.value) and words in str(refusal.value)


def test_a_flag_of_another_place_is_refused(tmp_path):
    with pytest.raises(UserError, match="not for slurm"):
        script_for(tmp_path, workers=2)
    with pytest.raises(UserError, match="--nodes is for slurm"):
        choose("rayjob", {"nodes": 2}, project_with(tmp_path, ""))
    with pytest.raises(UserError, match="across Slurm"):
        place_to_rerun(Record(Place(namespace="a")), PlaceFlags(slurm=True))


def test_each_user_has_a_folder_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "someone")
    project = project_with(tmp_path, 'folder = "/shared/rayflake/"')
    assert place_for(PlaceFlags(slurm=True), project) == Place(slurm="/shared/rayflake/someone")


def submit_with(folder, monkeypatch, run, **flags):
    """`run` takes the place of Slurm's programs."""
    monkeypatch.setattr(commands, "subprocess", SimpleNamespace(run=run, DEVNULL=None))
    monkeypatch.setattr(commands, "shutil", SimpleNamespace(which=str))
    monkeypatch.setattr(start, "_built", lambda *_: IMAGE)
    monkeypatch.setattr(start, "commit_of", lambda _: None)
    place, project = Place(slurm=str(folder)), project_with(folder, "")
    request = request_for(project, ["true"], {"name": "job", **flags}, ImageFlags(None), place, waits=False)
    start.start_job(with_output(request, place), place)


def test_the_shells_defaults_for_sbatch_yield_to_the_settings(tmp_path, monkeypatch):
    """sbatch ranks its command line above its variables, and those above the script's lines."""
    for name in ("SBATCH_PARTITION", "SBATCH_ACCOUNT", "SBATCH_EXPORT", "SBATCH_WAIT", "SRUN_OUTPUT"):
        monkeypatch.setenv(name, "other")

    def sbatch(command, env, **_):
        assert {"--partition=mine", "--job-name=job", "--output=log"} <= set(command[:-1])
        assert {name for name in env if env[name] == "other"} == {"SBATCH_PARTITION", "SBATCH_ACCOUNT"}
        return subprocess.CompletedProcess(command, 0, b"7")

    submit_with(tmp_path, monkeypatch, sbatch, partition="mine")


@pytest.mark.parametrize("end", [KeyboardInterrupt, UserError])
def test_a_job_whose_sbatch_gave_no_answer_leaves_the_queue_with_its_folder(tmp_path, monkeypatch, end):
    asked = []

    def run(command, **_):
        asked.append(command)
        if command[0] == "sbatch":
            raise end
        rows = f"6|PENDING|N/A|None|/another/job\n7|PENDING|N/A|None|{tmp_path}/jobs/job\n"
        return subprocess.CompletedProcess(command, 0, rows.encode())

    with pytest.raises(end):
        submit_with(tmp_path, monkeypatch, run)
    assert asked[-1] == ["scancel", "7"] and not (tmp_path / "jobs/job").exists()


def test_the_token_never_goes_to_the_login_nodes_proxy(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"http_proxy": "http://proxy.test:3128"})
    (tmp_path / "tries/7.0").mkdir(parents=True)
    (tmp_path / "tries/7.0/head").write_text('{"dashboard": "http://node.test:20000"}')
    asked = []

    def urlopen(pool, *_, **__):
        asked.append(pool.host)
        raise urllib3.exceptions.HTTPError

    monkeypatch.setattr(urllib3.HTTPConnectionPool, "urlopen", urlopen)
    with pytest.raises(UserError):
        SlurmJob(JobFolder(tmp_path)).api().job("job")
    assert asked == ["node.test"]


def test_clean_frees_the_base_that_a_killed_submit_left_half_written(tmp_path, monkeypatch):
    monkeypatch.setattr(clean, "queue", dict)
    (tmp_path / "bases").mkdir()
    (tmp_path / "bases/.rayflake-0f.partial").write_bytes(bytes(5))
    assert clean.free_bases(tmp_path, dry_run=False) == (5, 0) and not list(tmp_path.glob("bases/*"))


def test_the_table_is_no_part_of_the_image():
    assert without_manifest_table(f"{HEAD}\n[tool.rayflake.slurm]\nnodes = 2\n".encode()) == HEAD.encode()


def test_time_limits_are_read_as_sbatch_reads_them():
    forms = {"5": 300, "5:07": 307, "1:02:03": 3723, "1-2": 93600, "1-2:03": 93780, "1-2:03:04": 93784}
    assert {text: seconds_in(text) for text in forms} == forms


_PATHS = st.from_regex(r"(/[a-c=é$-]{1,4}){1,3}", fullmatch=True)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.builds(Mount, _PATHS, _PATHS, st.booleans()))
def test_a_mount_is_read_as_it_is_written(given):
    assert mount(str(given)) == given
    assert mount(given.source + ":ro" * given.is_read_only) == given._replace(target=given.source)


def test_ray_takes_only_the_allocation():
    flags = resource_flags({"SLURM_CPUS_ON_NODE": "2", "SLURM_GPUS_ON_NODE": "3", "SLURM_MEM_PER_CPU": "100"})
    assert flags == ["--num-cpus=2", "--num-gpus=3", f"--object-store-memory={80 << 20}", f"--memory={120 << 20}"]


def _members(files):
    for name, content in files.items():
        (member := tarfile.TarInfo(name)).size = len(content)
        yield member, io.BytesIO(content)


def test_an_edit_writes_one_piece_of_the_code(tmp_path):
    files = {f"workspace/{number:04}.py": b"%d" % number * 100 for number in range(1000)}
    own = {"usr/lib/a-1.dist-info/METADATA": b"a", "usr/lib/a-1.dist-info/RECORD": b"", "usr/bin/a": b"#!"}
    (store := tmp_path / "code").mkdir()
    first, installed = store_code(_members(own | files), store, tmp_path / "root")
    assert installed == ["/usr/lib/a-1.dist-info", "/usr/bin/a"]
    edited = files | {"workspace/0500.py": bytes(2000)}
    second, _ = store_code(_members(edited), store, tmp_path / "root")
    assert len(first) > 10 and len(list(store.iterdir())) == len(first) + 1

    for pieces, wanted in ((first, files), (second, edited)):
        found = {}
        for piece in pieces:
            with tarfile.open(store / piece) as tar:
                found |= {member.name: tar.extractfile(member).read() for member in tar}
        assert found == wanted


@pytest.mark.parametrize(
    ("reason", "kind", "words"),
    [
        ("Priority", "queued", "expected to start by 2030-01-02 03:04"),
        ("JobHeldUser", "held", "scontrol release 7"),
        ("QOSMaxWallDurationPerJobLimit", "too-large", "no job of its size"),
        ("AssocGrpGRES", "quota", "at a limit"),
        ("ReqNodeNotAvail, Reserved for maintenance", "closed", "Reserved for maintenance"),
        ("SomethingNew", "queued", "SomethingNew"),
    ],
)
def test_a_reason_for_waiting_is_in_plain_words(reason, kind, words):
    found = why_it_waits(Queued("7", "PENDING", "2030-01-02T03:04:05", reason))
    assert found.kind == kind and words in str(found)


_ENDED = "slurmstepd-a: error: *** JOB 7 ON a CANCELLED AT 2030-01-02T03:04:05{} ***"


@pytest.mark.parametrize(
    ("notes", "log", "wanted"),
    [
        ({"status": "0"}, [], ("succeeded", 0, [])),
        ({"status": "7"}, [], ("failed", 7, [])),
        ({}, [], ("stopped", None, ["stopped"])),
        ({"status": "143"}, [_ENDED.format("")], ("stopped", None, ["stopped"])),
        ({"script": ""}, [_ENDED.format(" DUE TO TIME LIMIT")], ("failed", None, ["deadline"])),
        ({"script": ""}, [_ENDED.format(" DUE TO NODE FAILURE, SEE THE LOG")], ("failed", None, ["node-lost"])),
        ({"status": "7"}, [_ENDED.format(" DUE TO PREEMPTION"), "rayflake: The job was requeued"], ("failed", 7, [])),
        ({"status": "1", "fault.0": "node-left b", "fault.1": "doctor On b"}, [], ("failed", None, ["doctor"])),
        ({"status": "143"}, [_ENDED.format(" DUE TO JOB REQUEUE")], ("stopped", None, ["stopped"])),
        ({"status": "1"}, ["slurmstepd: error: Detected 1 oom-kill event(s)"], ("failed", 1, ["out-of-memory"])),
        ({"script": ""}, [], ("failed", None, ["lost"])),
    ],
)
def test_a_job_that_slurm_has_forgotten_has_its_outcome(notes, log, wanted):
    state, status, reasons = outcome(None, notes, log)
    assert (state, status, [reason.kind for reason in reasons]) == wanted
