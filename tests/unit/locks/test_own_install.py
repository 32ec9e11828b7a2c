"""When a backend must run, what it is given of Rust, and when a path dependency makes Poetry's lock stale."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.cli import main
from rayflake.locks.crates import crates_in
from rayflake.locks.own_layout import needs_backend
from rayflake.model.package import Crate
from rayflake_builders.wheel.reads import opened_in
from rayflake_core.errors import UserError
from support.process import run
from support.projects import make_wheel, write_files


@pytest.mark.parametrize(
    ("backend", "more", "files", "is_needed"),
    [
        ("hatchling.build", 'tool.hatch.build.targets.sdist.hooks.x = {}\ntool.hatch.envs.a.b = ""', {}, False),
        ("hatchling.build", "", {"hatch.toml": ""}, True),
        ("hatchling.build", "tool.hatch.build.some-new-key = 1", {}, True),
        ("hatchling.build", 'build-system.requires = ["hatchling>=1", "hatch-cython"]', {}, True),
        ("hatchling.build", 'project.dynamic = ["dependencies"]', {}, True),
        ("setuptools.build_meta", 'project.dynamic = ["readme"]', {"setup.cfg": "[flake8]"}, False),
        ("setuptools.build_meta", "", {"setup.cfg": "[options]\npackages = find:"}, True),
        ("poetry.core.masonry.api", "", {"setup.py": ""}, False),
        ("poetry.core.masonry.api", 'tool.poetry.build = "build.py"', {}, True),
        ("poetry.core.masonry.api", 'tool.poetry.scripts.go = { reference = "go.sh", type = "file" }', {}, True),
    ],
)
def test_any_setting_that_is_not_modelled_runs_the_backend(backend, more, files, is_needed, tmp_path):
    pyproject = tomllib.loads(f'project.version = "1"\nbuild-system.build-backend = "{backend}"\n{more}')
    assert needs_backend(write_files(tmp_path, files), pyproject) == is_needed


def test_what_any_program_opens_links_or_removes_counts_as_read(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a/read", "linked", "removed", "a/listed"], ""))
    with opened_in(tmp_path) as names:
        run("sh", "-c", "cat a/read && sleep 0.02 && ln linked new && rm removed && ls -lR", cwd=tmp_path)
    assert names == {"a/read", "linked", "removed"}


def entry(name, source):
    return f'[[package]]\nname = "{name}"\nversion = "1.0.0"\nsource = "{source}"\nchecksum = "{"a" * 64}"\n'


LOCK = entry("itoa", "registry+https://x.test/crates.io-index") + entry("fork", "git+https://x.test/fork#0")


@pytest.mark.parametrize("text", [LOCK, "\ufeff" + LOCK.replace("\n", "\r\n")])
def test_the_crates_are_those_of_each_cargo_lock_but_in_cargos_output(text, tmp_path):
    files = {"rust/Cargo.lock": text, "target/CACHEDIR.TAG": "", "target/Cargo.lock": LOCK.replace("itoa", "old")}
    assert crates_in("app", write_files(tmp_path, files)) == (Crate("itoa", "1.0.0", "a" * 64),)


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(at=st.integers(0, len(LOCK)), damage=st.sampled_from(['"', "/", "../", "\n", "=", "[", "1"]))
def test_a_damaged_cargo_lock_is_named_or_gives_plain_names(at, damage, tmp_path_factory):
    folder = write_files(tmp_path_factory.getbasetemp() / "cargo", {"Cargo.lock": LOCK[:at] + damage + LOCK[at:]})
    try:
        said = "".join(crate.name + crate.version for crate in crates_in("app", folder))
    except UserError as error:
        said = str(error).removeprefix("app: its Cargo.lock")[:3]
        assert said in (" is", " ha")
    assert "/" not in said


@pytest.mark.parametrize(
    ("edit", "is_stale"),
    [
        (("description = ''", "description = 'more'"), False),
        (("dependencies = [", "dependencies = ['idna', "), True),
        (("dependencies = [", "dependencies = ['pywin32; os_name == \"nt\"', "), False),
        (("alpha>=1", "alpha>=2"), True),
        (("'alpha>=1'", ""), True),
        (("fast = [", "fast = ['idna', "), True),
    ],
)
def test_a_poetry_path_dependency_whose_needs_change_makes_the_lock_stale(edit, is_stale, tmp_path, capsys):
    wheel = make_wheel(tmp_path / "wheels", "alpha", "1", {})
    library = "[project]\nname = 'lib'\nversion = '1'\ndescription = ''\ndependencies = ['alpha>=1']\n"
    library += "optional-dependencies.fast = ['alpha']\n"
    needs = f'python = "^3.11"\nlib.path = "lib"\nalpha.path = "wheels/{wheel.name}"'
    top = f"[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\n{needs}"
    project = write_files(tmp_path, {"pyproject.toml": top, "lib/pyproject.toml": library})
    assert main(["lock", str(project)]) == 0
    write_files(project, {"lib/pyproject.toml": library.replace(*edit, 1)})
    assert main(["lock", "--check", str(project)]) == is_stale
    assert ("the dependencies of lib have changed" in capsys.readouterr().err) == is_stale
