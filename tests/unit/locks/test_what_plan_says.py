"""A valid lock is never refused, and `plan` and `lock` say what a user needs to know. The index is on loopback."""

import os
import re
import subprocess
import sys
import tomllib

import pytest

from rayflake.cli import main
from rayflake.locks.pip.indexes import Indexes
from rayflake.locks.pip.internals import PUBLIC_INDEX
from rayflake.locks.poetry.lock import content_hash
from rayflake.locks.uv.lock import UvLock
from rayflake.model.project import load_project
from support.indexes import make_source_archive, write_pages
from support.nix import FIXTURES, ROOT
from support.projects import commit_all, make_wheel, write_files
from support.uv_projects import uv_lock
from support.web import serving_folder

BACKEND = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for name, version, options in (
        ("six", "1", {}),
        ("six", "2", {}),
        ("ray", "2", {}),
        ("trainer", "1", {"requires": ["ray"]}),
        ("nixl", "1", {"requires": ["kernels"]}),
        ("kernels", "1", {"tag": "py3-none-manylinux_2_28_x86_64"}),
        ("dd", "1.0", {}),
        ("cc", "1.0b1", {}),
        ("numpy", "1", {"tag": "cp312-cp312-manylinux_2_17_x86_64"}),
        ("numpy", "1", {"tag": "cp311-cp311-manylinux_2_17_x86_64"}),
        ("modern", "1", {"tag": "py3-none-manylinux_2_35_x86_64"}),
    ):
        make_wheel(site / name, name, version, {}, **options)
    for file, version in (("dd-1.0.tar.bz2", "1.0"), ("cc-1.0-beta.1.tar.gz", "1.0b1"), ("numpy-1.tar.gz", "1")):
        make_source_archive(site / file.partition("-")[0], file, file.partition("-")[0], version)
    make_source_archive(site / "flash-attn", "flash_attn-2.tar.gz", "flash-attn", "2")
    return write_pages(site)


@pytest.fixture(scope="module")
def index(site):
    with serving_folder(site) as address:
        yield address


@pytest.fixture
def project(tmp_path, index, monkeypatch):
    monkeypatch.delenv("UV_OFFLINE")

    def write(dependencies, more="", uv="", *, with_index=True):
        head = f'[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = {dependencies}'
        table = f'[tool.uv]\nindex = [{{ url = "{index}", default = true }}]\n{uv}' if with_index else ""
        return write_files(tmp_path / "project", {"pyproject.toml": f"{head}\n{more}\n{table}\n"})

    return write


@pytest.fixture
def says(capsys):
    def run(*command, status=0):
        capsys.readouterr()
        assert main(list(map(str, command))) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


def test_an_entry_with_no_file_for_another_system_stops_nothing(project, plan, says):
    folder = uv_lock(project(["nixl"], uv="""override-dependencies = ["kernels ; sys_platform == 'never'"]"""))
    assert plan(folder)["wheels"] == {"nixl": "1"}
    says("lock", project(["six", "kernels ; sys_platform == 'darwin'"]))
    assert 'name = "kernels"' in (folder / "uv.lock").read_text()
    assert plan(folder)["wheels"] == {"six": "2"}


def test_an_oddly_named_source_archive_beside_a_wheel_stops_nothing(project, plan):
    assert plan(uv_lock(project(["dd", "cc==1.0b1"])))["wheels"] == {"cc": "1.0b1", "dd": "1.0"}


@pytest.mark.parametrize(
    "uv", ["sources.lib.path = 'third/lib'", "sources.lib.workspace = true\nworkspace.members = ['third/*']"]
)
def test_a_submodule_that_is_not_checked_out_is_named_where_it_is_needed(uv, project, plan, says):
    extra = 'optional-dependencies.fast = ["lib"]'
    folder = project(["six"], extra, uv)
    library = f'[project]\nname = "lib"\nversion = "1"\n{BACKEND}'
    write_files(folder, {"third/lib/pyproject.toml": library, ".gitmodules": '[submodule "l"]\n\tpath = third/lib\n'})
    (uv_lock(folder) / "third/lib/pyproject.toml").unlink()
    if "workspace" not in uv:
        assert plan(folder)["wheels"] == {"six": "2"}
    project(["six"], f'{extra}\n[tool.rayflake]\nextras = ["fast"]', uv)
    for command in ("plan", "lock"):
        said = says(command, folder, status=1).err
        assert "third/lib is not checked out. Run `git submodule update" in said
    assert (folder / "uv.lock").exists()


