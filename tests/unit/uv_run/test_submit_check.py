"""`submit` comes to the image's own verdict on each `uv run` that it can find, with no image."""

import shlex
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.cli import main
from rayflake.jobs.command.shell_commands import commands_of
from rayflake.jobs.command.shell_words import UNKNOWN
from rayflake.jobs.command.uv_lines import check_uv_lines
from rayflake.model.project import load_project
from rayflake.plan import planner
from rayflake.plan.outline import outline_of
from rayflake_core.errors import UserError
from support.process import run
from support.projects import write_files
from support.uv_workspace import HELD, LACKING, uv_workspace


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    folder = uv_workspace(tmp_path_factory.mktemp("project"))
    return folder, planner.make_plan(load_project(folder))


@pytest.fixture
def check(planned, tmp_path, monkeypatch, capsys):
    folder, plan = shutil.copytree(planned[0], tmp_path / "project"), planned[1]
    monkeypatch.setattr(planner, "make_plan", lambda _: plan)

    def verdict(command, files=None, variables=None):
        write_files(folder, files or {})
        held = [str(file.relative_to(folder)) for file in folder.rglob("*") if file.name != ".env"]
        try:
            check_uv_lines(command, variables or {}, load_project(folder), outline_of(plan, [], None), held)
        except UserError as error:
            return f"stopped: {error}"
        return capsys.readouterr().err

    return verdict


@pytest.mark.parametrize("line", HELD)
def test_a_line_that_the_image_holds_passes(check, line):
    assert check(shlex.join(["uv", *line.split()])) == ""


@pytest.mark.parametrize(("line", "words"), LACKING.items())
def test_any_other_is_refused_in_the_images_words(check, line, words):
    said = check(shlex.join(["uv", *line.split()]))
    assert said.startswith("stopped")
    assert words in said


@pytest.mark.parametrize(
    "text",
    [
        'set -x\r\n: "${KIND:=plots}"\r\nuv run --isolated \\\r\n  --extra "$KIND" -m train a="[\'$HOME\']" $@\r\n',
        'FLAGS=(--isolated)\nFLAGS+=(--extra plots)\nexec env A=1 timeout 5h uv run "${FLAGS[@]}" train.py | tee log',
        'RUN="uv run --extra plots"\nfor seed in 1 2; do SEED=$seed $RUN train.py || exit 1; done',
        'main() { uv run --extra "$1" train.py; }\nmain "${2:-plots}"',
        'HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\nsource "$HERE/names.sh"\ncd "$HERE/.."; bash "$INNER"',
        'set -euo pipefail; set +x; uv run "$@" --extra "${1:-plots}" train.py',
        "cd scripts && ./direct",
        "uv run bash -euo pipefail -c 'cd /workspace/members/heavy; uv run python'",
    ],
)
def test_it_follows_a_launch_script(check, text):
    files = {
        "scripts/run.sh": text,
        "scripts/names.sh": "INNER=scripts/inner.sh",
        "scripts/inner.sh": "uv run lacking.py",
        "scripts/direct": "#!/usr/bin/env -S uv run --script\n# /// script\n# dependencies = ['painter']\n# ///\n",
    }
    said = check("bash scripts/run.sh", files)
    assert said.startswith("stopped")
    assert "uv in scripts/" in said
    assert "painter" in said


def test_submit_stops_before_it_builds_or_asks_a_cluster(planned, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write_files(shutil.copytree(planned[0], tmp_path / "project"), {"run.sh": "uv run lacking.py"}))
    # This project has no Ray, and there is no cluster to ask for its context.
    monkeypatch.setattr("rayflake.plan.text.note_on_ray", lambda *_: None)
    monkeypatch.setattr("rayflake.jobs.places.kubectl_for", lambda *_: SimpleNamespace(context="c", namespace="n"))
    assert main(["submit", "--to=docker://127.0.0.1:1/app", "--", "bash", "run.sh"]) == 1
    assert "uv in run.sh, line 1: the image lacks painter" in capsys.readouterr().err


