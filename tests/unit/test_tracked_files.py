"""git decides which files go into an image."""

import os
import random
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.flake import FLAKE
from rayflake.image.one_file.sif import sif_start
from rayflake.locks.record import record_of, whole_record, with_record, write_record
from rayflake.model.project import load_project
from rayflake.plan.code.committed import record_committed
from rayflake.plan.code.git_calls import git_calls_in
from rayflake.plan.code.manifest_table import without_manifest_table
from rayflake.plan.code.report import summary_line
from rayflake.plan.inputs import prepare_inputs
from rayflake.plan.outline import outline_of
from rayflake.plan.planner import make_plan
from rayflake.upgrade.draft import Draft
from rayflake_core.errors import UserError
from rayflake_core.layers.tar import Entry
from support.process import run
from support.projects import commit_all, git, write_files

PROJECT = {"pyproject.toml": "[tool.rayflake]\n", "pylock.toml": 'lock-version = "1.0"\n'}
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"
MIB = 2**20


@pytest.fixture(scope="module")
def inputs_of(tmp_path_factory):
    """For a project with no packages."""
    scratch = tmp_path_factory.mktemp("copies")
    outline = outline_of(make_plan(load_project(write_files(scratch / "project", PROJECT))), [], None)
    return lambda folder: prepare_inputs(load_project(folder), outline, Path(tempfile.mkdtemp(dir=scratch), "copies"))


def project(folder, *names, **files):
    return write_files(folder, PROJECT | dict.fromkeys(names, "") | files.get("files", {}))


def with_a_lock(folder):
    shutil.copy(FLAKE / "rayflake.lock", folder)
    return folder


def taken(inputs):
    return [name for name in inputs.copies.code if name not in PROJECT]


def found(inputs):
    return {each.id: each.message for each in inputs.findings}


def archive_of(top, target):
    target.mkdir()
    git(top, "archive", f"--output={target}.tar", "HEAD")
    run("tar", "--extract", f"--file={target}.tar", f"--directory={target}")
    return target


def test_all_that_git_tracks_goes_in(tmp_path, inputs_of):
    names = [".hydra/config.yaml", ".marker", "README.md", "build/notes", "go.zsh", "wandb/settings", "words/é x.txt"]
    inputs = inputs_of(commit_all(project(tmp_path, *names)))
    assert (list(inputs.copies.code), inputs.findings) == (sorted([*names, *PROJECT]), [])


def test_of_the_rest_code_and_a_packages_files_go_in_and_the_others_are_named(tmp_path, inputs_of):
    folder = commit_all(project(tmp_path, "net/__init__.py", "data/kept.csv", files={".gitignore": "*.ckpt"}))
    code = ["configs/prompt.txt", "jobs/a.sbatch", "net/words.txt", "new/fit.py", "uv.lock"]
    stray = [".notes", "data/dump.csv", "dump.json", "last.ckpt", "outputs/1/config.yaml", "rows/a/1.csv"]
    many = (f"labels/{number}.yaml" for number in range(501))
    inputs = inputs_of(project(folder, *code, *stray, *many, files={"bin/go": "#!/bin/sh\n"}))
    assert taken(inputs) == sorted([*code, ".gitignore", "bin/go", "data/kept.csv", "net/__init__.py"])
    assert summary_line(inputs.files).splitlines()[1:] == [
        "  Left what git does not track: labels/, outputs/, rows/, .notes, dump.json, data/dump.csv",
        "  Left what git ignores: last.ckpt",
    ]


def test_with_no_repository_all_goes_in_but_what_is_ignored_or_a_tools_own(tmp_path, inputs_of):
    others = ["env/pyvenv.cfg", "env/lib/a.py", ".rayflake/pushed.json", "a.egg-info/PKG-INFO", "target/CACHEDIR.TAG"]
    inputs = inputs_of(project(tmp_path, "rows.csv", "logs/a.txt", *others, files={".gitignore": "logs/"}))
    assert (taken(inputs), inputs.findings) == ([".gitignore", "rows.csv"], [])
    assert "env/, target/" in summary_line(inputs.files)