def test_the_default_groups_but_for_dev_are_installed(project, plan):
    groups = '[dependency-groups]\ndev = ["dd"]\ngpu = ["six==1"]\n'
    folder = uv_lock(project([], groups, 'default-groups = ["dev", "gpu"]'))
    assert plan(folder)["wheels"] == {"six": "1"}
    project([], groups + '[tool.rayflake]\ngroups = ["main"]', 'default-groups = ["dev", "gpu"]')
    assert plan(folder)["wheels"] == {}


@pytest.mark.parametrize("requirements", [False, True])
@pytest.mark.parametrize("setting", ["index-url", "find-links", "uv"])
def test_lock_follows_the_index_of_pip_or_uv(setting, requirements, project, site, index, plan, says, monkeypatch):
    folder = project(["six"], with_index=False)
    write_files(folder, {"requirements.txt": "six"} if requirements else {})
    settings = {"index-url": f"index-url = {index}", "find-links": f"no-index = true\nfind-links = /gone\n  {site}/six"}
    write_files(folder.parent, {"pip.conf": f"[global]\n{settings.get(setting, 'index-url = http://127.0.0.1:1')}"})
    monkeypatch.setenv("PIP_CONFIG_FILE", str(folder.parent / "pip.conf"))
    if setting == "uv":
        write_files(folder.parent, {"uv/uv.toml": f'index-url = "{index}"'})
        monkeypatch.setenv("XDG_CONFIG_HOME", str(folder.parent))
    assert says("lock", folder).out.startswith(f"Locked {1 if requirements else 2} Python and ")
    report = plan(folder)
    assert (report["lock"], report["wheels"]) == ("requirements.txt" if requirements else "uv.lock", {"six": "2"})
    if setting != "uv":
        assert not any(place in (folder / "rayflake.lock").read_text() for place in (index, site.name))


@pytest.mark.parametrize("pin", ["my-environment", "3.l2", "3.13t", "pypy@3.10", "/usr/bin/python", ">=3.12,<"])
def test_a_python_version_file_that_gives_no_version_is_refused(pin, project, refusal):
    said = refusal(write_files(uv_lock(project([])), {".python-version": pin}), "plan")
    assert f".python-version: images have an ordinary CPython of some version, not {pin}." in said


def test_a_wheel_by_address_must_fit_the_glibc(project, index, plan, says):
    folder = uv_lock(project([f"modern @ {index}/modern/modern-1-py3-none-manylinux_2_35_x86_64.whl"]))
    assert "the wheel of modern needs glibc 2.39" in says("plan", folder, status=1).err
    says("lock", folder)
    assert plan(folder)["target"]["glibc"] == "2.39"


@pytest.mark.parametrize("requirements", [False, True])
def test_lock_prefers_a_python_that_has_the_wheels_and_keeps_to_it(requirements, project, index, plan, says):
    folder = project(["numpy"])
    write_files(folder, {"requirements.txt": f"-i {index}\nnumpy"} if requirements else {})
    assert "Choosing Python 3.12: for 3.13, numpy would be compiled." in says("lock", folder).err
    assert plan(folder)["target"]["python"] == "3.12"
    write_files(project([]), {"requirements.txt": f"-i {index}\nsix"} if requirements else {})
    says("lock", folder)
    assert plan(folder)["target"]["python"] == "3.12"
    says("lock", project(["numpy"] * (not requirements), '[tool.rayflake]\npython = "3.13"'))
    assert plan(folder)["target"]["python"] == "3.13"


def test_a_plan_without_ray_says_where_ray_is(project, says):
    tables = 'optional-dependencies = { rl = ["trainer"], other = ["six"] }\n[dependency-groups]\ngpu = ["ray"]\n'
    folder = uv_lock(project([], tables))
    note = "The image has no Ray, which is in the extra `rl` and the group `gpu`. "
    note += 'Choose one under [tool.rayflake], as in extras = ["rl"].'
    assert says("plan", folder).out.splitlines()[0] == note
    assert "no Ray" not in says("plan", project([], tables + '[tool.rayflake]\nextras = ["rl"]')).out
    assert 'The image has no Ray. Add "ray[default,train]"' in says("plan", uv_lock(project([]))).out
    assert "no Ray, which is in the group `image`." in says("plan", poetrys_main_group(folder.parent)).out


