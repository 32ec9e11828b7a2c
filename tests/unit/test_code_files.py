"""Which of a project's files go into its image, and what the build says of them."""

import json
import os
import random
import re
import shutil
import string
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.image.own_version import version_from_git
from rayflake.model.project import load_project
from rayflake.plan.code import limits
from rayflake.plan.code.git_ignores import GitIgnores
from rayflake.plan.code.select import select_files
from rayflake.plan.inputs import prepare_inputs
from rayflake.plan.planner import plan_as_far_as_possible
from rayflake.plan.text import outline_with_notes
from rayflake_core.errors import UserError
from rayflake_core.secrets.shapes import holds_private_key
from support.projects import commit_all, git, write_files

HEADER = "-----BEGIN " + "PRIVATE KEY-----"
KEY = f"{HEADER}\n{'A' * 64}\n"


def prepared(folder, settings="", *, head=""):
    """The inputs of a project whose lock is empty, or holds the project itself where `head` makes it one."""
    own = '[[packages]]\nname = "my-trainer"\ndirectory.path = "."' if head else ""
    files = {"pyproject.toml": f"{head}\n[tool.rayflake]\n{settings}", "pylock.toml": f'lock-version = "1.0"\n{own}'}
    project = load_project(write_files(folder, files))
    scratch = folder.parent / f"copies-{len(list(folder.parent.iterdir()))}"
    inputs = prepare_inputs(project, outline_with_notes(plan_as_far_as_possible(project)), scratch)
    inputs.copies.write(inputs.copies.places.of_image)
    copied = scratch / (inputs.copies.places.code or "none")
    names = (str(file.relative_to(copied)) for file in copied.rglob("*") if not file.is_dir() or file.is_symlink())
    assert sorted(names) == inputs.files.code.files
    return inputs


def chosen(*arguments, **options):
    return prepared(*arguments, **options).files


def findings(*arguments, **options):
    return [finding.id for finding in prepared(*arguments, **options).findings]


def empty(folder, *names):
    return write_files(folder, dict.fromkeys(names, ""))


def taken(*arguments, **options):
    """But for the files that every project here has."""
    usual = ("pylock.toml", "pyproject.toml", ".gitignore", ".dockerignore")
    return [name for name in chosen(*arguments, **options).code.files if name not in usual]


@pytest.fixture
def repository(tmp_path):
    files = {".gitignore": "*.ckpt\nlogs/\nlocal.py\nkept.yaml\n", "src/net.py": "", "kept.yaml": ""}
    git(commit_all(write_files(tmp_path / "p", files)), "add", "--force", "kept.yaml")
    return empty(tmp_path / "p", "src/last.ckpt", "logs/run.yaml", "local.py", "new.py")


def test_what_git_ignores_stays_out_unless_it_is_spelled_out(repository):
    assert taken(repository) == ["kept.yaml", "new.py", "src/net.py"]
    inputs = prepared(repository, 'include = ["src", "logs", "*.py"]')
    assert (inputs.files.code.files, inputs.findings) == (["logs/run.yaml", "new.py", "src/net.py"], [])


def test_ignored_files_stay_out_where_git_would_refuse_or_is_absent(repository, monkeypatch):
    (repository / ".git/config").write_text("[broken")
    with pytest.raises(UserError, match=r"git will not read them.*bad config line"):
        version_from_git(repository)
    monkeypatch.setenv("PATH", "")
    assert taken(repository) == ["kept.yaml", "new.py", "src/net.py"]


def test_with_no_repository_ignored_files_stay_out_and_are_named(repository):
    shutil.rmtree(repository / ".git")
    inputs = prepared(repository)
    assert taken(repository) == ["new.py", "src/net.py"]
    (finding,) = inputs.findings
    assert finding.message.startswith(".gitignore names kept.yaml, local.py, src/last.ckpt,")