def test_the_jobs_variables_come_before_a_scripts_defaults(check):
    files = {"run.sh": "\nuv run --extra ${KIND:-plots} train.py"}
    assert "uv in run.sh, line 2: the image lacks the extra `plots`" in check("sh run.sh", files)
    assert check("KIND=fast sh run.sh") == check("sh run.sh", variables={"KIND": "fast"}) == ""


@pytest.mark.parametrize(
    "text",
    ["if [ -n $PLOT ]; then LINE; fi", "[ -f plots.png ] && LINE", "LINE || true", "case $1 in draw) LINE;; esac"],
)
def test_a_line_that_may_not_run_gets_a_warning(check, text):
    said = check(text.replace("LINE", "uv run --extra plots train.py"))
    assert said.startswith("rayflake: warning: uv in the command: the image lacks the extra `plots`")


@pytest.mark.parametrize(
    "text",
    [
        "# LINE\necho LINE\ncat <<END\nLINE\nEND\nunused() { LINE; }\nexit\nLINE",
        'KIND=plots; if [ -n "$GPU" ]; then KIND=fast; fi; uv run --extra $KIND train.py',
        "source /etc/site.sh; uv run --extra ${KIND:-plots} train.py",
        'eval "$(site-settings)"; uv run --extra ${KIND:-plots} train.py',
        "set -e -- fast; uv run --extra ${1:-plots} train.py",
        'f() { if [ "$1" = plots ]; then shift; fi; uv run --extra $1 train.py; }; f plots fast',
        'f() { uv run --extra ${1:-fast} train.py $2; }; f "" plots',
        "if [ -d /scratch ]; then export UV_PROJECT_ENVIRONMENT=/scratch/venv; fi; uv sync --extra plots",
        "set -a; UV_PROJECT_ENVIRONMENT=/tmp/venv; set +a; uv sync --extra plots",
        "declare -x UV_PROJECT_ENVIRONMENT=/tmp/venv; uv sync --extra plots",
        pytest.param("true && " * 600 + "true", id="a long chain"),
        "cd /mnt/other && LINE",
        "UV_NO_SYNC=0 UV_PROJECT_ENVIRONMENT=/tmp/venv LINE",
    ],
)
def test_what_it_cannot_know_is_left_to_the_image(check, text):
    assert check(text.replace("LINE", "uv run --extra plots train.py")) == ""


def test_a_pythons_path_counts_only_if_it_is_the_images(check):
    assert "asks for Python 3.9" in check("uv run --python /usr/bin/python3.9 train.py")
    assert check("uv run --python /opt/old/bin/python3.9 --extra plots train.py") == ""


def test_a_script_that_calls_itself_is_read_once():
    text = b"stage() { stage; ./me one; }; stage; bash ./me two; uv run train.py"
    assert [each.words[0] for each in commands_of("bash me", "/", {}, lambda _: text)].count("uv") == 1


def test_it_names_a_download_and_an_env_file_that_stays_at_home(check):
    assert "warning: uv in the command: the image lacks painter, so uv" in check("uv run --with painter train.py")
    assert "stopped" in check("uv run --env-file .env train.py", {".env": "A=1"})
    assert check("uv run --env-file .env train.py", variables={"UV_NO_ENV_FILE": "1"}) == ""


PIECES = [
    "a",
    "--b=c",
    "'$A  x'",
    '"q $A"',
    '"$A $B"',
    "$A",
    "${B}",
    "${C:-d}",
    '"${C:-$B}"',
    r"\$",
    r'"\"\x"',
    '"${L[@]}"',
]


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join), min_size=1, max_size=4))
def test_the_words_are_those_that_bash_makes(words):
    text = f"A='one two'; B=b; L=(x 'y z'); printf '%s\\n' {' '.join(words)}"
    (command,) = commands_of(text, "/", {}, lambda _: None)
    if UNKNOWN not in "".join(command.words):
        assert command.words[2:] == run("bash", "-c", text).stdout.splitlines()


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(
    st.lists(st.sampled_from([*PIECES, *"(){}|&;\n\"'`$= ", "bash ", "./me ", "uv run ", "cd ", "f() ", "f ", "-c "]))
)
def test_no_script_breaks_it_or_keeps_it_going(pieces):
    text = "".join(pieces)
    assert all(command.words for command in commands_of(text, "/", {}, lambda _: text.encode()))