def test_what_will_not_work_comes_first_and_the_packages_on_request(project, says):
    folder = write_files(uv_lock(project(["six"], "[tool.pixi]")), {"environment.yml": "", "train.py": ""})
    starts = ["The image has no Ray", "warning: environment.yml is not read", "warning: tool.pixi is not read"]
    starts += ["eks, from uv.lock", "Packages: 1 from the lock", "The project itself", "Code: took"]
    lines = says("plan", folder).out.splitlines()
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts
    assert "six 2" in says("plan", folder, "--packages").out

    (folder / "lost.py").symlink_to("/nowhere")
    command = [sys.executable, "-m", "rayflake", "plan", folder]
    both = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (both.returncode, both.stdout.startswith("rayflake: lost.py is a link")) == (1, True), both.stdout


def test_a_folder_with_only_a_conda_environment_is_told_so(tmp_path, says):
    assert "environment.yml is not read" in says("plan", write_files(tmp_path, {"environment.yml": ""}), status=1).err


def poetrys_main_group(parent):
    text = (ROOT / "pyproject.toml").read_text().replace('groups = ["image"]', "")
    return write_files(parent / "poetry", {"pyproject.toml": text, "poetry.lock": (ROOT / "poetry.lock").read_text()})


def test_plan_shows_what_it_can_before_it_asks_for_a_lock(project, says):
    shown = says("plan", project(["six", "numpy"], f'[tool.rayflake]\npython = "3.13"\n{BACKEND}'), status=1)
    assert shown.out.startswith("eks, from uv.lock: x86_64, Python 3.13")
    assert "uv.lock does not exist. Run `rayflake lock`." in shown.err
    folder = uv_lock(project(["six", "numpy"], f'[tool.rayflake]\npython = "3.13"\n{BACKEND}'))
    shown = says("plan", folder, "--packages", status=1)
    assert "numerics: numpy 1 (from source)" in shown.out.splitlines()
    assert "Installed from /workspace: app 1." in shown.out.splitlines()
    assert "numpy is built from source, and rayflake.lock doesn't have its build backends" in shown.err
    assert says("plan", folder, "--json", status=1).out == ""
    shown = says("plan", project(["six"]), "--packages", status=1)
    assert ("six 2" in shown.out, "uv.lock is stale" in shown.err) == (True, True)
    assert "The project itself is not installed" in says("plan", uv_lock(folder)).out


def test_a_cuda_extension_needs_its_architectures(project, says, plan):
    says("lock", folder := project(["flash-attn"]))
    for command in ("plan", "build"):
        said = says(command, folder, status=1).err
        assert "under [tool.rayflake.source.flash-attn]" in said
        assert 'build-requires = ["torch"]' in said
        assert "skip its kernels in `environment`" in said
    for architectures in (["9.0"], []):
        project(["flash-attn"], f"[tool.rayflake.source.flash_attn]\ncuda-architectures = {architectures}")
        assert plan(folder)["wheels"] == {"flash-attn": "2"}


def test_a_conflict_between_extras_names_the_two(project, says):
    extras = 'optional-dependencies = { old = ["six==1"], new = ["six==2"], third = ["dd"] }\n'
    conflicts = 'conflicts = [[{ extra = "old" }, { extra = "new" }]]'
    folder = uv_lock(project([], extras + '[tool.rayflake]\nextras = ["old", "third", "new"]', conflicts))
    said = says("plan", folder, status=1).err
    assert ("`old`" in said, "`new`" in said, "third" in said) == (True, True, False)