def test_the_repositorys_other_ignore_files_count(tmp_path, monkeypatch):
    top = commit_all(write_files(tmp_path / "top", {".gitignore": "above.py\n", "p/train.py": ""}))
    write_files(tmp_path, {"top/.git/info/exclude": "mine.py\n", "home/git/ignore": "everywhere.py\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    assert taken(empty(top / "p", "above.py", "mine.py", "everywhere.py")) == ["train.py"]
    write_files(top, {".gitignore": "*\n"})
    assert taken(empty(top / "not-committed", "train.py")) == ["train.py"]


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        ("\ufeff# ours\r\n\r\nlocal.py\r\n", ["lib/local.py", "src/net.py", "src/old/a.py", "train.py"]),
        ("**/local.py\n./src/old/\n", ["src/net.py", "train.py"]),
        ("*\n!train.py\n!src/**/net.py\n", ["src/net.py", "train.py"]),
        ("src\n! src/old\nl?b\n/local.py", ["src/old/a.py", "train.py"]),
    ],
)
def test_what_dockerignore_names_stays_out(lines, kept, tmp_path):
    folder = empty(tmp_path / "p", "train.py", "local.py", "lib/local.py", "src/net.py", "src/old/a.py")
    assert taken(write_files(folder, {".dockerignore": lines})) == kept
    assert taken(folder, 'include = ["local.py"]') == ["local.py"]


@pytest.mark.parametrize("name", ["net/weights.pt", "configs/table.bin"])
def test_too_much_code_is_refused_with_the_largest_file(name, tmp_path):
    folder = empty(tmp_path / "p", "train.py", "net/__init__.py", name)
    os.truncate(folder / name, limits.MAX_BYTES + 1)
    with pytest.raises(UserError, match=f"{name} alone has 500 MiB"):
        chosen(folder, 'include = ["net", "configs"]')
    with pytest.raises(UserError, match=r"over 50,000 files .* The most are in data/rows\."):
        limits.check_count(folder, ["train.py", *(f"data/rows/{number}" for number in range(50_000))])


def test_a_package_named_result_goes_in_and_nixs_link_does_not(tmp_path):
    folder = empty(tmp_path / "p", "result/__init__.py")
    (folder / "result-2").symlink_to("/nix/store/none")
    assert taken(folder, 'include = ["*"]') == ["result/__init__.py"]
    assert taken(folder) == ["result/__init__.py"]


def test_a_private_key_under_any_name_needs_asking_for(tmp_path):
    files = {"account.json": json.dumps({"private_key": KEY}), "parser.py": f"HEADER = {HEADER!r}\n"}
    folder = write_files(tmp_path / "p", files)
    assert taken(folder, 'include = ["account.json", "*.py"]') == ["account.json", "parser.py"]
    for setting in ("", 'include = ["*.json", "*.py"]'):
        assert taken(folder, setting) == ["parser.py"]
        assert "secret:account.json" in findings(folder, setting)
    with pytest.raises(UserError, match=r"login\.py holds a private key"):
        chosen(write_files(folder, {"login.py": f"KEY = {KEY!r}"}))


@pytest.mark.parametrize("place", ["src", "src/net", "flat", "configs"])
def test_one_rule_for_secrets_holds_everywhere(place, tmp_path):
    names = [
        "secrets.yaml",
        "credentials.json",
        "kaggle.json",
        "kubeconfig",
        ".secrets.toml",
        ".npmrc",
        "secrets/db.yaml",
    ]
    code = ["flat/__init__.py", f"{place}/secrets.py"]
    folder = empty(tmp_path / "p", *code, *(f"{place}/{name}" for name in names))
    assert taken(folder) == sorted(code)
    assert f"secret:{place}/kaggle.json" in findings(folder)
    assert taken(folder, f'include = ["{place}/kaggle.json"]') == [f"{place}/kaggle.json"]


def test_a_token_or_an_lfs_pointer_that_is_asked_for_stops_the_build_until_it_is_silenced(tmp_path):
    token = "hf_" + "".join(random.Random(1).choices(string.ascii_letters, k=34))
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"
    folder = write_files(tmp_path / "p", {"train.py": f"login({token!r})", "src/words.bin": pointer})
    with pytest.raises(UserError) as refusal:
        chosen(folder, 'include = ["train.py", "src/words.bin"]')
    assert "train.py holds a Hugging Face token" in str(refusal.value)
    assert "src/words.bin is a Git LFS pointer" in str(refusal.value)
    assert token not in str(refusal.value)
    assert findings(folder, 'ignore-findings = ["token:train.py", "lfs:*"]') == ["token:train.py", "lfs:src/words.bin"]


