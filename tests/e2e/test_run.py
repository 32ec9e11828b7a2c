"""`rayflake run`, with real engines."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from support.engines import GID, UID, give_away, own_docker, podman_as_root, rootless_podman
from support.process import run
from support.projects import assert_refused, last_layout, manifest_digest, rayflake, small_project, write_files
from support.waiting import wait_for

ODD_NAME = 'my "project", a=b: é'
with_podman_as_root = pytest.mark.parametrize("caller", [podman_as_root], indirect=True)


@pytest.fixture(
    scope="module",
    params=[podman_as_root, *(pytest.param(each, marks=pytest.mark.slow) for each in (rootless_podman, own_docker))],
)
def caller(request):
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="rayflake-run-") as name:
        (folder := Path(name)).chmod(0o755)
        with request.param(folder, small_project(folder / ODD_NAME)) as caller:
            # The first run builds, and leaves the input and the output to the command.
            assert caller.run("--no-network", "--", "cat", input="piped\n").stdout == "piped\n"
            yield caller


@contextmanager
def started(caller, *arguments):
    """Yields once the command has printed a line."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(caller.command(*arguments), cwd="/", text=True, **pipes) as client:
        try:
            assert client.stdout.readline()
            yield client
        finally:
            client.terminate()


def test_an_edit_runs_with_no_build_and_what_it_writes_is_the_user_s(caller):
    script = """
import getpass, grp, os, pathlib, pwd, shutil, sys
pathlib.Path("written").write_text(pathlib.Path("/data: 1,2/input").read_text())
pathlib.Path.home().joinpath("cache").mkdir()
account = pwd.getpwuid(os.getuid())
assert (account.pw_dir, account.pw_name) == (os.environ["HOME"], getpass.getuser())
assert all(map(grp.getgrgid, [os.getgid(), *os.getgroups()]))
assert shutil.disk_usage("/dev/shm").total > 2**30
assert os.statvfs("/data: 1,2").f_flag & os.ST_RDONLY
assert os.listdir("/sys/class/net") == ["lo"]
print(os.getcwd(), sys.argv[1:], os.environ["GIVEN"], os.environ["PASSED"])
print("complaint", file=sys.stderr)
sys.exit(7)
"""
    give_away(write_files(caller.project, {"sub folder/new.py": script}) / "sub folder")
    data = write_files(caller.project.with_name("a:b,c"), {"input": "data"})
    images = caller.images()
    result = caller.run(
        *("--no-network", "-v", f"{data}:/data: 1,2:ro", "-e", "GIVEN=a, b=$c", "-e", "PASSED"),
        *("--", "python", "new.py", "--", "--image", "a b"),
        cwd=caller.project / "sub folder",
        env=os.environ | {"PASSED": "on"},
        check=False,
    )
    assert (result.returncode, result.stderr) == (7, "complaint\n")
    assert result.stdout == "/workspace/sub folder ['--', '--image', 'a b'] a, b=$c on\n"
    written = caller.project / "sub folder/written"
    assert (written.read_text(), written.stat().st_uid, written.stat().st_gid) == ("data", UID, GID)
    assert (caller.images(), caller.containers()) == (images, [])


def test_with_no_command_it_is_a_shell_on_the_terminal(caller):
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", *caller.command("--no-network")]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, cwd="/") as client:
        os.close(terminal)
        # The job itself says when it is ready, since bash loses a Ctrl-C that comes just before an exec.
        job = b"python -c 'import signal as s; s.signal(s.SIGINT, s.SIG_DFL); print(6 * 7, \"x\"); s.pause()'\n"
        try:
            # Ctrl-C ends the job, and not the shell.
            for awaited, keys in {b":/workspace": job, b"42 x": b"\x03", b"^C": b"exit $?\n"}.items():
                screen = b""
                while awaited not in screen:
                    assert select.select([keyboard], [], [], 120)[0], f"{awaited} never came: {screen}"
                    screen += os.read(keyboard, 4096)
                os.write(keyboard, keys)
            assert client.wait(120) == 130
        finally:
            client.kill()
    os.close(keyboard)


@with_podman_as_root
def test_as_a_cluster_it_sees_an_edit_and_no_file_that_the_image_lacks(caller):
    look = "--no-network", "--", "sh", "-c", "cat draft.py .env; true"
    try:
        for draft in ("# first\n", "# second\n"):
            write_files(caller.project, {"draft.py": draft, ".env": "A=1\n"})
            assert caller.run("--as-cluster", *look).stdout == draft
        assert caller.run(*look).stdout == "# second\nA=1\n"
        digest, ask = manifest_digest(last_layout(caller.project)), ("--no-network", "printenv", "RAYFLAKE_DIGEST")
        assert caller.run(*ask).stdout == f"{digest}\n"
        write_files(caller.project, {"draft.py": "# third\n"})
        assert caller.run(*ask).stdout == f"{digest}-dirty\n"
    finally:
        for name in ("draft.py", ".env"):
            (caller.project / name).unlink()


