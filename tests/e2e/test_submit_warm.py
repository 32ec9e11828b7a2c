"""`rayflake submit --address` on a real Ray cluster that is already up."""

import json
import re

import pytest

from support import offline
from support.kubernetes.shared_cluster import ray_project
from support.podman import podman
from support.projects import assert_refused, commit_all, git, write_files
from support.warm_cluster import DASHBOARD, REPOSITORY, warm_cluster

JOB = """
import importlib.metadata, os, sys, ray

@ray.remote(num_cpus=1)
def look():
    from model import words
    import {module} as package
    return words.GREETING, package.__name__, importlib.metadata.version(package.__name__), os.environ.get("TEXT")

ray.init()
print("saw", ray.get(look.remote()))
print("old code:", os.path.exists("gone.py"))
"""
# Each line is a way to the code. The last three lead to a package that the cluster lacks.
WAYS = """
cd /workspace && python -m model.words
python -c "print(open('/work' + 'space/note.txt').read())"
cat "$(sed -n 's/^note: //p' config.yaml)"
cd / && cat workspace/../workspace/note.txt
env -i /usr/bin/python -I /workspace/model/words.py
ls /workspace | grep -c gone.py | sed s/0/new/
python -I -c "import ujson; print('new')"
python -E -c "import ujson; print('new')"
uv run python -c "import ujson; print('new')"
"""
LIBRARY = """
import os, pathlib, ray, tempfile

@ray.remote(num_cpus=1)
def look():
    import ujson
    return open("/workspace/note.txt").read().strip(), os.path.exists("library.txt")

folder = pathlib.Path(tempfile.mkdtemp(), "library")
folder.mkdir()
(folder / "library.txt").write_text("")
ray.init(runtime_env={"working_dir": str(folder)})
uploaded = ray.get_runtime_context().runtime_env["working_dir"]
own = {"py_modules": [uploaded], "env_vars": {"LD_PRELOAD": "libm.so.6"}}
print("saw", ray.get([look.remote(), look.options(runtime_env=own).remote()]))
"""
RESUMES = """
import os, pathlib, ray

def resume():
    found = [os.path.exists(name) for name in ("last.ckpt", "/workspace/other.ckpt")], open("note.txt").read()
    for name in ("last.ckpt", "/workspace/other.ckpt", "note.txt"):
        pathlib.Path(name).write_text("written")
    return found

# The nodes have a disk each.
print("saw", [resume(), ray.get(ray.remote(num_cpus=1)(resume).remote())])
"""
FILES = {
    "model/__init__.py": "",
    "model/words.py": "GREETING = 'first'",
    "gone.py": "",
    "note.txt": "old\n",
    ".gitignore": "private.py",
}
ODD_TEXT = "$HOME ${PATH} `id` é"
REMOVABLE = '"tabulate==0.9.0", '
TRACES = """
import importlib.metadata, importlib.util, shutil, ray

def look():
    listed = [each.name for each in importlib.metadata.distributions()]
    return [bool(importlib.util.find_spec("tabulate")), "tabulate" in listed, bool(shutil.which("tabulate"))]

print("saw", look(), ray.get(ray.remote(num_cpus=1)(look).remote()))
"""


def replace_in(file, old, new):
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    project = ray_project(tmp_path_factory.mktemp("project"), "[tool.uv]", FILES)
    replace_in(project / "pyproject.toml", "dependencies = [", f"dependencies = [{REMOVABLE}")
    with warm_cluster(tmp_path_factory.mktemp("cluster"), commit_all(project), workers=1) as cluster:
        yield cluster


def depend_on(cluster, requirement):
    replace_in(cluster.project / "pyproject.toml", "dependencies = [", f'dependencies = ["{requirement}", ')
    cluster.lock()


def own_lines(output):
    return re.findall(r"(?m)^(?:saw|old code:) .*", output)


def test_an_edit_and_a_new_package_reach_the_workers_and_the_named_image_gives_the_same(cluster):
    write_files(cluster.project, {"model/words.py": "GREETING = 'second'", "job.py": JOB.format(module="ujson")})
    (cluster.project / "gone.py").unlink()
    depend_on(cluster, "ujson==5.10.0")
    commit = git(commit_all(cluster.project), "rev-parse", "HEAD").stdout.strip()

    first = cluster.submit("--json", f"--env=TEXT={ODD_TEXT}", "--", "python", "job.py")
    report = json.loads(first.stdout)
    assert own_lines(first.stderr) == [f"saw {('second', 'ujson', '5.10.0', ODD_TEXT)}", "old code: False"]
    assert "Sent the code, ujson 5.10.0" in first.stderr
    assert (report["state"], report["commit"]) == ("succeeded", commit)
    assert report["image"].startswith(f"{REPOSITORY}@sha256:")

    write_files(cluster.project, {"model/words.py": "GREETING = 'third'"})
    here = "run", f"--image={report['image'].partition('@')[2]}", "--no-network", f"--env=TEXT={ODD_TEXT}"
    try:
        again = cluster.rayflake(*here, "--", "python", "job.py")
    finally:
        podman("rmi", report["image"], check=False)
    git(cluster.project, "checkout", ".")
    assert own_lines(again.stdout) == own_lines(first.stderr)

    # Another machine has only the cluster's word.
    elsewhere = {"XDG_STATE_HOME": str(cluster.project.parent / "elsewhere")}
    asked = cluster.rayflake("status", report["name"], f"--address={DASHBOARD}", "--json", variables=elsewhere)
    assert json.loads(asked.stdout) == report
    logged = cluster.rayflake("logs", report["name"], f"--address={DASHBOARD}", variables=elsewhere)
    assert own_lines(logged.stdout) == own_lines(first.stderr)

    repeated = cluster.submit("--", "sh", "-c", "python -c 'import ujson' && echo $RAYFLAKE_COMMIT $RAYFLAKE_DIGEST")
    assert repeated.stdout == f"{commit} {report['image'].partition('@')[2]}\n"
    assert re.findall(r"(?m)^rayflake: (?!Waiting)(\w+)", repeated.stderr) == ["Submitted"]


