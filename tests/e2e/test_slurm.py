"""Jobs under a real Slurm with two nodes and real Apptainer, as a user other than root."""

import json
import re

import pytest

from support.documented import blocks
from support.kubernetes.shared_cluster import ray_project
from support.projects import assert_refused
from support.slurm.cluster import HERE, NODES, UID, USER, slurm_cluster

GUIDE = "docs/guides/slurm.md"
_PACKAGE = """
[project.scripts]
say-word = "trainer:say"
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
"""
_CODE = "WORD = {!r}\ndef say():\n    print(WORD)\n"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    files = {name: (HERE / name).read_text() for name in ("train.py", "look.py")}
    files["src/trainer/__init__.py"] = _CODE.format("first")
    project = ray_project(tmp_path_factory.mktemp("project"), _PACKAGE, files, extras="default,train")
    with (project / "pyproject.toml").open("a") as file:
        file.write("\n" + blocks(GUIDE, "toml")[0].replace("gpus = 8", "cpus = 1").replace("900Gi", "4Gi"))
    with slurm_cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        cluster.add_project(project)
        (cluster.srv / "data/set.txt").write_text("rows")
        (cluster.srv / "data").chmod(0o777)
        yield cluster


def submit(cluster, name, *words, **options):
    return cluster.rayflake("submit", "--slurm", f"--name={name}", *words, **options)


def seen_in(log):
    return json.loads(re.search(r"^seen: (.*)", log, re.MULTILINE)[1])


def kinds_of(report):
    return [reason["kind"] for reason in report["reasons"]]


def test_the_guide_trains_across_both_nodes(cluster):
    *commands, clean = blocks(GUIDE, "sh")
    trained, followed, _ = (cluster.shell(each).stdout for each in commands)

    assert set(re.findall(r"rank \d on (\w+) starts after step 0", trained)) == {"node1", "node2"}
    assert re.search(rf"first +succeeded .* {USER} +Slurm ", followed)
    assert "The job first succeeded." in followed and "saved step 3." in followed
    models = (cluster.home / "project/ray_results/first").rglob("model.json")
    assert sorted(json.loads(file.read_text()) for file in models) == [[1, 1.5], [2, 2.25], [3, 2.625]]
    assert cluster.leftovers() == []
    cluster.shell("sbatch --test-only train.sbatch")
    assert re.search(
        rf"Would free [\d.]+ [MG]i?B of /srv/rayflake/{USER}", cluster.shell(f"{clean[:-1]} --dry-run").stdout
    )