def test_a_signal_reaches_the_command(caller):
    with started(caller, "--no-network", "bash", "-c", "trap 'exit 9' TERM; echo; while :; do sleep 1; done") as client:
        client.send_signal(signal.SIGTERM)
        assert client.wait(120) == 9


def test_a_killed_client_leaves_no_container(caller):
    with started(caller, "--no-network", "bash", "-c", "echo; sleep 600") as client:
        assert caller.containers()
        client.kill()
    wait_for("the container to go", lambda: not caller.containers(), timeout=120)


@with_podman_as_root
def test_a_port_is_on_the_loopback_unless_it_has_an_address(caller):
    serve = (
        "import http.server as h; s = h.HTTPServer(('', 8000), h.SimpleHTTPRequestHandler); print(); s.serve_forever()"
    )
    with started(caller, "-p", "8000", "-p", "0.0.0.0:8001:8000", "python", "-c", serve):
        assert "hello" in run(*caller.prefix, "curl", "--noproxy", "*", "-sS", "127.0.0.1:8000/hello.py").stdout
        listening = run(*caller.prefix, "ss", "-Htln").stdout.split()[3::5]
    assert sorted(listening) == ["0.0.0.0:8001", "127.0.0.1:8000"]


@with_podman_as_root
def test_the_tools_for_a_hung_run_work(caller):
    script = """
        tmux new-session -d 'tput colors; echo é; sleep 600'
        timeout 60 bash -c 'until tmux capture-pane -p | grep -x é; do sleep 0.05; done'
        tmux capture-pane -p | grep -x 256
        TERM=xterm-256color htop --max-iterations=1 | grep -a Tasks
        tmux new-window 'nano /tmp/note'
        timeout 60 bash -c 'until tmux capture-pane -p | grep "GNU nano"; do sleep 0.05; done'
        tmux send-keys ü C-s C-x
        timeout 60 bash -c 'until grep -sx ü /tmp/note; do sleep 0.05; done'
        strace -e trace=openat cat hello.py 2>&1 | grep 'openat(.*hello.py'
        jq -e '.packages | any(.name == "jq")' /usr/share/rayflake/inventory.json
        numactl --physcpubind="$(python -c 'import os; print(min(os.sched_getaffinity(0)))')" nproc | grep -x 1
        lsof -p $$ | grep 'cwd.*/workspace'
        git lfs pointer --file=hello.py | grep '^oid sha256:'
        ip -o -4 addr show lo | grep 'inet 127.0.0.1/8'
        python -c 'import os, socket; s = socket.create_server(("", 6379)); os.system("ss -tlnp")' |
          grep ':6379 .*python'
    """
    assert caller.run("--no-network", "bash", "-exo", "pipefail", "-c", script).stdout


# A stand-in for a GPU: the file that tells of WSL's driver, and a CDI device that only sets a variable.
_STAND_IN_GPU = """
mount -t tmpfs tmpfs "$1"
for path in /etc /usr/lib; do
  mkdir -p "$1$path" "$1$path.work"
  mount -t overlay overlay -o "lowerdir=$path,upperdir=$1$path,workdir=$1$path.work" $path
done
mkdir -p /etc/cdi /usr/lib/wsl/lib
touch /usr/lib/wsl/lib/libcuda.so.1
printf %s "$2" >/etc/cdi/stand-in.json
shift 2
exec "$@"
"""


@with_podman_as_root
def test_podman_takes_a_stand_in_gpu_from_cdi(caller, tmp_path):
    device = {"name": "all", "containerEdits": {"env": ["STAND_IN_GPU=given"]}}
    spec = json.dumps({"cdiVersion": "0.3.0", "kind": "nvidia.com/gpu", "devices": [device]})
    prefix = (*caller.prefix, "unshare", "--mount", "sh", "-ec", _STAND_IN_GPU, "-", tmp_path, spec)
    assert replace(caller, prefix=prefix).run("--no-network", "printenv", "STAND_IN_GPU").stdout == "given\n"


@pytest.mark.slow
@with_podman_as_root
def test_a_load_removes_the_image_of_a_deleted_project(caller):
    deleted = replace(caller, project=small_project(caller.project.with_name("deleted")))
    deleted.run("--no-network", "true")
    assert len(deleted.images()) == 1
    shutil.rmtree(deleted.project)
    shutil.rmtree(caller.project / ".rayflake/run")
    caller.run("--no-network", "true")
    assert (len(caller.images()), deleted.images()) == (1, [])


