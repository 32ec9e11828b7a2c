"""Which of a project's files go into its image, and what the build says of them."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.project.code import limits
from rayflake.project.code.copies import Copies
from rayflake.project.code.own_files import choose_own_files
from rayflake.project.code.report import file_findings, summary_line
from rayflake.project.own_version import version_from_git
from rayflake.project.settings import load_project
from rayflake_core.errors import UserError
from support.projects import commit_all, git, write_files

HEADER = "-----BEGIN " + "PRIVATE KEY-----"
KEY = f"{HEADER}\n{'A' * 64}\n"


def chosen(folder, settings="", *, lenient=False, own=()):
    """The files, after the checks that copying makes."""
    project = load_project(write_files(folder, {"pyproject.toml": f"[tool.rayflake]\n{settings}"}))
    plan = {"settings": project.settings, "lock": "uv.lock", "lenient": lenient, "packages": [], "own": list(own)}
    files = choose_own_files(project, plan)
    scratch = folder.parent / f"copies-{len(list(folder.parent.iterdir()))}"
    scratch.mkdir()
    copied = Path(Copies(project, plan, files, scratch).places["code"] or scratch)
    assert (
        sorted(str(file.relative_to(copied)) for file in copied.rglob("*") if not file.is_dir() or file.is_symlink())
        == files.code.files
    )
    return files


def empty(folder, *names):
    return write_files(folder, dict.fromkeys(names, ""))


def test_code_packages_and_configuration_go_in_and_the_rest_is_named(tmp_path):
    wanted = ["configs/base.yaml", "configs/prompt.txt", "data/loader.py", "net/__init__.py", "net/words.txt", "run.sh"]
    unwanted = [
        "README.md",
        "data/rows.json",
        "env/pyvenv.cfg",
        "env/lib/a.py",
        "out/oci-layout",
        "wandb/a/config.yaml",
    ]
    code = chosen(empty(tmp_path / "p", *wanted, *unwanted, ".github/ci.yml", "uv.lock")).code
    assert code.files == wanted
    assert summary_line(code) == (
        "Code: took 6 files (configs/, data/, net/, run.sh); "
        "left env/, out/, wandb/, README.md, data/rows.json. See `include`."
    )


def test_a_data_set_is_not_searched(tmp_path):
    folder = empty(tmp_path / "p", "train.py", *(f"labels/{number}.yaml" for number in range(501)))
    assert (chosen(folder).code.files, chosen(folder).code.left) == (["train.py"], ["labels/", "pyproject.toml"])


def test_a_large_json_file_is_data_unless_a_package_holds_it(tmp_path):
    large = dict.fromkeys(["train.json", "net/table.json"], " " * 2**21) | {"net/__init__.py": ""}
    assert chosen(write_files(tmp_path / "p", large)).code.files == ["net/__init__.py", "net/table.json"]


@pytest.fixture
def repository(tmp_path):
    files = {".gitignore": "*.ckpt\nlogs/\nlocal.py\nkept.yaml\n", "src/net.py": "", "kept.yaml": ""}
    git(commit_all(write_files(tmp_path / "p", files)), "add", "--force", "kept.yaml")
    return empty(tmp_path / "p", "src/last.ckpt", "logs/run.yaml", "local.py", "new.py")


def test_what_git_ignores_stays_out_unless_it_is_spelled_out(repository):
    assert chosen(repository).code.files == ["kept.yaml", "new.py", "src/net.py"]
    files = chosen(repository, 'include = ["src", "logs", "*.py"]')
    assert (files.code.files, file_findings(files, [])) == (["logs/run.yaml", "new.py", "src/net.py"], [])


def test_a_project_that_could_be_built_before_keeps_its_ignored_files_with_a_warning(repository):
    files = chosen(repository, lenient=True)
    assert files.code.files == ["kept.yaml", "local.py", "new.py", "src/last.ckpt", "src/net.py"]
    (finding,) = file_findings(files, [])
    assert finding.message.startswith("git ignores local.py, src/last.ckpt,")


def test_too_much_code_is_refused_with_the_largest_file_unless_it_was_left_out_before(tmp_path):
    folder = empty(tmp_path / "p", "train.py", "net/__init__.py")
    with (folder / "net/weights.pt").open("wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(UserError, match=r"largest file is .*weights\.pt"):
        chosen(folder)
    assert chosen(folder, lenient=True).code.files == ["train.py"]
    assert "50,001 files" in limits.excess(map(Path, map(str, range(50_001))))


def test_a_private_key_under_any_name_needs_asking_for(tmp_path):
    files = {"account.json": json.dumps({"private_key": KEY}), "parser.py": f"HEADER = {HEADER!r}\n"}
    folder = write_files(tmp_path / "p", files)
    assert chosen(folder, 'include = ["account.json", "*.py"]').code.files == ["account.json", "parser.py"]
    with pytest.raises(UserError, match=r"account\.json holds a private key"):
        chosen(folder, 'include = ["*.json"]')
    by_default = chosen(folder)
    assert by_default.code.files == ["parser.py"]
    assert [finding.id for finding in file_findings(by_default, [])] == ["secret:account.json"]


def test_a_certificate_goes_in_unless_a_key_is_beside_it(tmp_path):
    certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n"
    files = chosen(write_files(tmp_path / "p", {"src/ca.pem": certificate, "src/both.pem": certificate + KEY}))
    assert (files.code.files, files.code.secrets) == (["src/ca.pem"], ["src/both.pem"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["\n", "\r\n", "\\n", "\\r\\n"]), st.integers(0, 40), st.booleans())
def test_a_key_is_told_by_its_body_after_any_number_of_fields(line_end, fields, has_body):
    lines = [HEADER, *["a: b"] * fields, "", "A" * 64 if has_body else "# no key"]
    assert limits.holds_private_key(line_end.join(lines).encode()) == has_body


@pytest.mark.parametrize(
    ("target", "problem"),
    [
        ("../train.py", None),
        ("../notes.md", "notes.md is not in the image"),
        ("gone.py", "src/gone.py is not in the image"),
        ("../lib", "the code in lib is not all in the image"),
        ("../../above.py", "outside the image's /workspace"),
        ("/data", "outside the image's /workspace"),
        ("link", "a link to link"),
    ],
)
def test_a_link_that_would_dangle_is_named(target, problem, tmp_path):
    folder = empty(tmp_path / "p", "train.py", "notes.md", "lib/net.py", "src/net.py", "../above.py")
    (folder / "src/link").symlink_to(target)
    messages = [finding.message for finding in file_findings(chosen(folder, 'include = ["*.py", "src"]'), [])]
    assert [bool(re.search(problem, message)) for message in messages] == ([True] if problem else [])


def test_the_version_follows_the_last_tag(tmp_path):
    folder = commit_all(empty(tmp_path, "a"))
    assert version_from_git(folder) == "0.0.0"
    git(folder, "tag", "release-v1.9")
    assert version_from_git(folder) == "1.9"
    git(folder, "commit", "--allow-empty", "-m", "more")
    assert re.fullmatch(r"1\.10\.dev1\+g[0-9a-f]{9}", version_from_git(folder))


def test_a_subpackage_goes_in_though_a_tools_output_has_its_name(tmp_path):
    wanted = ["trainer/__init__.py", "trainer/wandb/__init__.py"]
    assert chosen(empty(tmp_path / "p", *wanted, "trainer/mlruns/meta.yaml", "wandb/__init__.py")).code.files == wanted


def test_a_repository_that_git_refuses_is_named(repository, capsys):
    (repository / ".git/config").write_text("[broken")
    assert "src/last.ckpt" in chosen(repository).code.files
    assert version_from_git(repository) == "0.0.0"
    said = capsys.readouterr().err
    assert said.count("bad config line") == 2
    assert "the files that it ignores go in too" in said


@pytest.mark.parametrize(("include", "named"), [(["train.py"], ["include:trainer"]), (["trainer"], [])])
def test_an_installed_project_without_its_package_is_named(include, named, tmp_path):
    folder = empty(tmp_path / "p", "train.py", "trainer/__init__.py", "tests/__init__.py")
    files = chosen(folder, f"include = {json.dumps(include)}", own=[{"name": "my-trainer", "path": ".", "build": None}])
    assert [finding.id for finding in file_findings(files, include)] == named