def test_a_backend_gets_what_git_tracks_and_new_sources_whatever_include_says(tmp_path):
    folder = commit_all(empty(tmp_path / "p", "deps.txt", "bin/launch", "setup.py", "train.py"))
    empty(folder, "README.md", "c/fast.c", "notes.txt", "scratch.py")
    write_files(folder, {"deps.txt": "-i https://me:hunter2@x.test/s\nsix @ https://t0ken@x.test/w"})
    inputs = prepared(folder, 'include = ["train.py"]', head='[project]\nname = "my-trainer"\nversion = "1"')
    given = ["README.md", "bin/launch", "c/fast.c", "deps.txt", "pyproject.toml", "setup.py", "train.py"]
    assert (inputs.files.code.files, inputs.files.own_source.files) == (["train.py"], given)
    (copy,) = tmp_path.glob("copies-*/*/deps.txt")
    assert copy.read_text() == "-i https://x.test/s\nsix @ https://x.test/w"


def test_a_certificate_goes_in_unless_a_key_is_beside_it(tmp_path):
    certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n"
    folder = write_files(tmp_path / "p", {"src/ca.pem": certificate, "src/both.pem": certificate + KEY})
    assert (taken(folder), chosen(folder).code.secrets) == (["src/ca.pem"], ["src/both.pem"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["\n", "\r\n", "\\n", "\\r\\n"]), st.integers(0, 40), st.booleans())
def test_a_key_is_told_by_its_body_after_any_number_of_fields(line_end, fields, has_body):
    lines = [HEADER, *["a: b"] * fields, "", "A" * 64 if has_body else "# no key"]
    assert holds_private_key(line_end.join(lines).encode()) == has_body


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
def test_a_link_that_would_dangle_stops_the_build(target, problem, tmp_path):
    folder = empty(tmp_path / "p", "train.py", "notes.md", "lib/net.py", "src/net.py", "../above.py")
    (folder / "src/link").symlink_to(target)
    with pytest.raises(UserError, match=problem) if problem else nullcontext():
        assert findings(folder, 'include = ["*.py", "src"]') == []


def test_the_version_follows_the_last_tag(tmp_path):
    folder = commit_all(empty(tmp_path, "a"))
    assert version_from_git(folder).version.startswith("0.1.dev1+g")
    assert "git fetch --tags" in version_from_git(folder).doubt
    git(folder, "tag", "release-v1.9")
    assert version_from_git(folder) == ("1.9", "")
    git(folder, "commit", "--allow-empty", "-m", "more")
    assert re.fullmatch(r"1\.10\.dev1\+g[0-9a-f]{9}", version_from_git(folder).version)


@pytest.mark.parametrize(
    ("tag", "at_it", "after_it"),
    [
        ("V1.2", "1.2", "1.3.dev1+g"),
        ("v1.2.3-rc1", "1.2.3rc1", "1.2.3rc2.dev1+g"),
        ("1.2.3-rc-2", "1.2.3rc2", "1.2.3rc3.dev1+g"),
        ("v1.0-alpha.2", "1.0a2", "1.0a3.dev1+g"),
        ("v1.0.0-beta", "1.0.0b0", "1.0.0b1.dev1+g"),
        ("v1.2.3-1", "1.2.3.post1", "1.2.3.post2.dev1+g"),
        ("v2.0.dev0", "2.0.dev0", "2.0.dev1+g"),
        ("v1.2+cu12", "1.2+cu12", "1.3.dev1+cu12.g"),
    ],
)
def test_a_tag_in_another_spelling_gives_the_version_that_setuptools_scm_does(tag, at_it, after_it, tmp_path):
    git(folder := commit_all(empty(tmp_path, "a")), "tag", tag)
    assert version_from_git(folder) == (at_it, "")
    git(folder, "commit", "--allow-empty", "-m", "more")
    assert version_from_git(folder).version[:-9] == after_it


def test_a_subpackage_goes_in_though_a_tools_output_has_its_name(tmp_path):
    wanted = ["trainer/__init__.py", "trainer/wandb/__init__.py"]
    assert (
        taken(
            empty(
                commit_all(empty(tmp_path / "p", ".gitignore")), *wanted, "trainer/mlruns/a.yaml", "wandb/__init__.py"
            )
        )
        == wanted
    )


