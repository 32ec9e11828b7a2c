"""`rayflake plan` and `rayflake lock`, with the real uv and wheels in a folder. Nothing here needs an index or Nix."""

import hashlib
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from poetry.packages.locker import Locker

from rayflake.cli import main
from rayflake.image.build import building
from rayflake.locks.access import login_for
from rayflake.locks.own_layout import needs_backend
from rayflake.locks.pip.lock import _declared_by
from rayflake.locks.pip.requirements_file import read_requirements
from rayflake.locks.poetry.lock import content_hash
from rayflake.model.package import PUBLIC
from rayflake.model.plan import PlannedPackage
from rayflake.model.project import load_project
from rayflake.plan.layers import wheel_layer
from rayflake.plan.planner import make_plan
from support.indexes import publish_like_pytorch
from support.projects import make_wheel, write_files
from support.uv_projects import uv, uv_lock, uv_locked, with_uv
from support.web import serving_folder

FIXTURES = Path(__file__).parents[2] / "fixtures"
quick = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@pytest.fixture
def project(tmp_path):
    wheels = tmp_path / "project/wheels"
    for name, version in (("alpha", "1"), ("alpha", "2"), ("beta", "1"), ("tester", "1")):
        make_wheel(wheels, name, version, {f"{name}.py": ""})
    make_wheel(wheels, "modern", "1", {}, tag="py3-none-manylinux_2_35_x86_64")
    make_wheel(wheels, "windows", "1", {}, tag="py3-none-win_amd64")
    make_wheel(wheels, "nvidia_cuda_runtime_cu12", "12.8.90", {}, tag="py3-none-manylinux2014_x86_64")
    return wheels.parent


def copy_of(fixture, folder):
    """Writable, though the tests may run from the store."""
    return write_files(
        folder, {file.name: file.read_text() for file in (FIXTURES / fixture).iterdir() if file.is_file()}
    )


def test_the_plan_has_the_target_and_no_development_group(project, plan):
    uv_locked(project, ["alpha", "nvidia-cuda-runtime-cu12"], '[dependency-groups]\ndev = ["tester"]')
    report = plan(project)
    assert report["target"] == {"arch": "x86_64", "python": "3.13", "glibc": "2.34", "cuda": "12.8"}
    assert report["wheels"] == {"alpha": "2", "nvidia-cuda-runtime-cu12": "12.8.90"}
    (alpha,) = (package for package in report["packages"] if package["name"] == "alpha")
    assert alpha == {
        "type": "pypi",
        "name": "alpha",
        "version": "2",
        "file": "alpha-2-py3-none-any.whl",
        "layer": "pure-2",
    }
    with_efa = [each["type"] for each in plan(project, "--image", "eks-efa")["packages"] if each["name"] == "libfabric"]
    assert with_efa == ["source"]

    with_uv(
        project,
        ["alpha", "nvidia-cuda-runtime-cu12"],
        '[dependency-groups]\ndev = ["tester"]\n[tool.rayflake]\ngroups = ["dev"]',
    )
    assert plan(project)["wheels"] == {"tester": "1"}


