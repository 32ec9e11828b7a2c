"""Projects of uv, pip and the standard lock, from an installed CLI. An image holds what uv itself installs."""

import json
import secrets
import shutil

import pytest

from rayflake.locks.uv.host_python import python_for
from rayflake.model.project import load_project
from support.indexes import asking_for, publish_like_pytorch
from support.nix import behind, build_project
from support.podman import loaded, run_in
from support.process import run
from support.projects import (
    assert_refused,
    changed_layers,
    commit_all,
    git,
    last_layout,
    layers_of,
    manifest_digest,
    write_files,
)
from support.web import serving_folder

LIST_PACKAGES = """
import importlib.metadata as metadata, json, re
print(json.dumps({re.sub("[_.]", "-", each.name.lower()): each.version for each in metadata.distributions()}))
"""
HATCHLING = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
UV_BUILD = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'


def library(name, version="1", backend=HATCHLING):
    return f'[project]\nname = "{name}"\nversion = "{version}"\n{backend}'


def host_python(release, project):
    return python_for(load_project(project), [f"{release}.0", f"{release}.39"])


def in_podman(project):
    return loaded(last_layout(project), f"localhost/rayflake-test:{secrets.token_hex(4)}")


def assert_same_packages(image, venv):
    ours = json.loads(run_in(image, "python", "-Ic", LIST_PACKAGES).stdout)
    uvs = json.loads(run(venv / "bin/python", "-Ic", LIST_PACKAGES).stdout)
    assert uvs.items() <= ours.items()
    assert ours.keys() - uvs.keys() <= {"pip", "uv"}


def test_a_uv_workspace_on_python_312(cli, tmp_path):
    project = write_files(
        tmp_path / "repository/trainer",
        {
            "pyproject.toml": f"""
                [project]
                name = "trainer"
                version = "2.1"
                requires-python = ">=3.11,<3.13"
                dependencies = ["requests==2.32.3", "markupsafe", "shared", "colorama; os_name == 'nt'"]
                optional-dependencies = {{ old = ["six==1.15.0"], new = ["six==1.17.0"] }}
                scripts = {{ fit = "trainer:main" }}
                [dependency-groups]
                dev = ["iniconfig"]
                metrics = ["inflection"]
                [tool.uv]
                override-dependencies = ["idna==2.4"]
                conflicts = [[{{ extra = "old" }}, {{ extra = "new" }}]]
                workspace.members = ["members/*"]
                sources.shared.workspace = true
                [tool.rayflake]
                extras = ["old"]
                groups = ["main", "metrics"]
                {UV_BUILD}""",
            ".gitignore": "*.ckpt\nwandb/\n.venv\n",
            "src/trainer/__init__.py": "import shared\ndef main(): print(shared.WORD)",
            "src/trainer/last.ckpt": "",
            "wandb/run/code.py": "",
            "members/shared/pyproject.toml": library("shared"),
            "members/shared/shared/__init__.py": "import pkgutil\nWORD = pkgutil.get_data('shared', 'word').decode()",
            "members/shared/shared/word": "first",
        },
    )
    commit_all(project.parent)
    venv, python = tmp_path / "venv", host_python("3.12", project)
    options = f"--python {python} --no-default-groups --extra old --group metrics"
    cli.shell(f"uv sync {options}", project, {"UV_PROJECT_ENVIRONMENT": str(venv)})

    # No `rayflake lock` first, and the user's lock stays theirs.
    lock = (project / "uv.lock").read_bytes()
    said = cli.shell("rayflake lock --check && rayflake build", project).stderr
    assert "wandb/" in said.partition("Left what git ignores")[2]
    assert (project / "uv.lock").read_bytes() == lock
    assert not (project / "rayflake.lock").exists()
    with in_podman(project) as image:
        assert_same_packages(image, venv)
        script = "cd / && fit && python -V && find /workspace -name '*.ckpt' -o -name wandb && rayflake --version"
        word, version, cli_version = run_in(image, "bash", "-ec", script).stdout.splitlines()
        assert (word, version[:11], cli_version[:8]) == ("first", "Python 3.12", "rayflake")

    before = last_layout(project)
    (project / "members/shared/shared/word").write_text("second")
    cli.shell("rayflake build", project)
    assert changed_layers(before, last_layout(project)) == {"code"}
    assert layers_of(last_layout(project))["code"]["size"] < 30_000

    assert manifest_digest(build_project(project)) == manifest_digest(last_layout(project))
    cli.shell("rayflake lock && rayflake lock --check", project)