@pytest.mark.parametrize(("include", "named"), [(["train.py"], ["include:trainer"]), (["trainer"], [])])
def test_an_installed_project_without_its_package_is_named(include, named, tmp_path):
    folder = empty(tmp_path / "p", "train.py", "trainer/__init__.py", "tests/__init__.py")
    head = '[project]\nname = "my-trainer"\nversion = "1"'
    assert findings(folder, f"include = {json.dumps(include)}", head=head) == named


@pytest.mark.parametrize(
    ("include", "exclude", "taken"),
    [
        (["*.txt"], [], ["a+b.txt", "top.txt"]),
        (["**/top.txt"], [], ["src/deep/top.txt", "top.txt"]),
        (["./src/"], [], ["src/deep/top.txt", "src/model.txt"]),
        (["*/deep"], [], ["src/deep/top.txt"]),
        (["s?c/*"], ["deep/"], ["src/model.txt"]),
        (["a+b.txt", "(", "[", "#1 [a] ", "!x"], [], ["!x", "#1 [a] ", "a+b.txt"]),
        (["."], ["top.txt", "!x", "#*"], ["a+b.txt", "src/model.txt"]),
        (["**"], ["/top.txt", "src/model.txt", "/?x", "* "], ["a+b.txt", "src/deep/top.txt"]),
    ],
)
def test_patterns(include, exclude, taken, tmp_path):
    empty(tmp_path, "a+b.txt", "top.txt", "src/deep/top.txt", "src/model.txt", "!x", "#1 [a] ")
    assert select_files(tmp_path, include, exclude).files == taken


NAMES = st.sampled_from(["a", "b", "a.py", "*", "*.py", "**", "?", "[ab]"])
LINES = st.builds(
    lambda sign, start, names, end: f"{sign}{start}{'/'.join(names)}{end}",
    st.sampled_from(["", "", "!"]),
    st.sampled_from(["", "/"]),
    st.lists(NAMES, min_size=1, max_size=3),
    st.sampled_from(["", "", "/", " ", "\r"]),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(LINES, max_size=4), st.lists(LINES, max_size=2))
def test_ignore_files_mean_what_they_mean_to_git(tmp_path_factory, top, nested):
    folder = tmp_path_factory.getbasetemp() / "ignoring"
    if not folder.exists():
        git(empty(folder, "a.py", "b/a.py", "b/b", "a/a.py", "a/b/a.py", "a/b/b", "a/a/b/a.py"), "init")
    write_files(folder, {".gitignore": "\n".join([*top, ""]), "a/.gitignore": "\n".join([*nested, ""])})
    expected = git(folder, "ls-files", "--others", "--exclude-standard").stdout.split()
    assert select_files(folder, ["**"], [], ignores=[GitIgnores(folder)]).files == sorted(expected)


def test_three_dots_in_include_keep_the_usual_files(repository):
    assert taken(repository, 'include = ["...", "local.py"]') == ["kept.yaml", "local.py", "new.py", "src/net.py"]


def test_a_dockerignore_that_hides_the_code_is_named_and_the_fix_works(tmp_path):
    head = '[project]\nname = "my-trainer"\nversion = "1"'
    folder = write_files(empty(tmp_path / "p", "src/net.py", "fit.py"), {".dockerignore": "*\n!fit.py\n!x\\"})
    (finding,) = prepared(folder, head=head).findings
    assert finding.message.startswith(".dockerignore keeps src/ out")
    fix = re.search(r"as in (include = .*?\])", finding.message)[1]
    assert taken(folder, fix, head=head) == ["fit.py", "src/net.py"]
    with pytest.raises(UserError, match=r"\.dockerignore keeps fit.py, .*src/ out"):
        chosen(write_files(folder, {".dockerignore": "*"}))
    assert taken(write_files(folder, {".dockerignore": "*\n!s[qr]c/net.py"})) == ["src/net.py"]


