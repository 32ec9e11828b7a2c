"""What the CLI gives depends on the image's system, and not on the one that it runs on. None of this is a Mac."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tomllib

import pytest

from support.aarch64 import aarch64_in
from support.caches import cache_without
from support.nix import ROOT, copy_of
from support.process import run
from support.projects import commit_all, rayflake, write_files

# A wheel for each CPU, a package for each CPU alone, and one for macOS.
NEEDS = [
    "markupsafe==3.0.2",
    "six==1.17.0; platform_machine == 'x86_64'",
    "iniconfig==2.1.0; platform_machine == 'aarch64'",
    "idna==3.10; sys_platform == 'darwin'",
]
HEAD = f'[project]\nname = "case"\nversion = "1"\nrequires-python = "~=3.13.0"\ndependencies = {json.dumps(NEEDS)}\n'
PROJECTS = {
    "uv": {"pyproject.toml": f'{HEAD}[tool.rayflake]\nnative-packages = ["tree"]'},
    "poetry": {"pyproject.toml": f"{HEAD}[tool.poetry]\npackage-mode = false"},
    "requirements": {"requirements.txt": "\n".join([*NEEDS, "docopt==0.6.2"]), ".python-version": "3.13"},
}


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    yield aarch64_in(folder := tmp_path_factory.mktemp("arm") / "aarch64")
    shutil.rmtree(folder)


@pytest.mark.slow
@pytest.mark.parametrize("kind", PROJECTS)
def test_lock_and_plan_give_the_same_on_aarch64_and_with_no_nix(kind, arm, tmp_path):
    assert run(arm.python, "-c", "import platform; print(platform.machine())").stdout == "aarch64\n"
    # As on a Mac, the temporary folder lies behind a link.
    (tmp_path / "private").mkdir()
    (tmp_path / "tmp").symlink_to("private")
    programs = tmp_path / "programs"
    programs.mkdir()
    for name, program in (("git", shutil.which("git")), ("python3", sys.executable)):
        (programs / name).symlink_to(program)
    variables = os.environ | {"PATH": str(programs), "TMPDIR": str(tmp_path / "tmp")}

    def outcome(command, name):
        project = commit_all(write_files(tmp_path / name, PROJECTS[kind] | {"train.py": ""}))
        command("lock", project, env=variables)
        said = [command("plan", project, option, env=variables).stdout for option in ("--json", "--packages")]
        return said, {file.name: file.read_text() for file in project.glob("*.lock")}

    said, locks = outcome(arm.rayflake, "there")
    assert (said, locks) == outcome(rayflake, "here")
    files = {each["name"]: each["file"] for each in json.loads(said[0])["packages"]}
    assert files["markupsafe"].endswith("x86_64.whl")
    assert files.keys() & {"six", "iniconfig", "idna"} == {"six"}


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["aarch64-apple-darwin", "x86_64-apple-darwin", "aarch64-manylinux_2_28"])
def test_all_that_the_cli_needs_has_a_wheel_for(platform, tmp_path):
    needs = "\n".join(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    options = "--only-binary=:all:", f"--python-platform={platform}", f"--python={sys.executable}"
    assert "zstandard==" in run("uv", "pip", "compile", *options, "-", input=needs, cwd=tmp_path).stdout


@pytest.mark.slow
def test_the_cli_calls_nothing_that_python_lacks_on_macos(tmp_path):
    said = run("mypy", "--platform=darwin", f"--cache-dir={tmp_path}", "python/rayflake", cwd=ROOT, check=False).stdout
    assert "source files" in said
    # What runs on a node or in the sandbox is for Linux.
    faults = [line for line in said.splitlines() if ": error:" in line]
    assert [line for line in faults if "/on_node/" not in line and "rayflake_node/" not in line] == []


def test_a_signal_ends_the_children_where_only_ps_lists_them():
    program = """if True:
        import subprocess
        from rayflake_core import signals

        signals._IS_LINUX = False
        with signals.ending_children_on_signals():
            subprocess.run(["sh", "-c", "(echo ready; sleep 60); true"])
    """
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as command:
        assert command.stdout.readline() == b"ready\n"
        command.terminate()
        # Its output ends only when every process has.
        assert command.communicate(timeout=30)[0] == b""
    assert command.returncode == -signal.SIGTERM


@pytest.mark.slow
def test_an_aarch64_python_with_no_nix_gives_the_same_image(arm, tmp_path):
    text = f"""
        [project]
        name = "case"
        version = "1"
        requires-python = "==3.12.13"
        dependencies = {json.dumps(["markupsafe==3.0.2", "six==1.17.0", "ray[default]"])}
        [tool.rayflake]
        native-packages = ["udunits2"]
    """
    rayflake("lock", project := write_files(tmp_path / "here", {"pyproject.toml": text, "train.py": ""}))
    # It has the downloads, and makes every layer itself.
    expected, variables = rayflake("build", project, timeout=1800).stdout, cache_without(tmp_path, "layer-")
    there = arm.rayflake("build", copy_of(project, tmp_path / "there"), env=variables, timeout=3600)
    assert "Making layer-python" in there.stderr
    assert there.stdout == expected


@pytest.mark.slow
def test_gzip_and_lazy_layers_are_compressed_alike_on_aarch64(arm):
    program = """if True:
        import hashlib, io, sys
        from pathlib import Path
        from rayflake_make.blob import Blob
        from rayflake_make.lazy.spans import write_spans
        from rayflake_make.recipe import Packing

        chunks = [Path(name).read_bytes() for name in sys.argv[1:]]
        Blob(whole := io.BytesIO(), Packing("gzip")).add(chunks)
        write_spans(chunks, [0, 2**20, 2**22], in_spans := io.BytesIO())
        print(*(hashlib.sha256(each.getvalue()).hexdigest() for each in (whole, in_spans)))
    """
    arguments = "-c", program, os.path.realpath(sys.executable), *sorted(ROOT.glob("python/**/*.py"))
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    assert run(arm.python, *arguments, env=variables).stdout == run(sys.executable, *arguments, env=variables).stdout