def test_every_way_to_the_code_leads_to_the_new_one(cluster):
    ways = WAYS.strip().splitlines()
    files = {"model/words.py": "print('new')", "note.txt": "new\n", "config.yaml": "note: /workspace/note.txt\n"}
    script = "".join(f"({way}) | sed -n 1p\n" for way in ways) + "python library.py"
    write_files(cluster.project, files | {"ways.sh": script, "library.py": LIBRARY})
    commit_all(cluster.project)
    result = cluster.submit("--", "bash", "ways.sh")
    assert list(zip(ways, result.stdout.splitlines(), strict=False)) == [(way, "new") for way in ways]
    assert own_lines(result.stdout) == [f"saw {[('new', True)] * 2}"]
    # For whoever else uses the cluster.
    assert [node.bash("cat /workspace/note.txt") for node in cluster.nodes] == ["old", "old"]


def test_each_job_starts_from_a_clean_copy_on_every_node_and_nothing_is_sent_twice(cluster):
    write_files(cluster.project, {"resume.py": RESUMES, "note.txt": "clean"})
    first = cluster.submit("--", "python", "resume.py")
    folder = "/tmp/ray/session_latest/rayflake/" + re.search(r"Submitted the job (\S+),", first.stderr)[1] + "-*"
    until_idle = "import fcntl, sys; fcntl.flock(sys.stdin, fcntl.LOCK_EX)"
    cluster.head.bash(f"timeout 120 python -c '{until_idle}' <{folder}/in-use")
    second = cluster.submit("--", "python", "resume.py")
    assert own_lines(first.stdout) == own_lines(second.stdout) == [f"saw {[([False, False], 'clean')] * 2}"]
    assert ("Sent the code" in first.stderr, "Sent" in second.stderr) == (True, False)
    # The second job has freed the disk of the first's code, and not of what it wrote.
    left = cluster.head.bash(f"cd {folder}/workspace && find . -type f | sort")
    assert left.split() == ["./last.ckpt", "./note.txt", "./other.ckpt"]


def test_a_job_ends_at_its_deadline_and_leaves_the_users_tag_alone(cluster):
    result = cluster.submit(f"--to=docker://{REPOSITORY}:v1", "--deadline=1s", "--", "sleep", "600", check=False)
    assert (result.returncode, "deadline of 1 s" in result.stderr) == (124, True), result.stderr
    listed = offline.run("skopeo", "list-tags", "--tls-verify=false", f"docker://{REPOSITORY}", network=cluster.network)
    digest = re.search(r"@sha256:(\w{12})", result.stderr)[1]
    assert {"v1", f"submit-{digest}"} & set(json.loads(listed.stdout)["Tags"]) == {f"submit-{digest}"}


def test_a_failed_job_gives_its_status_and_the_failed_workers_last_lines(cluster):
    script = """import ray, sys, time
@ray.remote(num_cpus=1)
def step():
    print("about to fail"); time.sleep(1)
    raise ValueError("no data")
try:
    ray.get(step.remote())
except ValueError as error:
    print(error); sys.exit(3)
"""
    result = cluster.submit("--", "python", "-c", script, check=False)
    assert result.returncode == 3, result.stderr
    assert re.search(r"The last lines of step \(pid \d+ on 127.0.0.11\):\n  about to fail", result.stderr), (
        result.stderr
    )


def test_a_job_that_is_left_running_can_be_stopped(cluster):
    name = cluster.submit("--no-wait", "--", "sleep", "600").stdout.strip()
    assert re.match(f"The job {name} is (waiting|running)", cluster.rayflake("status", name).stdout)
    cluster.rayflake("stop", name)
    followed = cluster.rayflake("logs", "-f", check=False)
    assert (followed.returncode, "was stopped" in followed.stderr) == (1, True), followed.stderr


def test_a_removed_package_is_gone_for_the_job_alone(cluster):
    write_files(cluster.project, {"traces.py": TRACES})
    replace_in(cluster.project / "pyproject.toml", REMOVABLE, "")
    cluster.lock()
    assert own_lines(cluster.submit("--", "python", "traces.py").stdout) == [f"saw {[False] * 3} {[False] * 3}"]
    assert cluster.head.bash("echo kept | tabulate --format=plain") == "kept"


def test_what_would_not_run_as_the_image_does_is_refused(cluster):
    write_files(cluster.project, {"private.py": ""})
    assert_refused(cluster.submit("--", "python", "private.py", check=False), "private.py", "include")
    assert_refused(cluster.submit("--", "python", "nosuch.py", check=False), "runs nosuch.py")
    assert_refused(cluster.submit("--workers=3", "--", "true", check=False), "--workers")
    assert_refused(cluster.submit("--", "true", variables={"RAY_AUTH_TOKEN": "0"}, check=False), "refuses the token")

    with (cluster.project / "pyproject.toml").open("a") as file:
        file.write('\n[tool.rayflake]\nnative-packages = ["tree"]\n')
    cluster.lock()
    assert_refused(cluster.submit("--", "true", check=False), "tree is absent on the cluster", "roll this one")