@pytest.mark.parametrize(
    ("pythons", "pinned", "setting", "chosen"),
    [
        (">=3.10", None, None, "3.13"),
        (">=3.10,<3.13", None, None, "3.12"),
        (">=3.14", None, None, "3.14"),
        (">=3.10", "3.11\n", None, "3.11"),
        (">=3.10", "\ufeff# ours\r\n\r\nCPython-3.12.4-linux-x86_64-gnu\r\n", None, "3.12"),
        (">=3.10", ">=3.12,<3.13\n", None, "3.12"),
        (">=3.10", ">= 3.10, < 3.12", None, "3.11"),
        (">=3.10,<3.13", "cpython>=3.11", None, "3.12"),
        (">=3.10", "~=3.11.0", None, "3.11"),
        (">=3.10", "==3.14.*", None, "3.14"),
        (">=3.10", "python3.11", None, "3.11"),
        (">=3.10", "cpython@3.10.2", None, "3.10"),
        (">=3.10", "312", None, "3.12"),
        (">=3.10", "3.11.9/envs/train", None, "3.11"),
        (">=3.10", "3", None, "3.13"),
        (">=3.10", "any", None, "3.13"),
        (">=3.10", "my-environment", "3.12", "3.12"),
        (">=3.10", "3.11", "3.10", "3.10"),
    ],
)
def test_the_python_is_the_settings_else_the_pinned_one_else_the_preferred(
    pythons, pinned, setting, chosen, tmp_path, plan
):
    files = {
        "pyproject.toml": f'[project]\nname = "app"\nversion = "1"\nrequires-python = "{pythons}"\n[tool.rayflake]\n'
        + (f'python = "{setting}"' if setting else ""),
        "pylock.toml": 'lock-version = "1.0"\ncreated-by = "hand"\npackages = []\n',
    }
    report = plan(write_files(tmp_path, files | ({".python-version": pinned} if pinned else {})))
    assert report["target"]["python"] == chosen
    assert [each["version"].rpartition(".")[0] for each in report["packages"] if each["name"] == "python"] == [chosen]


def test_poetry_reads_no_python_version_file(tmp_path, plan):
    project = copy_of("small", tmp_path / "p")
    assert (
        plan(write_files(project, {".python-version": "3.11", "requirements.txt": "other"}))["target"]["python"]
        == "3.13"
    )


def test_bad_input_names_the_file_and_the_fix_and_changes_nothing(project, refusal):
    uv_locked(project, ["alpha"])
    assert "uv.lock is stale" in refusal(with_uv(project, ["alpha", "beta"]))
    assert "uv.lock is stale" in refusal(with_uv(project, []), "lock", "--check")
    assert "no image with Python 3.9. Choose from: 3.10" in refusal(
        with_uv(project, ["alpha"], '[tool.rayflake]\npython = "3.9"')
    )
    assert "no image with glibc 2.17" in refusal(with_uv(project, ["alpha"], '[tool.rayflake]\nglibc = "2.17"'))
    assert "`trian`" in refusal(with_uv(project, ["alpha"], '[tool.rayflake]\ngroups = ["trian"]'))
    assert "not pypy3.10" in refusal(write_files(with_uv(project, ["alpha"]), {".python-version": "pypy3.10"}))
    (project / ".python-version").unlink()
    assert "windows 1 has no usable file" in refusal(uv_locked(project, ["windows"]))
    assert "Restore it" in refusal(write_files(project, {"uv.lock": "<<<<<<< HEAD\n"}))


def test_conflicting_groups_are_refused(project, refusal):
    groups = '[dependency-groups]\nold = ["alpha==1"]\nnew = ["alpha==2"]\n[tool.rayflake]\ngroups = ["old", "new"]'
    with (with_uv(project, [], groups) / "pyproject.toml").open("a") as file:
        file.write('conflicts = [[{ group = "old" }, { group = "new" }]]\n')
    uv_lock(project)
    said = refusal(project)
    assert "uv.lock cannot give the `groups`" in said
    assert "`old` and `new`" in said or "`new` and `old`" in said


def test_a_wheel_for_a_newer_glibc_has_lock_choose_it(project, plan, refusal, capsys):
    assert "the wheel of modern needs glibc 2.39. Run `rayflake lock`" in refusal(uv_locked(project, ["modern"]))
    assert main(["lock", str(project)]) == 0
    assert "Choosing glibc 2.39, which the wheel of modern needs" in capsys.readouterr().err
    assert plan(project)["target"]["glibc"] == "2.39"