def test_uvs_sources_and_build_settings(cli, tmp_path):
    repository = commit_all(write_files(tmp_path / "git", {"in/pyproject.toml": library("ingit"), "in/ingit.py": ""}))
    write_files(tmp_path / "above", {"pyproject.toml": library("above", backend=UV_BUILD), "src/above/__init__.py": ""})
    setup = """
import inflection, os, setuptools, sys
open("tuned.py", "w").write(f"SEEN = {[inflection.__version__, os.environ['FLAVOUR']]}")
setuptools.setup(py_modules=["tuned"])
"""
    write_files(tmp_path / "tuned", {"pyproject.toml": library("tuned", backend=""), "setup.py": setup})
    unisolated = "import setuptools, six\nopen('near.py', 'w').write(f'SEEN = {six.__version__!r}')\n"
    unisolated += "setuptools.setup(py_modules=['near'])"
    write_files(tmp_path / "near", {"pyproject.toml": library("near", backend=""), "setup.py": unisolated})
    wheel = publish_like_pytorch(tmp_path / "site", "direct", "1", {"direct.py": ""})
    with serving_folder(tmp_path / "site") as address:
        project = write_files(
            tmp_path / "project",
            {
                "pyproject.toml": f"""
                    [project]
                    name = "varied"
                    dynamic = ["version"]
                    requires-python = ">=3.11"
                    dependencies = ["above", "ingit", "direct", "tuned", "near", "six==1.16.0", "inflection==0.5.0"]
                    scripts = {{ where = "varied:main" }}
                    [build-system]
                    requires = ["hatchling", "hatch-vcs"]
                    build-backend = "hatchling.build"
                    [tool.hatch]
                    version.source = "vcs"
                    build.hooks.vcs.version-file = "code/varied/_version.py"
                    build.targets.wheel.packages = ["code/varied"]
                    [tool.uv]
                    no-binary-package = ["six"]
                    no-build-isolation-package = ["near"]
                    extra-build-dependencies.tuned = [{{ requirement = "inflection", match-runtime = true }}]
                    extra-build-variables.tuned.FLAVOUR = "it's $plain"
                    config-settings-package.tuned."--build-option" = "--build-number=7"
                    [tool.uv.sources]
                    above.path = "../above"
                    tuned.path = "../tuned"
                    near.path = "../near"
                    ingit = {{ git = "file://{repository}", subdirectory = "in" }}
                    direct.url = "{address}/whl/cu128/{wheel.name}"
                    """,
                ".gitignore": "_version.py\n",
                "code/varied/__init__.py": "from ._version import version\ndef main(): print(version, __file__)",
            },
        )
        git(commit_all(project), "tag", "v4.5.6")
        cli.shell("uv lock", project)
        assert_refused(cli.shell("rayflake build", project, check=False), "ingit comes from git", "rayflake lock")
        cli.shell("rayflake lock && rayflake lock --check && rayflake build", project)

    script = """
import above, direct, importlib.metadata as metadata, ingit, near, tuned
is_numbered = "Build: 7" in metadata.distribution("tuned").read_text("WHEEL")
print(tuned.SEEN, near.SEEN, metadata.version("varied"), is_numbered)
"""
    with in_podman(project) as image:
        assert run_in(image, "python", "-c", script).stdout == """['0.5.0', "it's $plain"] 1.16.0 4.5.6 True\n"""
        assert run_in(image, "where").stdout == "4.5.6 /workspace/code/varied/__init__.py\n"
        packages = json.loads(run_in(image, "cat", "/usr/share/rayflake/inventory.json").stdout)["packages"]
    assert [package["file"] for package in packages if package["name"] == "six"] == ["six-1.16.0.tar.gz"]


