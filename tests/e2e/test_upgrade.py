"""`rayflake upgrade` with real images, on small projects that have the first release's native pins."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from rayflake.locks.record import record_of
from rayflake.locks.stock import stock_native
from rayflake.model.package import by_name
from rayflake.model.project import load_project
from rayflake.plan.planner import make_plan
from rayflake.template import TEMPLATE
from rayflake.upgrade.proposal import propose
from support.nix import FIXTURES, copy_of
from support.projects import (
    assert_refused,
    built,
    manifest_digest,
    new_project,
    rayflake,
    state_of,
    with_first_native_pins,
    write_files,
)

PYPROJECT = '[project]\nname = "small"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["six"]\n[tool.uv]\n'


@pytest.fixture
def project(tmp_path):
    rayflake("lock", write_files(tmp_path / "small", {"pyproject.toml": PYPROJECT, "src/hello.py": ""}))
    return with_first_native_pins(tmp_path / "small")


def on_a_terminal(project, answer):
    """Returns the status and the output. `answer` is text to type, or a signal."""
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "rayflake", "upgrade"]
    options = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
    # A test runner in the background passes on that Ctrl-C is ignored.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=project / "src", **options) as upgrade:
        shown = b""
        while not shown.endswith(b"[y/N] "):
            more = upgrade.stdout.read(4096)
            assert more, shown.decode()
            shown += more
        if isinstance(answer, str):
            os.write(ours, answer.encode())
        else:
            upgrade.send_signal(answer)
        shown += upgrade.communicate()[0]
    os.close(ours)
    os.close(theirs)
    return upgrade.returncode, shown.decode()


def test_it_shows_the_change_from_the_last_build_and_writes_on_a_yes(project):
    old = built(project)
    before = state_of(project)
    status, shown = on_a_terminal(project, "y\n")
    assert status == 0, shown
    assert f"A  {manifest_digest(old)}  the last build" in shown
    assert "+ strace (conda)" in shown
    assert [file.name for file, content in state_of(project).items() if before.get(file) != content] == [
        "rayflake.lock"
    ]

    rayflake("lock", project, "--check")
    report = json.loads(rayflake("diff", old, built(project), "--json").stdout)
    assert f"B  {report['b']['digest']}" in shown
    assert f"Each node will pull {report['bytes']['pull'] / 1e6:,.1f} MB" in shown


@pytest.mark.slow
def test_without_a_yes_every_file_stays(project):
    before = state_of(project)
    foreseen = rayflake("upgrade", project, "--dry-run").stdout
    assert (state_of(project), (project / ".rayflake").exists()) == (before, False)
    old = built(project)
    assert f"A  {manifest_digest(old)}  the old locks" in foreseen

    before = state_of(project)
    assert_refused(rayflake("upgrade", project, check=False), "nothing was written", "--yes")
    assert on_a_terminal(project, "\n")[0] == 1
    assert on_a_terminal(project, signal.SIGINT)[0] == 130
    assert state_of(project) == before

    failing = '[tool.rayflake]\npatches.six = ["wrong.patch"]\n'
    patch = "--- a/six.py\n+++ b/six.py\n@@ -1 +1 @@\n-absent\n+present\n"
    before = state_of(write_files(project, {"pyproject.toml": PYPROJECT + failing, "wrong.patch": patch}))
    assert_refused(rayflake("upgrade", project, "--yes", check=False), "patch", "is as it was")
    assert state_of(project) == before


@pytest.mark.slow
def test_a_build_of_other_locks_is_the_old_image_only_when_named(project):
    other = built(project)
    rayflake("lock", write_files(project, {"pyproject.toml": PYPROJECT.replace("six", "six==1.16.0")}))
    # That also added the native packages that the upgrade is to bring.
    with_first_native_pins(project)
    assert re.search(r"A  \S+  the old locks", rayflake("upgrade", project, "--dry-run").stdout)
    assert "-> 1.16.0" in rayflake("upgrade", project, "--yes", "--from", other).stdout
    assert "has every stock pin" in rayflake("upgrade", project).stdout


def upgraded_locks(folder, scratch):
    project = load_project(folder)
    proposal = propose(project, make_plan(project), TEMPLATE, scratch)
    proposal.draft.adopt()
    rayflake("lock", folder, "--check")
    plan = make_plan(load_project(folder))
    return proposal, by_name(plan.native), {each.name: each.version for each in plan.packages}


@pytest.mark.slow
def test_native_additions_and_limits_keep_their_pins(tmp_path):
    exact, loose = ["tree 2.1.*", "jq 1.6.*", "nano 8.*"], ["tree", "jq <1.8", "nano"]
    folder = new_project(tmp_path / "project", f'[tool.rayflake]\npython = "3.14"\nnative-packages = {exact}')
    old = json.loads((folder / "rayflake.lock").read_bytes())
    before = record_of(load_project(folder))
    text = (folder / "pyproject.toml").read_text().replace(str(exact), str(loose))
    write_files(folder, {"pyproject.toml": text, "rayflake.lock": json.dumps(old | {"specs": loose})})

    proposal, native, _ = upgraded_locks(folder, tmp_path / "draft")
    kept, stock = by_name(before.packages), stock_native("3.14", "2.34")
    expected = {"tree": kept, "jq": kept, "nano": stock, "python": stock}
    assert {name: native[name].file for name in expected} == {name: expected[name][name].file for name in expected}
    assert re.search(
        r"^jq \(native\) is 1\.6.*`native-packages` asks for jq <1\.8", "\n".join(proposal.not_taken), re.M
    )


@pytest.mark.slow
def test_a_project_of_the_first_release_takes_the_real_stock_pins(tmp_path):
    """The locks alone: its image is the stock image's size."""
    folder = copy_of(FIXTURES / "released/trainer", tmp_path / "trainer")
    text = (folder / "pyproject.toml").read_text()
    for added in ('"humanize==4.9.0", "six==1.16.0",', '"humanize",'):
        rayflake("lock", write_files(folder, {"pyproject.toml": text.replace('"peft;', f'{added} "peft;')}))

    proposal, native, wheels = upgraded_locks(folder, tmp_path / "draft")
    stock = make_plan(load_project(TEMPLATE))
    assert wheels == {each.name: each.version for each in stock.packages} | {"humanize": "4.9.0"}
    assert (native, proposal.not_taken) == (by_name(stock.native), [])