@pytest.mark.parametrize("place", [".", "projects/one"])
def test_a_checkout_its_worktree_and_its_archive_give_one_digest(tmp_path, inputs_of, place):
    files = {
        ".gitignore": "*.png\nout/\n*.lock\n",
        ".gitattributes": "/slides export-ignore\n*.txt export-subst\n",
        "go.sh": "",
    }
    files[".git_archival.txt"] = "node: $Format:%H$"
    top = tmp_path / "top"
    folder = with_a_lock(project(top / place, "a.png", "out/kept.py", "slides/a.md", "lib/net.py", files=files))
    (folder / "go.sh").chmod(0o750)
    (folder / "net.py").symlink_to("lib/net.py")
    git(commit_all(top), "add", "--force", f"{place}/a.png", f"{place}/out")
    assert "a.png, out/kept.py" in found(inputs_of(folder))["ignored:rayflake.lock"]

    assert record_committed(load_project(folder))
    git(folder, "add", "--force", "rayflake.lock")
    commit_all(top)
    git(top, "worktree", "add", tmp_path / "linked")
    project(folder, "b.png", "out/run.py", "dump.csv")
    copies = (top, tmp_path / "linked", archive_of(top, tmp_path / "archive"))
    checkout, *others = (inputs_of(each / place) for each in copies)
    assert {"a.png", "out/kept.py", "net.py"} <= set(taken(checkout))
    assert "`export-ignore`: slides/" in summary_line(checkout.files)
    for other in others:
        assert (taken(other), other.copies.code_digest) == (taken(checkout), checkout.copies.code_digest)
        assert other.findings == checkout.findings == []


@pytest.mark.parametrize("seed", range(6))
def test_a_random_checkout_has_the_files_of_gits_own_archive(tmp_path, inputs_of, seed):
    chance, words = random.Random(seed), ["a", "b", ".c", "d e"]
    names = {
        "/".join(chance.choices(words, k=chance.randint(1, 3))) + chance.choice([".py", ".txt"]) for _ in range(30)
    }
    patterns = ["a", "/b", "*.txt", "a/*.py", "**/b/*", ".c/", "b/**", '"d e"']
    files = {}
    for start in ("", "a/"):
        files[f"{start}.gitignore"] = "\n".join(chance.choice(["", "!"]) + each for each in chance.sample(patterns, 3))
        signs = ["export-ignore", "text export-ignore\r", "-export-ignore"]
        files[f"{start}.gitattributes"] = "\n".join(
            f"{each} {chance.choice(signs)}" for each in chance.sample(patterns, 2)
        )
    folder = commit_all(with_a_lock(project(tmp_path / "top", *names, files=files)))
    git(folder, "add", "--force", *chance.sample(sorted(names), 10), *files)
    record_committed(load_project(folder))
    archive = archive_of(commit_all(folder), tmp_path / "archive")
    expected = sorted(str(file.relative_to(archive)) for file in archive.rglob("*") if file.is_file())
    assert list(inputs_of(folder).copies.code) == list(inputs_of(archive).copies.code) == expected


def test_locking_keeps_the_list_and_gives_no_variant_a_record_for_it(tmp_path):
    files = {".gitignore": "*.png", "pyproject.toml": "[tool.rayflake.variant.small]\ntag = 'small'"}
    git(commit_all(with_a_lock(project(tmp_path, "a.png", files=files))), "add", "--force", "a.png")
    own, variant = load_project(tmp_path), load_project(tmp_path, variant="small")
    record_committed(own)
    for each in (own, variant):
        write_record(each, with_record(each, record_of(each)))
    assert (whole_record(own).committed, whole_record(own).variants, record_committed(own)) == (("a.png",), {}, [])
    shutil.rmtree(tmp_path / ".git")
    assert (record_committed(own), whole_record(own).committed) == ([], ("a.png",))


