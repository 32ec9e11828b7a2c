"""Projects whose backend must run, and locks that only a backend can tell to be stale."""

import json
import os
import shutil
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from rayflake.image.own_version import version_from_git
from support.nix import build_expression, call
from support.podman import load, podman, run_in
from support.process import run
from support.projects import assert_refused, commit_all, git, last_layout, manifest_digest, rayflake, write_files
from support.uv_projects import uv, uv_lock
from support.web import serving_folder

HEAD = '[project]\nname = "app"\nrequires-python = ">=3.11"\n'
RAN = "app-editable"


def system(backend, *requires):
    return f'[build-system]\nrequires = {json.dumps(requires)}\nbuild-backend = "{backend}"\n'


MATURIN = system("maturin", "maturin>=1,<2")


def build(project):
    return rayflake("build", project, timeout=1800).stderr


@contextmanager
def shell_in(project):
    image = load(project / ".rayflake/eks/oci", f"localhost/rayflake-test:{project.name}")
    yield lambda script: run_in(image, "bash", "-ec", script, options=["--workdir=/"]).stdout.split()
    podman("rmi", image)


def test_a_setup_script_beside_requirements_runs_again_only_for_what_it_read(tmp_path):
    setup = """
import setuptools
words = lambda name: open(name).read().split()
setuptools.setup(
    name="app", version=words("about/release")[0], install_requires=words("requirements.txt") + words("about/more"),
    extras_require={"web": ["idna"]}, packages=["app"], package_dir={"app": "code"}, scripts=["tools/start"],
)"""
    files = {
        "setup.py": setup,
        "requirements.txt": "six\n",
        "about/release": "2.5",
        "about/more": "",
        "pyproject.toml": '[tool.rayflake]\nextras = ["web"]',
        "code/__init__.py": "WORD = 'first'",
        "tools/start": "#!/usr/bin/env python\nimport app, idna, six, importlib.metadata as m\n"
        "print(app.WORD, app.__file__, m.version('app'))",
    }
    project = write_files(tmp_path / "scripted", files)
    rayflake("lock", project)
    build(project)
    assert "[1/" not in build(write_files(project, {"code/__init__.py": "WORD = 'second'"}))
    with shell_in(project) as shell:
        assert shell("start") == ["second", "/workspace/code/__init__.py", "2.5"]

    stale = write_files(project, {"about/more": "iniconfig"})
    assert_refused(rayflake("build", stale, check=False), "rayflake.lock is stale", "app needs iniconfig")
    assert_refused(rayflake("lock", "--check", stale, check=False), "rayflake.lock is stale")


@pytest.mark.slow
def test_a_kept_result_gives_the_image_that_nix_builds_afresh(tmp_path):
    hook = '[tool.hatch.build.targets.wheel]\nshared-data."assets" = "share/app"\n'
    text = f'{HEAD}version = "1"\n{system("hatchling.build", "hatchling")}{hook}'
    files = {"pyproject.toml": text, "src/app/__init__.py": "", "assets/a.txt": "one"}
    build(project := uv_lock(write_files(tmp_path / "kept", files)))
    assert RAN in build(write_files(project, {"assets/b.txt": "two"}))
    assert RAN in build(write_files(project, {"assets/a.txt": "three"}))
    assert "[1/" not in build(write_files(project, {"src/app/__init__.py": "# edited"}))
    with shell_in(project) as shell:
        assert shell("cat /usr/share/app/*") == ["threetwo"]
    afresh = build_expression(f"({call('mkImage', project)}).oci").stdout.strip()
    assert manifest_digest(tmp_path / afresh) == manifest_digest(last_layout(project))


@pytest.mark.slow
@pytest.mark.parametrize("place", [".", "lib"])
def test_a_new_dependency_in_a_setup_script_makes_uvs_lock_stale(place, tmp_path):
    setup = "import setuptools\nsetuptools.setup(py_modules=[], install_requires={})".format
    computed = 'version = "1"\ndynamic = ["dependencies"]\n' + system("setuptools.build_meta", "setuptools")
    files = {"pyproject.toml": f'{HEAD}version = "1"\ndependencies = ["lib"]\n[tool.uv.sources]\nlib.path = "lib"'}
    files[f"{place}/pyproject.toml".removeprefix("./")] = HEAD.replace("app", place.strip(".") or "app") + computed
    project = uv_lock(write_files(tmp_path, files | {f"{place}/setup.py": setup(["six"])}))
    rayflake("lock", "--check", project)
    write_files(project, {f"{place}/setup.py": setup(["six", "idna>=3"])})
    assert_refused(rayflake("lock", "--check", project, check=False), "uv.lock is stale")
    assert_refused(rayflake("build", project, check=False), "uv.lock is stale", "needs idna>=3")
    rayflake("lock", project)
    rayflake("lock", "--check", project)
    build(project)


@pytest.mark.slow
def test_an_edit_of_an_example_leaves_the_package_above_it_alone(tmp_path):
    files = {"pyproject.toml": f'{HEAD}version = "1"\n{system("hatchling.build", "hatchling")}', "app/__init__.py": ""}
    example = '[project]\nname = "demo"\nversion = "1"\ndependencies = ["app"]\n[tool.uv.sources]\napp.path = "../.."'
    project = write_files(tmp_path, files | {"examples/demo/pyproject.toml": example}) / "examples/demo"
    build(uv_lock(write_files(project, {"train.py": ""})))
    assert "[1/" not in build(write_files(project, {"train.py": "import app"}))


