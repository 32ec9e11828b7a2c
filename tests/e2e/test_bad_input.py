"""Each fault gives a short error that names the package or file and the fix, from plain Nix as from the CLI."""

import os
import re
import secrets
from http.server import SimpleHTTPRequestHandler

import pytest

from support.nix import build_expression, call
from support.process import run
from support.projects import assert_refused, make_wheel, new_project, python_of, rayflake, small_project
from support.web import serving_folder

FAULTS = {
    "stale lock": ("pyproject.toml", '"six"', '"six", "idna"', ["poetry.lock is stale", "rayflake lock"]),
    "wrong hash": ("poetry.lock", r"(six-.*whl.*sha256:)....", r"\g<1>0000", ["six-1", "wrong hash", "--update"]),
    "no usable file": (
        "poetry.lock",
        r".*six-.*tar.gz.*|(?<=six-1.17.0-py2.py3-none)-any",
        "",
        ["six 1.17.0 has no usable file"],
    ),
    # With its own hash, a cache would rightly stand in for the file.
    "file gone": (
        "poetry.lock",
        r"six-1.17.0-py2.py3(.*sha256:)....",
        r"six-1.17.0-py3\g<1>0000",
        ["six-1.17.0-py3-none-any.whl is not on"],
    ),
    "old lock": ("poetry.lock", 'lock-version = "2.1"', 'lock-version = "2.0"', ["format 2.0", "rayflake lock"]),
    "other Python": ("poetry.lock", '">=3.11"\ncontent', '"~3.9"\ncontent', ["Python ~3.9", "requires-python"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_lock(fault, tmp_path):
    name, pattern, replacement, words = FAULTS[fault]
    project = small_project(tmp_path / "project")
    (project / name).write_text(re.sub(pattern, replacement, (project / name).read_text()))
    before = {file: file.read_bytes() for file in project.iterdir()}

    assert_refused(build_expression(call("mkPoetryEnv", project), check=False), *words)
    result = rayflake("build", project, check=False)
    assert_refused(result, *words)
    # Without the progress of what an empty store lacks.
    assert len([line for line in result.stderr.splitlines() if not line.startswith("[")]) < 10
    assert {file: file.read_bytes() for file in project.iterdir() if file.name != ".rayflake"} == before


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('groups = ["trian"]', ["no group `trian`", "main"]),
        ('extras = ["gpu"]', ["no extra `gpu`"]),
        ('native-packages = ["jq"]', ["rayflake.lock is stale", "rayflake lock"]),
        ('leave-out = { sux = ["x"] }', ["sux", "not in the image"]),
        ('leave-out = { six = ["seven.py"] }', ["six has no file", "seven.py"]),
        ('source.docopt.build-requires = ["cython"]', ["cython, which is not locked", "poetry add"]),
        ('source.docopt.patches = ["gone.patch"]', ["gone.patch", "does not exist"]),
        ('source.docopt.patches = ["hello.py"]', ["hello.py does not apply to docopt"]),
        ("source.dokopt.jobs = 1", ["dokopt", "not in poetry.lock"]),
    ],
)
def test_a_setting_that_does_not_fit_the_lock(settings, words, tmp_path):
    assert_refused(rayflake("build", small_project(tmp_path / "project", settings), check=False), *words)


@pytest.mark.parametrize("name", ["poetry.lock", "rayflake.lock"])
def test_a_lock_with_a_merge_conflict(name, tmp_path):
    project = small_project(tmp_path / "project")
    (project / name).write_text("<<<<<<< HEAD\n")
    for command in ("build", "lock"):
        assert_refused(rayflake(command, project, check=False), f"{project / name} is", "Restore it")


def test_a_broken_download_is_named_and_the_next_try_works(tmp_path):
    class Handler(SimpleHTTPRequestHandler):
        cut_short = False

        def copyfile(self, source, output):
            output.write(source.read(100 if self.cut_short else -1))

    token = secrets.token_hex()
    wheel = make_wheel(tmp_path / "served", "fragile", "1", {"fragile.py": f"print({token!r})"})
    with serving_folder(wheel.parent, Handler) as address:
        project = new_project(tmp_path / "project", f'dependencies = ["fragile @ {address}/{wheel.name}"]')
        Handler.cut_short = True
        result = build_expression(call("mkPoetryEnv", project), check=False)
        assert_refused(result, f"could not download {wheel.name}", "Run the command again")
        Handler.cut_short = False
        assert run(python_of(project), "-c", "import fragile").stdout.strip() == token


def test_a_full_disk_is_named_and_the_next_try_works(tmp_path):
    project = small_project(tmp_path / "project")
    rayflake("build", project, timeout=1800)
    tiny = tmp_path / "tiny"
    tiny.mkdir()
    script = 'mount -t tmpfs -o size=4m tmpfs "$1" && TMPDIR=$1 exec python -m rayflake build "$2"'
    # The first doesn't fit as the CLI's copy, and the second not as the layer's tar too.
    for megabytes in (8, 3):
        (project / "big.py").write_bytes(os.urandom(megabytes * 2**20))
        result = run("unshare", "--mount", "sh", "-c", script, "-", tiny, project, check=False)
        assert_refused(result, "the disk is full. Free space in", str(tiny))
    rayflake("build", project)
