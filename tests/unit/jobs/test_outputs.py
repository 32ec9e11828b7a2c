"""Where a job's results go, and how they come back. The cluster's half of a copy runs here, as a process."""

import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.cli import main
from rayflake.jobs.job import Unreachable
from rayflake.jobs.outputs.bucket import Bucket
from rayflake.jobs.outputs.files import File, Folder, copy_files, results_in
from rayflake.jobs.outputs.on_cluster import OnCluster, named_apart
from rayflake.jobs.outputs.saving import newest_that_fit, saved_folder
from rayflake.jobs.outputs.volume import reader_for
from rayflake.jobs.record import Place, Record
from rayflake.jobs.records import start_record
from rayflake.jobs.report import Report
from rayflake_core.errors import UserError
from support.documented import ROOT
from support.manifests import job_pods, refusal
from support.process import run
from support.projects import small_project, write_files
from support.web import in_thread

IMAGE = f"example.com/trainer@sha256:{'0' * 64}"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(small_project(tmp_path / "project"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def variables_of(pod):
    return {each["name"]: each["value"] for each in pod["spec"]["containers"][0].get("env", [])}


@pytest.mark.parametrize(
    ("options", "folder"),
    [
        (["--storage=s3://models/trainer/"], "s3://models/trainer/tune"),
        (["--storage=//data//runs/", "--volume=shared:/data"], "/data/runs/tune"),
        (["--storage=None"], "/tmp/ray/rayflake-output/tune"),
        ([], None),
    ],
)
def test_every_ray_pod_of_a_manifest_gets_the_output_folder(options, folder):
    pods = job_pods("--name=tune", *options)
    assert [variables_of(pods[name]).get("RAYFLAKE_OUTPUT") for name in ("head", "workers")] == [folder] * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(
            ([f"--storage={bad}"], "Use a bucket")
            for bad in ("", "/", "runs", "~/runs", "/data/../etc", "s3://", "s3://B")
        ),
        (["--storage=s3://me:s3cret@models"], "Use a bucket"),
        (["--storage=s3://models?endpoint_override=x"], "Use a bucket"),
        (["--storage=/data/runs"], "--volume CLAIM:/data/runs"),
        (["--storage=/database", "--volume=shared:/data"], "is on no volume"),
        (["--storage=/data/runs", "--volume=shared:/data:ro"], "is on no volume"),
        (["--storage=/data/a/runs", "--volume=shared:/data", "--volume=other:/data/a:ro"], "is on no volume"),
        (["--storage=/dev/shm/runs"], "is on no volume"),
        (["--resume"], "Set --storage"),
    ],
)
def test_storage_that_would_lose_the_results_is_refused(options, words):
    said = refusal("rayjob", "--image=trainer:1", *options)
    assert words in said
    assert "s3cret" not in said


def ended(name, **fields):
    fields = {"command": "true", "settings": {}, "image": IMAGE, "submitted": datetime.now(UTC)} | fields
    start_record(record := Record(Place("team", "vision"), Report(name, "failed"), name=name, **fields))
    return record


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["submit", "--no-wait", "--", "true"], 'or to "none"'),
        (["submit", "--no-wait", "--storage=none", "--", "true"], "kubectl must be on PATH"),
        (["submit", "--no-wait", "--cluster=dev", "--", "true"], "kubectl must be on PATH"),
        (["rerun", "first", "--no-wait"], 'or to "none"'),
        (["rerun", "first", "--resume"], "ran with no `storage`"),
        (["download", "old"], "has no output folder"),
        (["download", "google"], "gcloud storage rsync --recursive gs://models/google"),
    ],
)
def test_what_would_find_no_results_says_so(arguments, words, capsys):
    ended("first", output="/tmp/ray/rayflake-output/first-1")
    ended("old")
    ended("google", output="gs://models/google")
    assert main(arguments) == 1
    assert words in capsys.readouterr().err


@contextmanager
def run_here(command):
    """As through a wrapper of kubectl's that prints a banner."""
    shell = ["/bin/sh", "-c", 'printf "Welcome"; exec "$@"', "-", sys.executable, *command[1:]]
    with subprocess.Popen(shell, stdout=subprocess.PIPE) as process:
        yield process.stdout


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_files_come_whole_and_once(tmp_path):
    there, here = tmp_path / "there", tmp_path / "here"
    files = {"run/checkpoint_1/model": os.urandom(2**24 + 5), "empty": b"", "a b\n'$x": b"\r\n", "\udcff": b"odd"}
    for name, content in (
        files | {"gone": b"1", ".rayflake-runs/a/b": b"", "run/.validate_storage_marker": b""}
    ).items():
        (there / name).parent.mkdir(parents=True, exist_ok=True)
        (there / name).write_bytes(content)
    (there / "dangling").symlink_to("nothing")
    source = OnCluster(run_here, {"": (str(there), 0), "more/": (str(tmp_path / "absent"), 0)}, on_every_node=False)
    listed = results_in(source)
    (there / "gone").unlink()
    copy_files(source, listed, here, "Copying")
    assert contents(here) == files

    (there / "empty").write_bytes(b"grown")
    before = (here / "run/checkpoint_1/model").stat().st_ino
    copy_files(source, results_in(source), here, "Copying")
    assert contents(here) == files | {"empty": b"grown"}
    assert (here / "run/checkpoint_1/model").stat().st_ino == before