@pytest.mark.slow
def test_a_version_with_no_tag_is_setuptools_scms_and_is_named(tmp_path):
    text = f'{HEAD}dynamic = ["version"]\n{system("setuptools.build_meta", "setuptools", "setuptools-scm")}'
    files = {"pyproject.toml": f"{text}[tool.setuptools_scm]", "app/__init__.py": "", ".gitignore": "*.egg-info"}
    project = uv_lock(commit_all(write_files(tmp_path / "untagged", files)))
    theirs = uv(project, "tool", "run", f"--python={sys.executable}", "setuptools-scm").stdout.strip()
    assert version_from_git(project).version == theirs
    assert f"app gets the version {theirs}, since it takes that from git's tags" in build(project)
    git(project, "tag", "v3.1")
    assert "warning" not in build(project)
    with shell_in(project) as shell:
        assert shell("pip list --format=freeze | grep ^app") == ["app==3.1"]
    shutil.rmtree(project / ".git")
    assert "app gets the version 0.0.0, since" in build(project)


EXTENSION = """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", "compiled"};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }"""
POETRY = '[tool.poetry]\nname = "app"\nversion = "1"\ndependencies.python = "^3.11"\n'
POETRY_SYSTEM = system("poetry.core.masonry.api", "poetry-core", "setuptools")
COMPILED = {
    "poetry-script": {
        "pyproject.toml": f'{POETRY}build.script = "make.py"\n{POETRY_SYSTEM}',
        "make.py": "import os, sysconfig\n"
        "os.system(f\"gcc -shared -fPIC -I{sysconfig.get_path('include')} fast.c -o app/fast.so\")",
    },
    "poetry-setup": {
        "pyproject.toml": f'{POETRY}build = {{ script = "make.py", generate-setup-file = true }}\n{POETRY_SYSTEM}',
        "make.py": "import setuptools\n"
        "def build(options): options['ext_modules'] = [setuptools.Extension('app.fast', ['fast.c'])]",
    },
    "meson": {
        "pyproject.toml": f'{HEAD}version = "1"\n{system("mesonpy", "meson-python")}',
        "meson.build": "project('app', 'c')\npy = import('python').find_installation(pure: false)\n"
        "py.extension_module('fast', 'fast.c', install: true, subdir: 'app')\n"
        "py.install_sources('app/__init__.py', subdir: 'app')",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", COMPILED)
def test_an_extension_lies_beside_the_source(kind, tmp_path):
    project = write_files(tmp_path / kind, COMPILED[kind] | {"fast.c": EXTENSION, "app/__init__.py": "# app"})
    rayflake("lock", project)
    build(project)
    with shell_in(project) as shell:
        script = "python -c 'import app.fast; print(app.fast.__doc__, app.__file__)'"
        assert shell(script) == ["compiled", "/workspace/app/__init__.py"]


def with_a_crate(folder, name, number, cargo):
    """A program in Rust, whose Cargo.lock names a crate of the public registry."""
    files = {
        "Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\nitoa = "1"',
        "src/main.rs": f'fn main() {{ println!("{{}}", itoa::Buffer::new().format({number})) }}',
        "pyproject.toml": HEAD.replace("app", name) + f'version = "1.0.0"\n{MATURIN}',
    }
    run(cargo, "generate-lockfile", cwd=write_files(folder, files), env=os.environ | {"PATH": str(cargo.parent)})
    return folder


@pytest.mark.slow
def test_rust_in_the_project_and_in_a_source_archive(tmp_path):
    project = tmp_path / "rusty"
    files = {"Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nitoa = "1"', "src/main.rs": ""}
    uv_lock(write_files(project, files | {"pyproject.toml": f'{HEAD}version = "1.0.0"\n{MATURIN}'}))
    rayflake("lock", project)
    assert_refused(rayflake("build", project, timeout=1800, check=False), "Rust lacks a crate", "Cargo.lock")
    # That build has made the locked cargo.
    rust = json.loads((project / "rayflake.lock").read_bytes())["rust"]
    record = "{name}-{version}-{build}.json".format(**next(each for each in rust if each["name"] == "rust"))
    cargo = next(Path("/nix/store").glob(f"*-rust/conda-meta/{record}")).parents[1] / "bin/cargo"

    with tarfile.open(with_a_crate(project, "app", 7, cargo) / "tool-1.0.0.tar.gz", "w:gz") as archive:
        source = with_a_crate(tmp_path / "tool", "tool", 8, cargo)
        archive.add(source, "tool-1.0.0")
    with serving_folder(project) as address:
        text = f'{HEAD}version = "1.0.0"\ndependencies = ["tool @ {address}/tool-1.0.0.tar.gz"]\n{MATURIN}'
        rayflake("lock", write_files(project, {"pyproject.toml": text}))
        build(project)
    with shell_in(project) as shell:
        assert shell("app; tool; command -v cargo || ls /workspace/target || echo none") == ["7", "8", "none"]