def test_of_two_locks_that_disagree_the_setting_chooses(project, plan, refusal):
    uv_locked(project, ["alpha"])
    uv(project, "export", "--frozen", "--output-file=pylock.toml")
    assert plan(project)["lock"] == "uv.lock"
    uv_lock(project, "--upgrade-package=alpha==1")
    assert "has uv.lock and pylock.toml, which disagree" in refusal(project)
    assert plan(with_uv(project, ["alpha"], '[tool.rayflake]\nlock = "pylock.toml"'))["wheels"] == {"alpha": "2"}
    assert "pylock.toml is stale" in refusal(
        with_uv(project, ["alpha", "beta"], '[tool.rayflake]\nlock = "pylock.toml"')
    )


def test_a_poetry_project_of_the_first_release_stays_one_beside_a_uv_lock(tmp_path, plan):
    project = copy_of("released/trainer", tmp_path / "p")
    assert plan(write_files(project, {"uv.lock": "version = 1"}))["lock"] == "poetry.lock"


@pytest.mark.parametrize("source", ['path = "libs/six"', 'index = "corp"'])
def test_no_other_tool_takes_a_public_package_for_one_of_uvs_sources(source, tmp_path, refusal):
    project = copy_of("small", tmp_path / "p")
    text = (project / "pyproject.toml").read_text() + f"[tool.uv.sources]\nSix = {{ {source} }}\n"
    assert "takes six from the public index" in refusal(write_files(project, {"pyproject.toml": text}))
    assert "Poetry would take that name" in refusal(project, "lock", "--update", "six")
    write_files(
        project, {"pyproject.toml": text + '[tool.rayflake]\nlock = "requirements.txt"', "requirements.txt": "six"}
    )
    assert "requirements.txt would take that name" in refusal(project, "lock")


def test_a_member_of_a_workspace_is_a_project_too(project, plan):
    backend = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"'
    member = f'[project]\nname = "member"\nversion = "3"\ndependencies = ["beta"]\n{backend}'
    with (with_uv(write_files(project, {"parts/member/pyproject.toml": member}), ["alpha"]) / "pyproject.toml").open(
        "a"
    ) as file:
        file.write('workspace.members = ["parts/*"]\n')
    assert main(["lock", str(project / "parts/member")]) == 0
    assert plan(project / "parts/member")["wheels"] == {"beta": "1", "member": "3"}


@pytest.mark.parametrize(
    ("members", "exclude"),
    [
        *(([each], []) for each in ("**/y", "parts/x/**/y", "parts/*", "./parts/x/y/", "parts/[!a]/?", "parts/x/y/**")),
        *((["parts/x/*"], [each]) for each in ("parts", "parts/*", "parts/**", "*y", "./parts/x/y")),
    ],
)
def test_a_folder_is_a_member_of_the_workspace_that_uv_names(members, exclude, tmp_path):
    files = {"pyproject.toml": f"[tool.uv.workspace]\nmembers = {members}\nexclude = {exclude}"}
    files["parts/x/y/pyproject.toml"] = '[project]\nname = "y"\nversion = "1"'
    folder = write_files(tmp_path, files) / "parts/x/y"
    assert load_project(folder).workspace.root == Path(uv(folder, "workspace", "dir").stdout.strip())


def test_requirements_keep_their_pins_until_they_are_asked_to_move(project, plan, refusal):
    options = "--no-index\n--find-links wheels\n"
    assert main(["lock", str(write_files(project, {"requirements.txt": f"{options}alpha==1\n"}))]) == 0
    assert plan(write_files(project, {"requirements.txt": f"# ours\n\n{options}alpha == 1  # why\n"}))["wheels"] == {
        "alpha": "1"
    }
    assert "has changed since it was locked" in refusal(
        write_files(project, {"requirements.txt": f"{options}alpha\nbeta"})
    )
    assert main(["lock", str(project)]) == main(["lock", "--check", str(project)]) == 0
    assert plan(project)["wheels"] == {"alpha": "1", "beta": "1"}
    assert main(["lock", str(project), "--update", "Alpha"]) == 0
    assert plan(project)["wheels"] == {"alpha": "2", "beta": "1"}


