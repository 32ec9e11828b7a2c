"""The image's `uv`, with the real one behind it. A virtual environment stands in for the image's /usr."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from uv import find_uv_bin

import rayflake_node
from rayflake_node.uv_run.line import WITH_A_VALUE, Option, parse
from support.process import run
from support.projects import write_files
from support.uv_projects import uv
from support.uv_workspace import HELD, LACKING, PYPROJECT, script, uv_workspace

WRAPPER = """#!{python} -I
import sys
from pathlib import Path
sys.path.insert(0, {code!r})
from rayflake_node.uv_run.start import Places, main
sys.exit(main(Places({uv!r}, Path("{root}/usr/bin/python"), Path("{root}/choices.json"), Path(__file__))))
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("image")
    project = uv_workspace(root / "workspace")
    uv(project, "venv", "--quiet", f"--python={sys.executable}", root / "usr")
    uv(project, "pip", "install", "--quiet", f"--python={root}/usr", "base", "engine==2")
    # As in the image, the real one lies beside Python.
    (root / "usr/bin/uv").symlink_to(find_uv_bin())
    code = str(Path(rayflake_node.__file__).parents[1])
    choices = {"project": "app", "lock": "uv.lock", "extras": ["fast"], "groups": None}
    wrapper = WRAPPER.format(python=sys.executable, code=code, uv=find_uv_bin(), root=root)
    write_files(root, {"sbin/uv": wrapper, "choices.json": json.dumps(choices)})
    (root / "sbin/uv").chmod(0o755)
    return root


@pytest.fixture
def project(root, tmp_path):
    return shutil.copytree(root / "workspace", tmp_path / "job")


@pytest.fixture
def image_uv(root, project):
    def start(*words, text="", **variables):
        path = f"{root}/sbin:{root}/usr/bin:{os.environ['PATH']}"
        # No cache can be written there.
        stock = {"PATH": path, "HOME": os.devnull + "/home", "UV_PROJECT_ENVIRONMENT": "/usr", "UV_NO_SYNC": "1"}
        command, variables = [root / "sbin/uv", *words], stock | {"UV_OFFLINE": "1"} | variables
        return subprocess.run(command, cwd=project, env=variables, input=text, capture_output=True, text=True)

    return start


def outcome(result):
    return result.returncode, result.stdout.strip(), result.stderr


@pytest.mark.parametrize("line", HELD)
def test_a_line_that_the_image_holds_runs_on_it(image_uv, line):
    assert outcome(image_uv(*line.split())) == (0, "ran", "")


@pytest.mark.parametrize(("line", "words"), LACKING.items())
def test_any_other_stops_and_names_the_fix(image_uv, line, words):
    status, output, error = outcome(image_uv(*line.split()))
    assert (status, output) == (2, "")
    assert words in error


def test_with_no_lock_the_pyproject_says_what_an_extra_needs(image_uv, project):
    (project / "uv.lock").unlink()
    assert outcome(image_uv("run", "--extra=also-fast", "--extra=windows", "train.py")) == (0, "ran", "")
    assert "the extra `cloud`, which needs bucket." in image_uv("run", "--extra=cloud", "train.py").stderr
    assert "lacks built, for" in image_uv("run", "--package=built", "train.py").stderr
    (project / "pyproject.toml").unlink()
    assert outcome(image_uv("run", "--extra=fast", "train.py")) == (0, "ran", "")
    assert 'Set extras = ["fast", "plots"]' in image_uv("run", "--extra=plots", "train.py").stderr


def test_another_project_needs_its_own_dependencies_unless_it_waives_them(image_uv, project):
    write_files(project, {"other/pyproject.toml": 'project = { name = "other", dependencies = ["engine<2"] }'})
    assert "Write `uv run --no-sync`" in image_uv("run", "--project=other", "train.py").stderr
    assert outcome(image_uv("run", "--project=other", "--no-sync", "train.py")) == (0, "ran", "")


def test_the_projects_wishes_for_uv_and_python_stop_nothing(image_uv, project):
    pyproject = PYPROJECT.replace("[tool.uv]", '[tool.uv]\nrequired-version = "==0.1.2"')
    write_files(project, {"pyproject.toml": pyproject, ".python-version": "3.8"})
    assert outcome(image_uv("run", "--group=small", "train.py", UV_ISOLATED="1")) == (0, "ran", "")
    assert "needs painter==1" in image_uv("run", "--extra=plots", "train.py").stderr


def test_uv_downloads_in_spite_of_required_version_but_never_from_another_index(image_uv, project, root):
    write_files(project, {"uv.toml": 'required-version = "0.1.2"'})
    added = ["--with=painter", "--find-links=wheels", "python", "-c", "import painter, base; print('ran')"]
    assert image_uv("run", *added).stdout == "ran\n"
    assert "base==1" in image_uv("pip", "freeze", "--no-cache", f"--python={root}/usr").stdout
    write_files(project, {"uv.toml": 'required-version = "0.1.2"\nindex-url = "http://127.0.0.1:1"'})
    assert 'Add "uv==0.1.2" to the project\'s dependencies' in image_uv("run", *added).stderr


