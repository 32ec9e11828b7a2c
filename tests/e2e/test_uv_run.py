"""`uv run` takes the image's packages, and nothing in `rayflake run` reaches the host's virtual environments."""

import sys
import tempfile
from pathlib import Path

import pytest

from support.engines import give_away, podman_as_root
from support.podman import run_in
from support.process import run
from support.projects import make_wheel, rayflake, state_of, write_files

ENVIRONMENTS = [".venv", "tools/deep/er/my env", "member/venv"]
WORKSPACE = {
    "pyproject.toml": """
        [project]
        name = "app"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["six"]
        optional-dependencies = { more = ["six"], absent = ["idna"] }
        [tool.uv.workspace]
        members = ["member"]
        [tool.rayflake]
        python = "3.13"
    """,
    "member/pyproject.toml": '[project]\nname = "member"\nversion = "1"\nrequires-python = ">=3.11"',
    "train.py": "import six; print(six.__file__)",
    "inline.py": "# /// script\n# dependencies = ['six']\n# ///\nimport six; print(six.__file__)",
}
LONE_MEMBER = """
    project = { name = "trainer", version = "1", dependencies = ["six"] }
    tool.uv.sources.six.workspace = true
"""
IMAGES_SIX = "/usr/lib/python3.13/site-packages/six.py"


@pytest.fixture(scope="module")
def caller():
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory(prefix="rayflake-uv-") as name:
        (folder := Path(name)).chmod(0o755)
        project = write_files(folder / "project", WORKSPACE)
        rayflake("lock", project)
        rayflake("fetch", project)
        # Neither this Python nor that of the environments is in the image.
        write_files(project, {".python-version": "3.12"})
        for environment in ENVIRONMENTS:
            run(sys.executable, "-m", "venv", "--without-pip", project / environment)
        with podman_as_root(folder, project) as caller:
            yield caller


@pytest.fixture
def untouched(caller):
    def state():
        files = {path: content for path, content in state_of(caller.project).items() if ".rayflake" not in path.parts}
        return files, {path for path in caller.project.iterdir() if path.name != ".rayflake"}

    before = state()
    yield
    assert state() == before


def bash(caller, script, *options):
    return caller.run("--no-network", *options, "bash", "-ec", script).stdout.split()


def test_uv_run_takes_the_images_packages_whatever_its_flags(caller, untouched):
    flags = ["", "--frozen", "--locked", "--extra more", "--isolated", "--package member", "--no-project"]
    commands = [f"uv run {each} python train.py" for each in flags]
    # As when the project is a member, and the rest of its workspace lies outside the mounted folder.
    member = f"mkdir /tmp/member; echo '{LONE_MEMBER}' >/tmp/member/pyproject.toml"
    commands.append(f"{member}; uv run --project /tmp/member --package trainer train.py")
    commands += ["uv run train.py", "uv run -m train", "uv run inline.py", "cd member; uv run ../train.py"]
    assert bash(caller, "\n".join(commands), "-e", "PYTHONDONTWRITEBYTECODE=1") == [IMAGES_SIX] * len(commands)


def test_so_does_a_plain_container_with_a_read_only_root_and_any_user(caller):
    caller.run("--no-network", "true")
    script = """
        uv run --locked --isolated --extra more train.py; env -i bash -lc 'uv run --isolated train.py'
        uv run sh -c 'uv run --isolated train.py'; TMPDIR=/usr uv run --group dev inline.py
        uv run --extra absent train.py 2>&1 || echo $?
    """
    options = ["--read-only", "--user=4321:0"]
    *places, cause, fix, status = run_in(*caller.images(), "bash", "-ec", script, options=options).stdout.splitlines()
    assert (places, status) == ([IMAGES_SIX] * 4, "2")
    assert "lacks the extra `absent`, which needs idna==" in cause
    assert 'Set extras = ["absent"]' in fix


def test_pip_adds_to_the_locks_packages_and_replaces_none(caller, tmp_path):
    caller.run("--no-network", "true")
    make_wheel(tmp_path, "six", "9", {"six.py": "", "six-9.data/scripts/uv": "#!/bin/sh\necho from home"})
    make_wheel(tmp_path, "added", "1", {"added.py": "print('added')"})
    tmp_path.chmod(0o755)
    script = "pip install -q --no-index /mnt/*.whl; python train.py; uv run -m added; /usr/bin/env uv run train.py"
    result = run_in(*caller.images(), "bash", "-ec", script, options=[f"--volume={tmp_path}:/mnt"])
    assert result.stdout.split() == [IMAGES_SIX, "added", IMAGES_SIX]


def test_no_tool_reaches_an_environment_of_the_host(caller, untouched, tmp_path):
    wheel = make_wheel(tmp_path, "six", "9", {"six.py": ""})
    script = f"""
        export UV_OFFLINE=1
        for each in {" ".join(f'"{each}"' for each in ENVIRONMENTS)}; do
          UV_PROJECT_ENVIRONMENT=$each uv sync --frozen || true
          uv venv --clear --force "$each" || true
          python -m venv --without-pip --clear "$each" || true
          pip install --no-index --ignore-installed --prefix "$each" /mnt/{wheel.name} || true
          rm -rf "$each" || true
          find "$each" -mindepth 1 >&3
        done 3>&1 >&2
    """
    assert bash(caller, script, "-v", f"{wheel}:/mnt/{wheel.name}") == []


def test_an_environment_that_is_new_since_the_last_run_is_hidden_too(caller):
    caller.run("--no-network", "true")
    give_away(added := write_files(caller.project / "tools/deep/conda", {"conda-meta/history": "kept"}))
    assert bash(caller, "rm -rf tools/deep/conda/*; ls -A tools/deep/conda") == []
    assert (added / "conda-meta/history").read_text() == "kept"


def test_uv_pip_still_installs_into_an_environment_of_the_containers_own(caller, tmp_path):
    wheel = make_wheel(tmp_path, "six", "9", {"six.py": ""})
    script = f"""
        uv venv -q /tmp/own; . /tmp/own/bin/activate
        uv pip install -q --offline /mnt/{wheel.name}; python train.py; uv run --active train.py
        uv run train.py
        # As Ray makes it for a job's `pip` runtime_env.
        uv venv -q --system-site-packages /tmp/job; . /tmp/job/bin/activate
        uv pip install -q --offline /mnt/{wheel.name}; uv run train.py
    """
    installed = "/tmp/own/lib/python3.13/site-packages/six.py"
    assert bash(caller, script, "-v", f"{wheel}:/mnt/{wheel.name}") == [
        installed,
        installed,
        IMAGES_SIX,
        installed.replace("own", "job"),
    ]