@pytest.mark.slow
def test_two_jobs_share_the_nodes_and_each_sees_what_a_pod_would(cluster):
    shared, code = cluster.srv / "rayflake" / USER, cluster.home / "project/src/trainer/__init__.py"
    shell = "mkdir -p ~/.local/lib/python3.13/site-packages; export PYTHONPATH=/srv MY_TOKEN=kept-quiet OTHER=1"
    job = "rayflake submit --slurm --no-wait --pass-env MY_TOKEN --env A='$b \"c' --sbatch=--hold"
    cluster.shell(f"{shell}; {job} --name one -- python look.py 900")
    before = set(shared.rglob("*"))
    code.write_text(_CODE.format("edited"))
    cluster.shell(f"{shell}; {job} --name two -- python look.py 900")
    code.write_text(_CODE.format("first"))
    assert sum(file.stat().st_size for file in set(shared.rglob("*")) - before if file.is_file()) < 50_000

    assert kinds_of(cluster.status("one")) == ["held"]
    assert "has not started" in cluster.rayflake("shell", "one", check=False).stderr
    assert "a job in Slurm's queue needs it" in cluster.rayflake("clean", "--dry-run").stdout
    cluster.shell("scontrol release jobname=one; scontrol release jobname=two")
    for name, word in (("one", "first"), ("two", "edited")):
        seen = seen_in(cluster.wait_for_line(name, "seen:"))
        assert sorted(node["host"] for node in seen["nodes"]) == ["node1", "node2"]
        resources = seen["resources"]
        assert (resources["CPU"], resources.get("GPU")) == (2, None)
        assert resources["memory"] + resources["object_store_memory"] == pytest.approx(2 * 4 * 2**30, rel=0.01)
        for node in seen["nodes"]:
            assert (node["uid"], node["folder"], node["data"]) == (UID, "/workspace", ["rows", False])
            assert (node["code"], node["script"], node["version"]) == (word, word, "1")
            assert ".bashrc" in node["home"] and "project" not in node["home"]
            variables = node["variables"]
            assert (variables["HOME"], variables["MY_TOKEN"], variables["A"]) == ("/home/ray", "kept-quiet", '$b "c')
            assert not variables.keys() & {"OTHER", "SLURM_NTASKS"} and "/srv" not in variables.get("PYTHONPATH", "")

    token = (shared / "jobs/one/token").read_text()
    assert token not in cluster.processes() and "kept-quiet" not in cluster.processes()
    assert not (shared / "jobs/one").stat().st_mode & 0o077
    [head] = (json.loads(file.read_text()) for file in shared.glob("jobs/one/tries/*/head"))
    assert cluster.run("curl", "-so/dev/null", "-w%{http_code}", f"{head['dashboard']}/api/jobs/").stdout == "401"

    report = cluster.status("two")
    assert report["state"] == "running" and report["hang"]["hangs"] is False
    inside = "hostname; say-word; ls /tmp/written; cat; exit 5"
    entered = cluster.rayflake("shell", "two", "--worker=0", "--", "sh", "-c", inside, check=False, input="typed\n")
    assert (entered.returncode, entered.stdout.split()) == (5, ["node2", "edited", "/tmp/written", "typed"])

    submit(cluster, "three", "--no-wait", "--cpus=8", "--", "true")
    cluster.wait_for("a reason", lambda: kinds_of(cluster.status("three")) == ["no-room"])
    cluster.shell("rayflake stop three; rayflake stop one; scancel --name=two")
    # look.py leaves a process that takes all of its 20 seconds, so a slow disk may keep a part of the unpacked images.
    left = cluster.leftovers()
    folders = [each for node in NODES for each in cluster.temporary(node).iterdir()]
    assert left == [each.name for each in folders]
    assert not any((each / "node").exists() for each in folders)
    cluster.shell("mkdir /srv/tmp-node1/rayflake-0@node1.killed; touch --date='-2 min' /srv/tmp-*/rayflake-*")
    submit(cluster, "next", "--", "true")
    assert cluster.leftovers() == []
    assert [cluster.status(name)["state"] for name in ("one", "two", "three")] == ["stopped"] * 3
    # As when Slurm has forgotten them.
    forgotten = cluster.shell(
        "mkdir bin; ln -s /bin/true bin/squeue; PATH=$PWD/bin:$PATH rayflake status two; rm -r bin"
    )
    assert "It was cancelled" in forgotten.stdout


@pytest.mark.slow
def test_a_job_that_fails_gives_its_status_and_runs_again_as_it_was(cluster):
    script = cluster.home / "project/fail.sh"
    script.write_text("echo the first code; setsid --fork sleep 7777 >/dev/null 2>&1; exit 7")
    failed = submit(cluster, "failing", "--nodes=1", "--", "sh", "fail.sh", check=False)
    assert (failed.returncode, failed.stdout) == (7, "the first code\n"), failed.stderr
    assert cluster.leftovers() == []
    script.unlink()
    again = cluster.rayflake("rerun", "failing", "--retries=1", check=False)
    assert (again.returncode, again.stdout.count("the first code")) == (7, 2), again.stderr
    assert_refused(submit(cluster, "failing", "--", "true", check=False), "is taken")
    assert_refused(submit(cluster, "nowhere", "--partition=other", "--", "true", check=False), "invalid partition")
    assert not (cluster.srv / "rayflake" / USER / "jobs/nowhere").exists()


@pytest.mark.slow
def test_the_doctor_stops_a_job_whose_gpus_do_not_work(cluster):
    # As a job that was killed outright leaves it.
    old = "/srv/tmp-node1/rayflake-1@node1.abcdef"
    cluster.shell(f"mkdir -p {old}/image; touch -d -1hour {old}")
    failed = submit(cluster, "sick", "--gpus=1", "--", "echo", "it ran", check=False)
    assert failed.returncode == 1 and "it ran" not in failed.stdout
    assert "The doctor found a fault on node" in failed.stderr, failed.stderr
    assert cluster.leftovers() == []