def test_two_archives_of_one_name_are_each_built_with_what_they_ask_for(project, tmp_path, monkeypatch):
    monkeypatch.delenv("UV_OFFLINE")
    for name, tool in (("one", "alpha"), ("two", "beta")):
        text = f'[project]\nname = "{name}"\nversion = "1"\n[build-system]\nrequires = ["{tool}"]'
        source = write_files(tmp_path / name, {"main/pyproject.toml": text})
        shutil.make_archive(tmp_path / "site" / name / "main", "zip", source)
    with serving_folder(tmp_path / "site") as site:
        assert (
            main(["lock", str(with_uv(project, [f"{name} @ {site}/{name}/main.zip" for name in ("one", "two")]))]) == 0
        )
    tools = [{tool.name for tool in each.build.requires} for each in make_plan(load_project(project)).packages]
    assert [each & {"alpha", "beta"} for each in tools] == [{"alpha"}, {"beta"}]


def test_a_hash_that_the_index_does_not_give_is_computed_again_on_request(tmp_path, monkeypatch):
    def locked(*options):
        assert main(["lock", str(project), *options]) == 0
        return make_plan(load_project(project)).packages[0].sha256

    def published(text):
        return hashlib.sha256(
            publish_like_pytorch(tmp_path / "site", "alpha", "1", {"a": text}).read_bytes()
        ).hexdigest()

    monkeypatch.delenv("UV_OFFLINE")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    first = published("first")
    with serving_folder(tmp_path / "site") as site:
        text = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = ["alpha"]\n'
        text += f'[[tool.uv.index]]\nurl = "{site}/whl/cu128"\ndefault = true'
        project = write_files(tmp_path / "app", {"pyproject.toml": text})
        assert locked() == first
        second = published("second")
        assert (locked(), locked("--update=alpha")) == (first, second)


def test_a_hashed_requirement_takes_only_a_file_with_that_hash(project, plan, refusal):
    text = "--no-index\n-f wheels\nbeta==1 \\\n    --hash=sha256:{}\n"
    assert "has a hash that" in refusal(write_files(project, {"requirements.txt": text.format("0" * 64)}), "lock")
    digest = hashlib.sha256((project / "wheels/beta-1-py3-none-any.whl").read_bytes()).hexdigest()
    assert main(["lock", str(write_files(project, {"requirements.txt": text.format(digest)}))]) == 0
    assert plan(project)["wheels"] == {"beta": "1"}