def test_a_login_leaves_a_list_of_dependencies_and_no_other_file_is_rewritten(tmp_path):
    module = 'URL = f"postgresql://{user}:{password}@{host}/db"\nINDEX = "https://me:${PASSWORD}@x.test"'
    files = {"db/setup.py": module, "configs/gpu.txt": "--index-url https://me:hunter2@x.test/s", "db/__init__.py": ""}
    files |= {"src/requirements.txt": "six @ https://x.test/six.whl?token=hunter2", "db/blank.json": ""}
    assert taken(write_files(tmp_path / "p", files)) == sorted(files)
    (copies,) = tmp_path.glob("copies-*/1")
    assert (copies / "db/setup.py").read_text() == module
    assert not [name for name in files if "hunter2" in (copies / name).read_text()]
    with pytest.raises(UserError, match=r"prepare\.sh holds a password in an address"):
        chosen(write_files(tmp_path / "p", {"prepare.sh": "pip install -i https://me:hunter2@x.test/s six"}))


@pytest.mark.parametrize(
    ("importer", "line", "is_fatal"),
    [
        ("service/main.py", "from service import api_pb2", True),
        ("service/main.py", "from .api_pb2 import FIELDS", True),
        ("train.py", "import service.api_pb2 as api", True),
        ("train.py", "def load():\n    import service.api_pb2", False),
        ("train.py", "try:\n    import service.api_pb2\nexcept ImportError:\n    pass", None),
        ("train.py", "if typing.TYPE_CHECKING:\n    import service.api_pb2", None),
        ("train.py", "import api_pb2  # another's", None),
        ("service/main.py", "import api_pb2  # another's", None),
        ("train.py", "api_pb2 = ) broken", None),
    ],
)
def test_an_import_of_a_module_that_git_ignores_is_found(tmp_path, importer, line, is_fatal):
    files = {".gitignore": "*_pb2.py", "service/__init__.py": "", "service/api_pb2.py": "", importer: line}
    inputs = prepared(commit_all(write_files(tmp_path / "project", files)), 'ignore-findings = ["import:*"]')
    assert [(each.id, each.fatal) for each in inputs.findings] == [("import:service/api_pb2.py", is_fatal)] * (
        is_fatal is not None
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('include = ["train.py"]', r'imports utils, which is left out .* include = \["\.\.\.", "utils"\]'),
        ('exclude = ["utils"]', "Take it out of `exclude`"),
    ],
)
def test_an_import_of_a_package_that_a_setting_leaves_out_stops_the_build(tmp_path, settings, words):
    folder = write_files(tmp_path / "project", {"train.py": "from utils.io import read", "utils/__init__.py": ""})
    with pytest.raises(UserError, match=words):
        prepared(folder, settings)


def test_generated_code_deep_in_an_ignored_folder_is_found_and_tests_only_warn(tmp_path):
    files = {".gitignore": "gen/\ntests/", "gen/v1/api_pb2.py": "", "tests/helpers.py": ""}
    files |= {"train.py": "import gen.v1.api_pb2", "bench.py": "from tests import (\n    helpers,\n)"}
    inputs = prepared(commit_all(write_files(tmp_path / "project", files)), 'ignore-findings = ["import:*"]')
    found = {each.id: each.fatal for each in inputs.findings}
    assert found == {"import:gen/v1/api_pb2.py": True, "import:tests/helpers.py": False}


def test_a_login_leaves_the_locks_and_the_list_of_submodules(tmp_path):
    files = {
        "sub/uv.lock": 'source = { url = "https://me:hunter2@x.test/six.whl?token=hunter2" }',
        "sub/rayflake.lock": '{"url": "https://x.test/six.whl?sig=hunter2"}',
        ".gitmodules": '[submodule "a"]\n\turl = https://oauth2:hunter2@x.test/a.git\n',
    }
    assert taken(write_files(tmp_path / "p", files)) == sorted(files)
    (copies,) = tmp_path.glob("copies-*/1")
    assert [name for name in files if "hunter2" in (copies / name).read_text()] == []
    assert "url = https://x.test/a.git" in (copies / ".gitmodules").read_text()
    with pytest.raises(UserError, match=r"config\.yaml holds a password in an address in line 2\."):
        chosen(write_files(tmp_path / "p", {"config.yaml": "rate: 3\ndb: postgresql://me:hunter2@db/a"}))


def test_a_file_cannot_delete_another_by_its_name(tmp_path):
    with pytest.raises(UserError, match=r"conf/\.wh\.a has a name that starts with `\.wh\.`.*`exclude`"):
        chosen(empty(tmp_path / "p", "conf/.wh.a"))