def test_a_command_that_is_not_there_is_named(image_uv):
    assert outcome(image_uv("run", "nosuch")) == (
        2,
        "",
        "rayflake: uv can't start `nosuch`: No such file or directory.\n",
    )


@pytest.mark.parametrize("saved", [lambda text: text.replace("\n", "\r\n"), "\ufeff{}".format], ids=["CRLF", "BOM"])
def test_a_scripts_dependencies_count_however_it_is_saved(image_uv, project, saved):
    (project / "saved.py").write_bytes(saved(script("painter")).encode())
    assert "lacks painter" in image_uv("run", "saved.py").stderr


def test_a_script_may_come_from_standard_input(image_uv):
    assert outcome(image_uv("run", "-", text=script("base"))) == (0, "ran", "")
    assert "lacks bucket" in image_uv("run", "-", text=script("base[bucket]")).stderr


@pytest.mark.parametrize("options", [[], ["--with=painter"]])
def test_a_uv_run_inside_another_is_checked_too(image_uv, options):
    result = image_uv("run", *options, "bash", "-c", "uv run --isolated train.py; uv run --extra old train.py")
    assert (result.returncode, result.stdout) == (2, "ran\n"), result.stderr


def test_the_command_has_its_callers_variables_and_uv_for_a_parent(image_uv):
    code = (
        "import os, json; print(json.dumps([dict(os.environ), open(f'/proc/{os.getppid()}/cmdline').read()])); exit(7)"
    )
    result = image_uv("run", "--isolated", "python", "-c", code, UV_FROZEN="1")
    variables, parent = json.loads(result.stdout)
    ours = {name: value for name, value in variables.items() if re.match("UV_(?!RUN_)|RAY_", name)}
    assert ours == {"UV_PROJECT_ENVIRONMENT": "/usr", "UV_NO_SYNC": "1", "UV_OFFLINE": "1", "UV_FROZEN": "1"}
    assert (result.returncode, parent.split("\0")[:3]) == (7, ["uv", "run", "python"])


def test_what_the_line_adds_is_given_to_rays_workers_too(image_uv, project):
    write_files(project, {"job.env": "LEVEL='a b'"})
    show = "import os, base{}; print(os.environ.get('LEVEL'), os.environ['RAY_ENABLE_UV_RUN_RUNTIME_ENV'])"
    assert outcome(image_uv("run", "--env-file", "job.env", "python", "-c", show.format(""))) == (0, "a b 1", "")
    added = image_uv("run", "--isolated", "--with", "painter", "python", "-c", show.format(", painter"))
    assert added.stdout == "None 1\n", added.stderr
    assert "the image lacks painter, so uv downloads" in added.stderr


def test_uv_sync_changes_nothing_unless_it_is_given_an_environment_of_its_own(image_uv, tmp_path):
    assert "nothing is installed" in image_uv("sync", "--frozen", "--extra=fast").stderr
    own = {"UV_PROJECT_ENVIRONMENT": str(tmp_path / "own"), "UV_NO_SYNC": "0", "HOME": str(tmp_path)}
    own["UV_PYTHON"] = sys.executable
    result = image_uv("run", "--extra=plots", "python", "-c", "import painter; print(painter.__file__)", **own)
    assert result.stdout.startswith(str(tmp_path / "own")), result.stderr


def test_every_option_has_a_value_here_if_it_has_one_for_uv():
    completions = run(find_uv_bin(), "generate-shell-completion", "fish").stdout
    found = re.findall(r'(?m)subcommand (run|sync)"(?: -s (\w))? -l ([\w-]+)(.*)', completions)
    assert len(found) > 100
    for action, letter, name, rest in (each for each in found if each[::2] != ("sync", "script")):
        has_value = bool(re.search(r" -r( -[fF]\b.*)?$", rest))
        for spelling in filter(None, [letter and f"-{letter}", f"--{name}"]):
            assert parse([action, spelling, "word"], {}).command == (() if has_value else ("word",)), spelling


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(
    st.lists(st.builds(Option, st.sampled_from(sorted(WITH_A_VALUE)), st.text()) | st.just(Option("--isolated"))),
    st.lists(st.text()),
    st.booleans(),
)
def test_options_are_read_back_and_the_commands_own_are_left_alone(options, arguments, is_joined):
    words = [word for each in options for word in ([str(each)] if is_joined else each) if word is not None]
    line = parse(["run", *words, "train.py", *arguments], {})
    assert (line.options, line.command) == (tuple(options), ("train.py", *arguments))


def test_another_python_is_refused_however_it_is_named(image_uv, root):
    for name in ("3.9", f"{root}/usr/bin/python3.9", "cpython-3.9.1-linux-x86_64-gnu", "pypy@3.9"):
        assert "asks for Python 3.9" in image_uv("run", "--python", name, "train.py").stderr, name
    for name in ("python", "python3", f"python3.{sys.version_info.minor}"):
        assert outcome(image_uv("run", "--python", f"{root}/usr/bin/{name}", "train.py")) == (0, "ran", "")