@with_podman_as_root
def test_a_new_image_replaces_the_old_and_can_be_removed(caller):
    (old,) = caller.images()
    write_files(caller.project, {"src/added.py": "print('from src')"})
    assert caller.run("--no-network", "python", "-c", "import added").stdout == "from src\n"
    (new,) = caller.images()
    assert new != old

    remove = "import pathlib, rayflake.run.loaded_images as m; print(*m.remove_loaded_images(pathlib.Path()))"
    # A Docker that doesn't answer is passed over.
    command = [*caller.prefix, f"DOCKER_HOST=unix://{caller.project.parent}/absent", sys.executable, "-c", remove]
    assert (run(*command, cwd=caller.project).stdout.split(), caller.images()) == ([new], [])


def test_a_store_that_would_fill_the_disk_is_refused_before_any_build(tmp_path):
    store = f'[storage]\ndriver = "vfs"\ngraphroot = "{tmp_path}/store"\nrunroot = "{tmp_path}/run"\n'
    write_files(tmp_path, {"storage.conf": store})
    variables = os.environ | {"CONTAINERS_STORAGE_CONF": str(tmp_path / "storage.conf")}
    project = small_project(tmp_path / "small")
    result = rayflake("run", "--project", project, "--no-network", "true", env=variables, check=False)
    assert_refused(result, "with vfs", 'driver = "overlay"')
    assert not (project / ".rayflake/eks").exists()


def _package(name, more=""):
    return f"""
        [build-system]
        requires = ["setuptools"]
        build-backend = "setuptools.build_meta"
        [project]
        name = "{name}"
        version = "1"
        requires-python = "==3.13.*"
        {more}
    """


WORKSPACE = {
    "pyproject.toml": 'tool.uv.workspace.members = ["trainer", "shared"]',
    "shared/pyproject.toml": _package("shared"),
    "shared/shared.py": "WORD = 'shared'",
    "trainer/pyproject.toml": _package(
        "trainer",
        'dependencies = ["shared"]\nscripts.train = "trainer:main"\n[tool.uv.sources]\nshared.workspace = true',
    ),
    "trainer/setup.py": """
import pathlib, setuptools
pathlib.Path("src/trainer/made").mkdir(exist_ok=True)
pathlib.Path("src/trainer/made/__init__.py").write_text("")
pathlib.Path("src/trainer/made/words.py").write_text("WORD = 'made'")
setuptools.setup(ext_modules=[setuptools.Extension("trainer.fast", ["fast.c"])])
""",
    "trainer/fast.c": """
#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", "compiled"};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
""",
    "trainer/src/trainer/__init__.py": """
import shared
from trainer import fast
from trainer.made import words
def main():
    print("source", fast.__doc__, words.WORD, shared.WORD)
""",
}


@pytest.mark.slow
def test_a_workspace_member_with_generated_modules_follows_each_kind_of_edit(tmp_path):
    root = write_files(tmp_path / "workspace", WORKSPACE)
    rayflake("lock", root / "trainer")

    def edit(name, word):
        (root / name).write_text(WORKSPACE[name].replace(word, word.upper()))

    with podman_as_root(tmp_path, root / "trainer") as caller:
        assert caller.run("--no-network", "train").stdout == "source compiled made shared\n"
        assert not [*root.glob("trainer/src/**/*.so"), *root.glob("trainer/src/**/words.py")]

        edit("trainer/src/trainer/__init__.py", "source")
        write_files(root, {"trainer/src/trainer/fast.cpython-313-x86_64-linux-gnu.so": "built for the host"})
        result = caller.run("--no-network", "train")
        assert (result.stdout, result.stderr) == ("SOURCE compiled made shared\n", "")

        edit("trainer/fast.c", "compiled")
        assert caller.run("--no-network", "train").stdout == "SOURCE COMPILED made shared\n"
        edit("shared/shared.py", "shared")
        assert caller.run("--no-network", "train").stdout == "SOURCE COMPILED made SHARED\n"
        assert len(caller.images()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("own", ["", "ipywidgets jupyterlab jupyter-server-proxy tensorboard"], ids=["added", "own"])
def test_the_workbench_opens_with_its_printed_address_alone(own, tmp_path):
    files = {"pyproject.toml": "[tool.rayflake]\nworkbench = true", "hello.py": ""}
    project = write_files(tmp_path / "project", files | {"requirements.txt": "\n".join(["six", *own.split()])})
    rayflake("lock", project)
    rayflake("fetch", project)
    with podman_as_root(tmp_path, project) as caller:

        def answer(url):
            return run(*caller.prefix, "curl", "-sw%{http_code}", url, check=False).stdout

        with subprocess.Popen(
            caller.command("--workbench"), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as client:
            try:
                files = client.stdout.readline().decode().strip().replace("/lab?", "/api/contents?")
                assert "hello.py" in wait_for("JupyterLab", lambda: (said := answer(files)).endswith("200") and said)
                assert answer(files.partition("?")[0]).endswith("403")
            finally:
                client.terminate()
        assert caller.containers() == []