@pytest.mark.slow
def test_a_job_resumes_after_a_requeue_and_after_its_time_limit(cluster):
    command = "trap 'echo told in time; exit' TERM; python train.py 2000 & wait"
    submit(cluster, "long", "--no-wait", "--nodes=1", "--cpus=2", "--retries=1", f"--entrypoint={command}")
    number = cluster.shell("squeue --noheader --name=long --format=%i").stdout.strip()

    def steps_of_try(index):
        """The step that it started after, once it has saved four more."""
        cluster.wait_for_line("long", "starts again", index)

        def found():
            log = cluster.wait_for_line("long", "starts after").split("starts again")[index]
            return len(set(re.findall(r"saved step (\d+)", log))) >= 4 and re.search(r"starts after step (\d+)", log)

        return int(cluster.wait_for("checkpoints", found, pause=3, timeout=600)[1])

    first = steps_of_try(0)
    cluster.shell(f"scontrol requeue {number}")
    second = steps_of_try(1)
    # Slurm itself now sends the signal, as the limit is near.
    used = cluster.shell(f"squeue --noheader --jobs={number} --format=%M").stdout.split(":")[0]
    cluster.shell(f"scontrol update JobId={number} TimeLimit={int(used) + 3}")
    log = cluster.wait_for_line("long", "starts again", 2)
    cluster.shell(f"scontrol update JobId={number} TimeLimit=60", as_root=True)
    third = steps_of_try(2)
    cluster.rayflake("stop", "long")

    assert 0 == first < second < third
    assert "told in time" in log.partition("The time limit is near")[2]
    assert cluster.leftovers() == []


@pytest.mark.slow
def test_a_command_can_save_when_only_the_nodes_shells_are_signalled(cluster):
    """As Slurm does at a preemption where it has cgroups, which these nodes lack."""
    command = "trap 'sleep 8; ray status >/dev/null && echo saved with Ray up; exit' TERM; echo begun; sleep 900 & wait"
    submit(cluster, "preempted", "--no-wait", f"--entrypoint={command}")
    cluster.wait_for_line("preempted", "begun")
    keepers = cluster.run("ps", "-C", "slurmstepd", "--format=pid=").stdout.split()
    tasks = cluster.run("ps", "-ww", "--no-headers", f"--ppid={','.join(keepers)}", "--format=pid,args").stdout
    cluster.shell("kill " + " ".join(re.findall(r"(?m)^ *(\d+) .*/preempted/.*/script node ", tasks)))
    ended = cluster.rayflake("logs", "--follow", "preempted", check=False)
    assert "saved with Ray up" in ended.stdout.partition("Slurm is taking the nodes back")[2], ended.stdout
    assert cluster.leftovers() == []


@pytest.mark.slow
def test_a_printed_script_runs_under_a_stand_in_for_enroot(cluster):
    cluster.shell("rayflake manifest slurm --runtime enroot --name printed --entrypoint 'python look.py' | sbatch")
    seen = seen_in(cluster.rayflake("logs", "--follow", "printed").stdout)
    assert [(node["script"], node["data"]) for node in seen["nodes"]] == [("first", ["rows", False])] * 2
    assert cluster.leftovers() == []


@pytest.mark.slow
def test_a_node_with_fuse_mounts_the_base(cluster):
    """Only root may open this machine's /dev/fuse, so the job is root's."""
    command = "grep -qs squashfuse /proc/[0-9]*/comm && python look.py"
    cluster.shell(f"rayflake manifest slurm --name mounted --nodes 1 --entrypoint '{command}' > ~/mounted.sbatch")
    folders = f"/srv/rayflake/{USER}/{{jobs,bases,code,outputs}}"
    lend = f"chown -R root {folders}; trap 'chown -R {USER} {folders}' EXIT"
    done = cluster.shell(f"{lend}; APPTAINER_USERNS=1 sbatch --wait ~/mounted.sbatch", as_root=True, check=False)
    log = (cluster.srv / "rayflake" / USER / "jobs/mounted/log").read_text()
    assert done.returncode == 0, log
    assert [node["script"] for node in seen_in(log)["nodes"]] == ["first"]
    assert cluster.leftovers() == []


@pytest.mark.slow
def test_clean_frees_only_the_bases_that_no_job_needs(cluster):
    bases = cluster.srv / "rayflake" / USER / "bases"
    submit(cluster, "held", "--no-wait", "--sbatch=--hold", "--", "true")
    (bases / "base-0.sif").write_text("of an older lock")
    cluster.rayflake("clean")
    [base] = bases.glob("base-*")
    assert base.stat().st_size > 10**8
    cluster.rayflake("stop", "held")
    cluster.rayflake("clean")
    assert not base.exists()
    assert_refused(cluster.rayflake("rerun", "held", check=False), "has freed the base")