def test_a_local_version_from_a_second_index_with_a_password(cli, tmp_path):
    password, token = f"p@ss{secrets.token_hex()}", secrets.token_hex()
    # A well-known name, whose public wheel must not be taken.
    for tag in ("cp313-cp313-manylinux_2_28_x86_64", "cp312-cp312-manylinux_2_28_x86_64", "cp313-cp313-win_amd64"):
        publish_like_pytorch(tmp_path / "site", "six", "1.17.0+cu128", {"six.py": f"print({token + tag!r})"}, tag=tag)
    login = {"UV_INDEX_PYTORCH_CU128_USERNAME": "me", "UV_INDEX_PYTORCH_CU128_PASSWORD": password}
    with serving_folder(tmp_path / "site", asking_for("me", password)) as address:
        text = f"""
            project = {{ name = "second", version = "1", requires-python = ">=3.11", dependencies = ["six", "idna"] }}
            [tool.uv]
            sources.six.index = "pytorch-cu128"
            index = [{{ name = "pytorch-cu128", url = "{address}/whl/cu128", explicit = true }}]
        """
        project = write_files(tmp_path / "project", {"pyproject.toml": text})
        cli.shell("rayflake lock", project, login)
        assert_refused(cli.shell("rayflake build", project, check=False), "could not download six-1.17.0+cu128", "401")
        said = cli.shell("rayflake build", project, login)
    with in_podman(project) as image:
        assert run_in(image, "python", "-c", "import idna, six").stdout == f"{token}cp313-cp313-manylinux_2_28_x86_64\n"
    derivations = [path for path in behind(project) if path.endswith(".drv")]
    assert run("grep", "-rl", password[4:], project, *derivations, check=False).stdout == ""
    assert password[4:] not in said.stderr


def test_requirements_on_python_311_without_a_pyproject(cli, tmp_path):
    publish_like_pytorch(tmp_path / "site", "six", "1.17.0+cu128", {"six.py": "print('from the second index')"})
    with serving_folder(tmp_path / "site") as address:
        files = {
            "requirements.txt": (
                f"# Training\r\n--extra-index-url {address}/whl/cu128\r\n\r\n-r requirements/base.txt\r\n"
                "-c requirements/limits.txt\r\nSix  # unpinned\r\n-e ./tools\r\npywin32; os_name == 'nt'\r\n"
            ),
            "requirements/base.txt": "Jinja2>=3\n",
            "requirements/limits.txt": "markupsafe<3\nnumpy<2\n",
            "tools/pyproject.toml": library("tools"),
            "tools/tools/__init__.py": "",
            ".python-version": "3.11.4\n",
            "train.py": "import jinja2, six, tools",
        }
        project = write_files(tmp_path / "project", files)
        assert_refused(cli.shell("rayflake build", project, check=False), "requirements.txt names no", "rayflake lock")
        # Nix will build it too, when the index is gone.
        cli.shell("rayflake lock && rayflake build && rayflake fetch", project)
        venv = tmp_path / "venv"
        cli.shell(f"uv venv --python 3.11 {venv} && uv pip install --python {venv} -r requirements.txt", project)
    assert (project / "requirements.txt").read_bytes() == files["requirements.txt"].encode()
    with in_podman(project) as image:
        assert_same_packages(image, venv)
        assert run_in(image, "python", "train.py").stdout == "from the second index\n"
    assert manifest_digest(build_project(project)) == manifest_digest(last_layout(project))


def test_a_pylock_that_uv_exported_and_a_setup_script_with_an_extension(cli, tmp_path):
    extension = """#include <Python.h>
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", "compiled"};
        PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }"""
    files = {
        "pyproject.toml": '[project]\nname = "mixed"\nversion = "1"\ndependencies = ["six"]\n[tool.uv]\npackage = true',
        "setup.py": "from setuptools import *\n"
        "setup(packages=['mixed'], ext_modules=[Extension('mixed.fast', ['c/fast.c'])])",
        "c/fast.c": extension,
        "mixed/__init__.py": "",
    }
    project = write_files(tmp_path / "project", files)
    cli.shell("uv export -qo pylock.toml && rm uv.lock && rayflake build", project)
    with in_podman(project) as image:
        script = "import mixed.fast, six; print(mixed.fast.__doc__, mixed.__file__)"
        assert run_in(image, "python", "-Ic", script).stdout == "compiled /workspace/mixed/__init__.py\n"