def test_a_conflict_in_a_poetry_lock_names_the_two(tmp_path, says):
    pyproject = '[project.optional-dependencies]\n[tool.rayflake]\nextras = ["old", "third", "new"]'
    entries = [
        f'[[package]]\nname = "six"\nversion = "{version}"\ngroups = ["main"]\nmarkers = \'extra == "{extra}"\'\n'
        for extra, version in (("old", 1), ("new", 2))
    ]
    metadata = f'[metadata]\nlock-version = "2.1"\ncontent-hash = "{content_hash(tomllib.loads(pyproject))}"'
    lock = "".join(entries) + f"[extras]\nold = []\nnew = []\nthird = []\n{metadata}"
    said = says("plan", write_files(tmp_path, {"pyproject.toml": pyproject, "poetry.lock": lock}), status=1).err
    assert "`new` and `old` need six at 1 and 2 at once" in said


def test_lock_warns_when_git_ignores_its_file(project, says):
    folder = commit_all(write_files(project(["six"]), {".gitignore": "*.lock\n"}))
    assert "git ignores rayflake.lock" in says("lock", folder).err
    assert "git ignores" not in says("lock", write_files(folder, {".gitignore": "*.lock\n!rayflake.lock\n"})).err


def test_a_reader_that_leaves_early_gets_no_complaint():
    command = [sys.executable, "-m", "rayflake", "plan", FIXTURES / "small"]
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=variables) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_lock_from_pips_mirror_is_current_beside_an_explicit_index_on_any_machine(project, index, says, monkeypatch):
    explicit = f'[[tool.uv.index]]\nname = "torch"\nurl = "{index}/torch"\nexplicit = true'
    folder = project(["six"], explicit, with_index=False)
    with monkeypatch.context() as patch:
        patch.setenv("PIP_INDEX_URL", f"{index}/A1b2C3d4E5f6G7h8/simple")
        assert "A1b2" not in says("lock", folder, status=1).err
        patch.setenv("PIP_INDEX_URL", index)
        says("lock", folder)
    says("lock", "--check", folder)


def test_a_lock_of_the_public_index_is_not_moved_to_pips(project, index):
    folder = uv_lock(project(["six"]))
    text = (folder / "uv.lock").read_text()
    for locked_at, keeps in ((PUBLIC_INDEX, True), (index, False)):
        write_files(folder, {"uv.lock": re.sub('registry = ".*?"', f'registry = "{locked_at}"', text)})
        assert UvLock(load_project(folder)).keeps_to_the_public_index(Indexes(extra=(index,))) == keeps


def test_a_new_value_of_a_variable_needs_a_lock_unless_it_is_a_token(project, index, says, plan, monkeypatch):
    line = f"six @ {index}/six/six-${{RELEASE}}-py3-none-any.whl?key=${{OUR_TOKEN}}"
    folder = write_files(project([]), {"requirements.txt": line})
    monkeypatch.setenv("RELEASE", "2")
    monkeypatch.setenv("OUR_TOKEN", 'hunter+two/=="')
    says("lock", folder)
    assert "hunter" not in (folder / "rayflake.lock").read_text()
    monkeypatch.setenv("OUR_TOKEN", "another")
    assert plan(folder)["wheels"] == {"six": "2"}
    monkeypatch.setenv("RELEASE", "1")
    assert "has changed since it was locked" in says("plan", folder, status=1).err


def test_an_editable_package_behind_a_link_out_of_the_project_is_built_whole(project, plan, says):
    folder = project(["gym"], uv="sources.gym = { path = 'gym', editable = true }")
    write_files(folder.parent, {"gym/pyproject.toml": f'[project]\nname = "gym"\nversion = "1"\n{BACKEND}'})
    (folder / "gym").symlink_to("../gym")
    assert [each["layer"] for each in plan(uv_lock(folder))["packages"] if each["name"] == "gym"] == ["folders"]


def test_a_workspace_with_no_project_at_its_root_is_locked_for_its_members_python(tmp_path, index, says, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "rayflake.locks.uv.lock.python_for", lambda _, versions: asked.append(versions[0]) or sys.executable
    )
    member = '[project]\nname = "member"\nversion = "1"\nrequires-python = ">=3.10,<3.12"'
    write_files(
        tmp_path,
        {"pyproject.toml": '[tool.uv]\nno-index = true\nworkspace.members = ["m/*"]', "m/a/pyproject.toml": member},
    )
    main(["lock", str(tmp_path)])
    assert asked == ["3.11.0"]