@quick
@given(
    st.lists(st.sampled_from(["six", "a[b]>=1; os_name == 'posix'", "-e .", "-i https://me:{}@x.test/s"]), min_size=1),
    st.sampled_from(["\n", "\r\n", "  # note\n", "\n\n# note\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_how_requirements_are_saved_and_their_passwords_change_nothing(tmp_path_factory, lines, ending, encoding):
    file = tmp_path_factory.getbasetemp() / "requirements.txt"
    file.write_text("\n".join(lines).replace("{}", "one"))
    clean = read_requirements(file, file.parent).lines
    file.write_bytes(ending.join(lines).replace("{}", "two").encode(encoding))
    assert read_requirements(file, file.parent).lines == clean
    assert len(clean) == len(lines)


def _tables(keys, values):
    return st.dictionaries(st.sampled_from(keys), values)


@quick
@given(
    _tables(["name", "requires-python", "dependencies"], st.text()),
    _tables(["dev"], st.lists(st.text())),
    _tables(["name", "dependencies", "group", "source"], st.text()),
)
def test_the_content_hash_is_poetrys(project, groups, poetry):
    pyproject = {"project": project, "dependency-groups": groups, "tool": {"poetry": poetry}}
    assert content_hash(pyproject) == Locker(Path("poetry.lock"), pyproject)._get_content_hash()


@pytest.mark.parametrize(
    ("name", "tag", "layer"),
    [
        ("nvidia-cublas-cu12", "manylinux", "cublas"),
        ("nvidia-cublas", "manylinux", "cublas"),
        ("nvidia-cuda-nvrtc-cu12", "manylinux", "cuda"),
        ("nvidia-npp-cu12", "manylinux", "wheel-nvidia-npp-cu12"),
        ("pytorch-triton", "manylinux", "triton"),
        ("jaxlib", "manylinux", "wheel-jaxlib"),
        ("vllm", "manylinux", "wheel-vllm"),
        # Small ones with a big one's name.
        ("nvidia-ml-py", "any", "pure-"),
        ("torchdata", "any", "pure-"),
        ("orjson", "manylinux", "compiled-"),
    ],
)
def test_a_big_package_shares_no_layer_with_a_small_one(name, tag, layer):
    package = PlannedPackage(name, "1", PUBLIC, f"x-1-py3-none-{tag}.whl")
    assert wheel_layer(package).rstrip("0123") == layer.rstrip("0123")


def test_a_login_goes_to_its_own_server_alone():
    logins = [("https://x.test/a/simple", "a", "1"), ("https://b:2@x.test/b/simple", "b", "2")]
    assert login_for("https://x.test/b/files/w.whl", logins)["username"] == "b"
    assert [login_for(url, logins) for url in ("http://x.test/a/w.whl", "https://x.test.example/a/w.whl")] == [{}, {}]


def test_requirements_that_lack_a_dependency_of_pyproject_are_refused(project, refusal):
    pyproject = '[project]\nname = "app"\nversion = "1"\ndependencies = ["beta"]\n'
    write_files(project, {"requirements.txt": "--no-index\n--find-links wheels\nalpha\n", "pyproject.toml": pyproject})
    assert "requirements.txt rules, and doesn't give beta" in refusal(project, "lock")


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({"pyproject.toml": '[tool.setuptools.dynamic]\ndependencies.file = "deps.txt"'}, "deps.txt"),
        ({"pyproject.toml": '[tool.setuptools.dynamic.optional-dependencies]\ngpu.file = ["a.in"]'}, "a.in"),
        ({"setup.py": ""}, "requirements/base.txt"),
        ({"pyproject.toml": "[tool.poetry.dependencies]"}, "pyproject.toml"),
    ],
)
def test_a_folders_dependencies_count_wherever_they_stand(files, edited, tmp_path):
    before = _declared_by(write_files(tmp_path, files))
    assert _declared_by(write_files(tmp_path, {edited: files.get(edited, "") + '\nsix = "1"'})) != before


@pytest.mark.parametrize(("sources", "is_needed"), [(["src"], False), ({"src": ""}, False), ({"src": "pkg"}, True)])
def test_a_folder_that_hatch_renames_needs_the_backend(sources, is_needed, tmp_path):
    pyproject = {"project": {"version": "1"}, "build-system": {"build-backend": "hatchling.build"}}
    pyproject["tool"] = {"hatch": {"build": {"targets": {"wheel": {"sources": sources}}}}}
    assert needs_backend(tmp_path, pyproject) == is_needed


def test_a_local_wheel_that_was_rebuilt_makes_the_lock_stale(project, refusal):
    sources = '[tool.uv.sources]\nbeta = { path = "wheels/beta-1-py3-none-any.whl" }'
    assert main(["lock", str(with_uv(project, ["beta"], sources))]) == 0
    make_wheel(project / "wheels", "beta", "1", {"beta.py": "rebuilt"})
    assert "Run `rayflake lock --update beta`" in refusal(project, "lock", "--check")
    assert main(["lock", str(project), "--update", "beta"]) == main(["lock", str(project), "--check"]) == 0


def test_a_base_is_not_taken_again_once_a_steps_secret_is_no_longer_ignored(project):
    def base_key(ignored):
        settings = f'[tool.rayflake]\nignore-findings = {ignored}\n[[tool.rayflake.step]]\nname = "a"\nrun = "true"'
        assert main(["lock", str(with_uv(project, ["beta"], settings))]) == 0
        with building(load_project(project), "eks") as build:
            return build.base_key

    assert base_key(["token:/etc/key"]) != base_key([])