def test_a_fatal_finding_stops_a_new_project_until_it_is_mended_or_silenced(cli, tmp_path):
    text = 'project = { name = "vision", version = "1", dependencies = ["pyodbc==5.2.0"] }\n[tool.uv]\n'
    project = write_files(tmp_path / "project", {"pyproject.toml": text})
    result = cli.shell("uv lock && rayflake build", project, check=False)
    assert_refused(result, "would not work", "pyodbc", "libodbc.so.2", '"unixodbc"', "ignore-findings")
    assert not (project / ".rayflake/eks/oci").exists()
    (project / "pyproject.toml").write_text(text + '[tool.rayflake]\nignore-findings = ["library:pyodbc:*"]')
    assert "libodbc" not in cli.shell("rayflake build", project).stderr


@pytest.mark.slow
@pytest.mark.parametrize("python", ["3.10", "3.14"])
def test_the_oldest_and_the_newest_python(python, cli, tmp_path):
    text = f"""
        project = {{ name = "ends", version = "1", requires-python = "=={python}.*", dependencies = ["markupsafe"] }}
        tool.uv.no-binary-package = ["markupsafe"]
    """
    project = write_files(tmp_path / "project", {"pyproject.toml": text})
    assert "warning" not in cli.shell("rayflake lock && rayflake build", project).stderr
    script = """
        python -c 'import markupsafe._speedups, platform; print(platform.python_version())'
        python -m pip check; rayflake doctor; lscpu
    """
    with in_podman(project) as image:
        assert run_in(image, "bash", "-ec", script).stdout.startswith(f"{python}.")


TWO_WORKERS = """
import ray, torch
from ray.train import ScalingConfig, get_context
from ray.train.torch import TorchTrainer, prepare_model

def step():
    model = prepare_model(torch.nn.Linear(2, 1))
    model(torch.ones(2)).sum().backward()
    open(f"/tmp/rank-{get_context().get_world_rank()}", "w").write(torch.version.cuda)

def main():
    ray.init(log_to_driver=False, num_cpus=3, include_dashboard=False)
    TorchTrainer(step, scaling_config=ScalingConfig(num_workers=2)).fit()
    print(open("/tmp/rank-0").read(), open("/tmp/rank-1").read())
"""


@pytest.mark.slow
def test_a_uv_workspace_with_torch_for_cuda_12_trains_with_two_workers(cli, tmp_path):
    files = {
        "pyproject.toml": f"""
            [project]
            name = "trainer"
            version = "1"
            requires-python = "==3.12.*"
            dependencies = ["torch==2.8.0", "ray[train]==2.49.2", "loop"]
            scripts = {{ fit = "loop:main" }}
            [tool.uv]
            override-dependencies = ["click==8.1.8"]
            workspace.members = ["members/*"]
            sources.loop.workspace = true
            {UV_BUILD}""",
        "src/trainer/__init__.py": "",
        "members/loop/pyproject.toml": library("loop", backend=UV_BUILD),
        "members/loop/src/loop/__init__.py": TWO_WORKERS,
    }
    project = write_files(tmp_path / "project", files)
    said = cli.shell(f"uv lock --python {host_python('3.12', project)} && rayflake build --json", project)
    assert json.loads(said.stdout)["target"]["cuda"] == "12.8"
    assert "warning" not in said.stderr
    assert {"torch", "triton", "ray", "cublas", "cudnn", "nccl"} < layers_of(last_layout(project)).keys()
    with in_podman(project) as image:
        assert run_in(image, "fit", options=["--shm-size=1g"]).stdout.splitlines()[-1] == "12.8 12.8"
        run_in(image, "python", "-c", "import ctypes; ctypes.CDLL('/usr/local/cuda/lib64/libcudart.so')")
    shutil.rmtree(project)


@pytest.mark.slow
def test_requirements_with_verl_on_python_311(cli, tmp_path):
    files = {"requirements.txt": "verl\ntorch==2.8.0\n", ".python-version": "3.11\n"}
    project = write_files(tmp_path / "project", files)
    cli.shell("rayflake lock && rayflake build", project)
    with in_podman(project) as image:
        script = "import sys, verl.trainer.main_ppo, torch; print(sys.version[:4], torch.version.cuda)"
        assert run_in(image, "python", "-c", script).stdout.splitlines()[-1] == "3.11 12.8"
    shutil.rmtree(project)