@pytest.mark.parametrize("variable", [("PATH", ""), ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")])
def test_the_index_is_read_where_git_is_absent_or_refuses_another_users(tmp_path, inputs_of, monkeypatch, variable):
    folder = project(commit_all(project(tmp_path, "prompt.txt")), "dump.csv")
    git(folder, "update-index", "--index-version=4")
    monkeypatch.setenv(*variable)
    assert taken(inputs_of(folder)) == ["prompt.txt"]
    (folder / ".git/index").write_text("damaged")
    with pytest.raises(UserError, match="Make `git status` work there"):
        inputs_of(folder)


def test_a_submodules_files_go_in_and_one_that_is_not_checked_out_is_named(tmp_path, inputs_of):
    library = commit_all(write_files(tmp_path / "library", {"table.txt": ""}))
    folder = commit_all(project(tmp_path / "top"))
    git(folder, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/library")
    git(commit_all(folder), "clone", library, "stray")
    inputs = inputs_of(project(folder, "vendor/library/dump.csv"))
    assert (taken(inputs), inputs.findings) == ([".gitmodules", "vendor/library/table.txt"], [])
    git(tmp_path, "clone", folder, "clone")
    for copy in (tmp_path / "clone", archive_of(folder, tmp_path / "archive")):
        assert list(found(inputs_of(copy))) == ["submodule:vendor/library"]


@pytest.mark.parametrize(
    ("sizes", "large"),
    [
        ({"words.json": 7, "dump.csv": 11}, ["dump.csv"]),
        ({"net/words.bin": 11, "net/weights.pt": 51, "net/tests/a.bin": 11}, ["net/tests/a.bin", "net/weights.pt"]),
        ({"a/1.pt": 7, "a/2.pt": 7, "a/3.pt": 7, "a/4.pt": 1, "uv.lock": 2}, ["a/1.pt", "a/2.pt", "a/3.pt"]),
    ],
)
def test_large_files_stay_out_and_are_named(tmp_path, inputs_of, sizes, large):
    folder = project(tmp_path, "net/__init__.py", *sizes)
    for name, size in sizes.items():
        os.truncate(folder / name, size * MIB)
    inputs = inputs_of(folder)
    assert sorted(sizes.keys() - taken(inputs)) == large
    assert f"lacks {', '.join(large)}, for" in found(inputs)["large:."]


@pytest.mark.parametrize("size", [MIB, 900 * MIB])
def test_a_sif_that_rayflake_wrote_stays_out_with_no_warning(tmp_path, inputs_of, size):
    folder = project(tmp_path, "train.py")
    (folder / "trainer.sif").write_bytes(sif_start({}, size, "amd64", "digest"))
    os.truncate(folder / "trainer.sif", size)
    inputs = inputs_of(folder)
    assert (taken(inputs), inputs.findings) == (["train.py"], [])


def test_a_large_file_that_include_names_goes_in(tmp_path, inputs_of):
    folder = project(tmp_path, "data/a.bin", files={"pyproject.toml": '[tool.rayflake]\ninclude = ["...", "data"]'})
    os.truncate(folder / "data/a.bin", 11 * MIB)
    inputs = inputs_of(folder)
    assert (taken(inputs), inputs.findings) == (["data/a.bin"], [])
    assert summary_line(inputs.files).startswith("Code: took 3 files, 11 MiB (data/, ")


def test_an_lfs_pointer_stays_out_and_stops_no_build(tmp_path, inputs_of):
    inputs = inputs_of(commit_all(project(tmp_path, "net/__init__.py", files={"net/test_data/a.jsonl": POINTER})))
    assert taken(inputs) == ["net/__init__.py"]
    assert "git lfs pull" in found(inputs)["lfs:net/test_data/a.jsonl"]


def test_a_file_that_git_encrypts_is_a_secret(tmp_path, inputs_of):
    attributes = "vault/** filter=git-crypt diff=git-crypt\nvault/README !filter\n"
    inputs = inputs_of(project(tmp_path, "vault/db.yaml", "vault/README", files={".gitattributes": attributes}))
    assert (taken(inputs), list(found(inputs))) == ([".gitattributes", "vault/README"], ["secret:vault/db.yaml"])


def test_what_dockerignore_leaves_out_stops_no_build(tmp_path, inputs_of):
    files = {".dockerignore": "tools\nREADME.md", "net/debug.py": "from tools import plot"}
    folder = project(tmp_path, "net/__init__.py", "tools/__init__.py", "tools/plot.py", "README.md", files=files)
    (folder / "net/README.md").symlink_to("../README.md")
    assert list(found(inputs_of(commit_all(folder)))) == ["link:net/README.md", "import:tools"]


def test_a_hidden_file_that_dockerignore_leaves_out_is_named(tmp_path, inputs_of):
    inputs = inputs_of(project(tmp_path, "fit.py", ".root", files={".dockerignore": ".r*"}))
    assert summary_line(inputs.files).endswith("Left what .dockerignore names: .root")


def test_outputs_that_the_user_may_not_read_are_left_and_named(tmp_path, inputs_of, monkeypatch):
    folder = project(tmp_path, "fit.py", "last.pt", "runs/1/log.txt")
    # A stand-in for another user's files, since root may read all.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name not in ("last.pt", "runs"))
    inputs = inputs_of(folder)
    assert taken(inputs) == ["fit.py"]
    assert summary_line(inputs.files).endswith("you may not read: runs/, last.pt")


def test_a_tracked_link_to_a_volume_goes_in_with_a_warning(tmp_path, inputs_of):
    (project(tmp_path) / "data").symlink_to("/mnt/data")
    inputs = inputs_of(commit_all(tmp_path))
    assert (taken(inputs), list(found(inputs))) == (["data"], ["link:data"])


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("a.py", "check_output(['git', 'rev-parse', 'HEAD'])", "`git rev-parse`"),
        ("a.py", 'run(\n["git",\n "describe"])', "`git describe`"),
        ("a.py", 'run(["git", "-C", str(here), "log", "-1"])', "`git log`"),
        ("a.py", 'os.popen("git diff HEAD")', "`git diff`"),
        ("a.py", "git.Repo(search_parent_directories=True)", "GitPython"),
        ("a.py", "from git import GitError, Repo", "GitPython"),
        ("a.py", "pygit2.Repository('.')", "pygit2"),
        ("a.sh", 'top=$(git -C "$here" rev-parse --show-toplevel)', "`git rev-parse`"),
        ("bin/go", "#!/bin/sh\n/usr/bin/git --no-pager show -s", "`git show`"),
        ("a.py", "x = 1  # as git rev-parse says", None),
        ("a.py", "print('Failed to get the git diff')", None),
        ("a.py", "logit.Repo(); digit status; gitlog", None),
        ("a.py", "os.environ.get('RAYFLAKE_COMMIT') or run('git rev-parse HEAD')", None),
        ("a.sh", "git clone https://example.com/a.git log", None),
        ("README.md", "git rev-parse HEAD", None),
        ("setup.py", "run('git describe')", None),
        (".github/check.sh", "git diff", None),
    ],
)
def test_code_that_asks_git_is_found(name, line, words):
    assert [each[2] for each in git_calls_in({name: Entry(line.encode())})] == [words] * bool(words)


def test_the_build_names_such_code_and_the_variable(tmp_path, inputs_of):
    inputs = inputs_of(project(tmp_path, files={"fit.py": "import os\nos.system('git rev-parse HEAD')"}))
    assert found(inputs)["git:fit.py"].startswith("fit.py:2 asks git")
    assert "$RAYFLAKE_COMMIT" in found(inputs)["git:fit.py"]


TABLES = [
    "[tool.rayflake.manifest]\nworkers = 2\nvolume = [\n  'a:/a',\n]\n",
    '[ tool.rayflake."manifest".worker-groups.a ]  # ours\nworkers = 2\n',
    "[tool.rayflake.variant.big.manifest]\nworkers = 9\n",
]
OTHERS = ["[project]\nname = 'manifest'\n", "[tool.rayflake]\ntag = 'a'\n", "[tool.other]\nmanifest = [\n[1]\n]\n"]


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.permutations(TABLES + OTHERS), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\n"]))
def test_the_manifest_table_leaves_no_trace_in_the_images_pyproject(sections, line_end, gap):
    whole, rest = (gap.join(each).replace("\n", line_end) for each in (sections, filter(OTHERS.count, sections)))
    assert without_manifest_table(whole.encode()) == rest.encode()


def test_a_change_to_the_manifest_table_keeps_the_digest(tmp_path, inputs_of):
    tables = ("", "manifest = { workers = 2 }\n", "manifest.workers = 3\n", "\n[tool.rayflake.manifest]\nspot = true\n")
    folders = (project(tmp_path, files={"pyproject.toml": f"[tool.rayflake]\n{table}"}) for table in tables)
    assert len({inputs_of(folder).copies.code_digest for folder in folders}) == 1


def test_a_text_that_only_looks_like_the_table_is_kept():
    text = '[project]\ndescription = """\n[tool.rayflake.manifest]\na = 1\n[b]\n"""\n'
    assert tomllib.loads(without_manifest_table(text.encode()).decode()) == tomllib.loads(text)


def test_the_image_of_an_upgrade_has_the_locks_that_it_would_write(inputs_of, tmp_path):
    folder = with_a_lock(project(tmp_path / "project"))
    outline = outline_of(make_plan(load_project(folder)), [], None)
    draft = Draft(load_project(folder), ["rayflake.lock"], tmp_path / "draft")
    draft.write("rayflake.lock", draft.read("rayflake.lock") + b"\n")
    foreseen = prepare_inputs(draft.project, outline, tmp_path / "copies").copies.code_digest
    assert foreseen != inputs_of(folder).copies.code_digest
    draft.adopt()
    assert foreseen == inputs_of(folder).copies.code_digest


def test_choosing_the_files_loads_none_of_the_planners_libraries():
    script = "import sys, rayflake.cli.build; print(*sys.modules)"
    loaded = run(
        sys.executable, "-c", script, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ).stdout.split()
    assert "rayflake.plan.code.committed" in loaded
    assert not {"packaging", "pip", "poetry", "rattler", "uv"}.intersection(loaded)


@pytest.mark.parametrize("setting", ["", "exclude = ['*.lock']", "include = ['fit.py']", "include = ['*.lock']"])
@pytest.mark.parametrize("prepare", [Path, commit_all])
def test_the_image_of_an_upgrade_has_a_first_lock_if_the_next_build_does(inputs_of, tmp_path, setting, prepare):
    folder = prepare(project(tmp_path / "project", "fit.py", files={"pyproject.toml": f"[tool.rayflake]\n{setting}"}))
    outline = outline_of(make_plan(load_project(folder)), [], None)
    draft = Draft(load_project(folder), ["rayflake.lock"], tmp_path / "draft")
    draft.write("rayflake.lock", (FLAKE / "rayflake.lock").read_bytes())
    foreseen = prepare_inputs(draft.project, outline, tmp_path / "copies").copies.code_digest
    draft.adopt()
    assert foreseen == inputs_of(folder).copies.code_digest