def test_a_copy_that_is_cut_off_leaves_no_part_of_a_file(tmp_path):
    there = write_files(tmp_path / "there", {"model": "x" * 10_000})
    folders = {"": (str(there), 0)}

    @contextmanager
    def cut_off(command):
        with run_here(command) as stream, (tmp_path / "cut").open("w+b") as cut:
            cut.write(stream.read()[:-100])
            cut.seek(0)
            yield cut

    listed = OnCluster(run_here, folders, on_every_node=False).files()
    with pytest.raises(Unreachable, match="stopped sending"):
        copy_files(OnCluster(cut_off, folders, on_every_node=False), listed, tmp_path / "here", "Copying")
    assert contents(tmp_path / "here") == {}


def test_no_name_leads_out_of_the_folder(capsys):
    class Keys:
        def files(self):
            return [File(name, 1, 0) for name in ("../up", "/root", "//root", "a/../../up", "", "a/..b")]

    assert [file.name for file in results_in(Keys())] == ["a/..b"]
    assert capsys.readouterr().err.count("is left out") == 5


def test_a_copy_that_the_disk_cannot_hold_is_not_begun(tmp_path):
    with pytest.raises(UserError, match="too little for 1 file"):
        copy_files(Folder(tmp_path), [File("model", 2**60, 0)], tmp_path / "here", "Copying")


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.sets(st.sampled_from(["a", "b", "c/a"])) | st.sets(st.sampled_from(["a/b", "c", "b"])), max_size=4))
def test_no_node_overwrites_the_file_of_another(nodes):
    listings = [
        {"node": f"id{n}", "host": f"host{n}", "files": [(name, 1, 0, f"/out/{name}") for name in names]}
        for n, names in enumerate(nodes)
    ]
    names = [file.name for file in named_apart(listings)]
    assert len(set(names)) == sum(map(len, nodes))
    assert not any(other.startswith(f"{name}/") for name in names for other in names)
    assert set(nodes[0] if nodes else ()) <= set(names)


def test_beyond_the_limit_the_newest_checkpoints_are_saved_whole():
    files = [File(f"run/checkpoint_{n}/{part}", 10, n) for n in (1, 2, 3) for part in ("model", "state/optimizer")]
    chosen = newest_that_fit([*files, File("run/metrics.json", 1, 0)], 35)
    assert [file.name for file in chosen] == [
        *("run/checkpoint_3/model", "run/checkpoint_3/state/optimizer", "run/metrics.json")
    ]


def test_what_was_saved_is_downloaded_into_a_folder_that_git_ignores(tmp_path, capsys):
    record = ended("first", output="/tmp/ray/rayflake-output/first-1")
    write_files(saved_folder(record), {"model.json": "[3]"})
    (tmp_path / "kubectl").write_text("#!/bin/sh\necho 'Error from server (NotFound): no such job' >&2; exit 1")
    (tmp_path / "kubectl").chmod(0o755)
    assert main(["download", "first"]) == 0
    said = capsys.readouterr()
    assert (said.out, "as far as they were saved" in said.err) == ("ray_results/first\n", True)
    assert contents(tmp_path / "project/ray_results/first") == {".gitignore": b"*\n", "model.json": b"[3]"}
    # A folder that was there is the user's.
    assert main(["download", "first", "."]) == 0
    assert not (tmp_path / "project/.gitignore").exists()


def test_the_pod_that_reads_a_volume_can_change_nothing_and_has_no_secret():
    chosen = {"volume": ["sets:/sets", "shared:/data"], "env-from-secret": ["keys"], "pull-secret": ["login"]}
    pod = reader_for(ended("first", settings=chosen), "/data/runs/first-1")["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert [each["persistentVolumeClaim"] for each in pod["volumes"]] == [{"claimName": "shared", "readOnly": True}]
    assert (container["image"], "envFrom" in container, pod["imagePullSecrets"]) == (IMAGE, False, [{"name": "login"}])


@pytest.mark.parametrize("line", ["os.makedirs(out, exist_ok=True)", "pathlib.Path(out, 'a').mkdir(parents=True)"])
def test_a_bucket_is_not_taken_for_a_folder_of_the_node(line):
    script = "import os, pathlib; from rayflake_node.in_job import install; install(); os.mkdir('other')\n"
    variables = {"PYTHONPATH": str(ROOT / "python"), "RAYFLAKE_OUTPUT": "s3://models/first"}
    result = run(sys.executable, "-c", f"{script}out = 's3://models/first'; {line}", env=variables, check=False)
    assert (result.returncode, "which is no folder" in result.stderr) == (1, True)


def test_a_bucket_that_keeps_cutting_a_file_off_is_named(tmp_path, monkeypatch):
    class Cutting(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "10")
            self.end_headers()

        do_HEAD = do_GET

    with in_thread(ThreadingHTTPServer(("127.0.0.1", 0), Cutting)) as address:
        login = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_EC2_METADATA_DISABLED": "true"}
        variables = {"AWS_ENDPOINT_URL": address, "HOME": str(tmp_path), **login}
        monkeypatch.setattr(os, "environ", variables)
        with pytest.raises(UserError, match="s3://models/first can't be read"):
            copy_files(Bucket("s3://models/first"), [File("model", 10, 0)], tmp_path / "here", "Copying")
    assert contents(tmp_path / "here") == {}
