"""A build that trusts its files' sizes, times and inodes gives what one that reads them would."""

import os
import random
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from rayflake.image.build import Build
from rayflake.model.project import load_project
from rayflake.plan.code import checks, copies, reading, unchanged
from rayflake.plan.code.unchanged import Note
from rayflake.plan.inputs import read_inputs
from rayflake.plan.outline import outline_of
from rayflake.plan.planner import make_plan
from rayflake_core.errors import UserError
from support.made_up_tokens import made_up_token
from support.projects import commit_all, git, write_files
from support.waiting import wait_for

KEY = "-----BEGIN " + f"PRIVATE KEY-----\n{'A' * 64}\n"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12\n"
FILES = {
    "pyproject.toml": "[tool.rayflake]\n",
    "pylock.toml": 'lock-version = "1.0"\n',
    ".gitignore": "local.py\n",
    **{name: f"import helper, other # {name:>20}" for name in ("train.py", "a/m.py", "a/n.py", "b/m.py", "b/n.py")},
    "notes.md": "notes",
    "conf/key.yaml": KEY,
    "weights.bin": POINTER,
    "data/empty.json": "",
}


@pytest.fixture(scope="module")
def outline(tmp_path_factory):
    return outline_of(make_plan(load_project(write_files(tmp_path_factory.mktemp("planned"), FILES))), [], None)


@pytest.fixture
def builds(tmp_path, outline, monkeypatch):
    """`inputs()` are the project's, and `readings` grows whenever its files are read."""
    folder, readings = commit_all(write_files(tmp_path / "project", FILES)), []
    (folder / ".rayflake").mkdir()
    monkeypatch.setattr(unchanged, "_WORTH_NOTING", 0)
    monkeypatch.setattr(checks, "_WORTH_NOTING", 0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(copies, "Reading", lambda *arguments: readings.append(1) or reading.Reading(*arguments))

    def inputs():
        return read_inputs(load_project(folder), outline, Path(tempfile.mkdtemp(dir=tmp_path), "copies"))

    def trusting():
        before, found = len(readings), inputs()
        return len(readings) == before and found

    def settled():
        return wait_for("a build that reads no file", trusting, timeout=30, pause=0.002)

    return SimpleNamespace(folder=folder, inputs=inputs, trusting=trusting, settled=settled)


def outcome(inputs):
    code = inputs.files.code
    return inputs.copies.code_digest, inputs.findings, list(inputs.copies.code), code.left, code.secrets, code.pointers


def keeping_times(file, content):
    before = file.stat()
    file.write_text(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap(first, second):
    first.rename(aside := first.with_name("aside"))
    second.rename(first)
    aside.rename(second)


def replace_with_its_like(file):
    shutil.copy2(file, new := file.with_name("new"))
    keeping_times(new, file.read_text().swapcase())
    new.replace(file)


def edit_through_another_name(file):
    os.link(file, other := file.with_name("other.name"))
    keeping_times(other, file.read_text().swapcase())
    other.unlink()


def link(file, target):
    file.unlink(missing_ok=True)
    file.symlink_to(target)


def toggle(file, text):
    file.unlink() if file.exists() else write_files(file.parent, {file.name: text})


def toggle_line(file, line):
    text = file.read_text() if file.exists() else ""
    file.write_text(text.replace(line, "") if line in text else text + line)


def toggle_tracking(top, name):
    is_tracked = git(top, "ls-files", name).stdout
    (top / name).touch()
    git(top, *(["rm", "--cached", "--force"] if is_tracked else ["add", "--force"]), name)


# Each takes the project's folder, and one of its modules.
CHANGES = {
    "an edit": lambda _, file: file.write_text(file.read_text() + "\n#"),
    "the same size and time": lambda _, file: keeping_times(file, file.read_text().swapcase()),
    "a new file of the same size and time": lambda _, file: replace_with_its_like(file),
    "an edit through a hard link": lambda _, file: edit_through_another_name(file),
    "a mode": lambda _, file: file.chmod(file.stat().st_mode ^ 0o100),
    "a name": lambda _, file: file.rename(file.with_name(f"x{file.name}")),
    "a name's case": lambda _, file: file.rename(file.with_name(f"{file.stem.swapcase()}.py")),
    "two files swapped": lambda top, _: swap(*sorted((top / "a").iterdir())[:2]),
    "two folders swapped": lambda top, _: swap(top / "a", top / "b"),
    "a file more or less": lambda top, _: toggle(top / "c/new.py", ""),
    "a link": lambda top, file: link(top / "link.py", f"{'./' * len(file.read_text())}{file.relative_to(top)}"),
    "a file for a link": lambda top, _: (
        (top / "link.py").unlink(missing_ok=True) or (top / "link.py").write_text(os.urandom(4).hex())
    ),
    "a token": lambda top, _: toggle(top / "login.py", f"login({made_up_token('hugging-face')!r})"),
    "a key": lambda top, _: toggle_line(top / "conf/key.yaml", KEY),
    "a pointer of LFS": lambda top, _: toggle_line(top / "weights.bin", "fetched"),
    "a call of git": lambda _, file: toggle_line(file, "\nos.system('git rev-parse HEAD')"),
    "an ignored module": lambda top, _: toggle(top / "local.py", ""),
    "a module that is imported and left out": lambda top, _: (
        toggle(top / "helper.py", "") or toggle_line(top / ".git/info/exclude", "helper.py\n")
    ),
    "the package beside an empty JSON": lambda top, _: toggle(top / "data/__init__.py", ""),
    ".gitignore": lambda top, _: toggle_line(top / ".gitignore", "*.md\n"),
    ".dockerignore": lambda top, _: toggle_line(top / ".dockerignore", "b\n"),
    ".gitattributes": lambda top, _: toggle_line(top / ".gitattributes", "train.py export-ignore\n"),
    "git's index": lambda top, _: toggle_tracking(top, "results.csv"),
    "a setting": lambda top, _: toggle_line(top / "pyproject.toml", 'include = ["a", "conf/key.yaml"]\n'),
}


@pytest.mark.parametrize("seed", [0, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1, 12))])
def test_no_change_is_missed(seed, builds, monkeypatch):
    chance, top, unseen = random.Random(seed), builds.folder, []
    (top / ".git/info").mkdir(exist_ok=True)
    # A narrow `include` would hide most of the others.
    *others, last = CHANGES
    for kind in [*chance.sample(others * (1 + bool(seed)), len(others) * (1 + bool(seed))), last]:
        before = outcome(builds.settled())
        CHANGES[kind](top, chance.choice(sorted(top.glob("a/*.py"))))
        trusted = builds.inputs()
        with monkeypatch.context() as patch:
            patch.setattr(copies, "_note_on", lambda *_: None)
            patch.setattr(checks.Cleared, "has", lambda *_: False)
            read = outcome(builds.inputs())
        assert outcome(trusted) == read, kind
        assert outcome(settled := builds.settled()) == read, kind
        assert dict(settled.copies.code).keys() == trusted.copies.hold().places["1"].keys()
        unseen += [kind] * (read == before)
    assert seed or unseen == []


def test_a_file_is_read_on_demand_and_must_then_be_the_one_that_was_checked(builds):
    assert builds.settled().copies.code["notes.md"].source == b"notes"
    for change in (lambda file: file.write_text("later"), Path.unlink):
        inputs = builds.settled()
        change(builds.folder / "notes.md")
        with pytest.raises(UserError, match="changed during the build"):
            inputs.copies.code["train.py"]


def test_what_is_held_stays_whatever_is_edited(builds):
    (inputs := builds.settled()).copies.hold()
    (builds.folder / "notes.md").write_text("later")
    assert inputs.copies.code["notes.md"].source == b"notes"


def test_a_build_holds_the_files_before_it_makes_a_layer(builds, tmp_path, monkeypatch):
    def making(project, *_):
        (project.folder / "notes.md").write_text("later")

    monkeypatch.setattr("rayflake.image.making.Making", making)
    builds.settled()
    build = Build(load_project(builds.folder), "eks", tmp_path, None)
    build._making()
    assert build.code_entries({})["/workspace/notes.md"].source == b"notes"


def test_a_damaged_note_or_another_releases_is_passed_over(builds, monkeypatch):
    sound, note = outcome(builds.settled()), builds.folder / ".rayflake/files"
    for damaged in (b"", note.read_bytes()[:-1], note.read_bytes().replace(sound[0].encode(), b"0" * 64)):
        note.write_bytes(damaged)
        assert outcome(builds.inputs()) == sound
    assert builds.trusting()
    monkeypatch.setattr(unchanged, "digest_of_checks", lambda: b"newer checks")
    assert not builds.trusting()


@pytest.mark.parametrize(
    ("times", "other_device", "is_trusted"),
    [((-1, -1), 0, True), ((0, -1), 0, False), ((-1, 0), 0, False), ((-1, -1), 1, False)],
)
def test_a_file_is_trusted_only_if_its_own_clock_has_moved_on_since(
    times, other_device, is_trusted, builds, monkeypatch
):
    """A stand-in for a file system whose clock stands still for a long tick."""
    (clock := builds.folder / ".rayflake/clock").touch()
    monkeypatch.setattr(Path, "touch", lambda _: None)
    mtime, ctime = (clock.stat().st_mtime_ns + each for each in times)
    device = clock.stat().st_dev + other_device
    status = SimpleNamespace(st_size=1, st_mtime_ns=mtime, st_ctime_ns=ctime, st_ino=1, st_dev=device, st_mode=0)
    (note := Note(load_project(builds.folder), [status], [])).begin()
    note.record("facts")
    assert note.recall(str) == ("facts" if is_trusted else None)


def test_a_file_is_scanned_once_but_one_with_a_secret_each_time(builds, monkeypatch, tmp_path):
    (write_files(builds.folder, {"login.py": made_up_token("github")}) / ".rayflake").rmdir()
    scanned, real = [], checks.secret_in_file
    monkeypatch.setattr(checks, "secret_in_file", lambda name, content: scanned.append(name) or real(name, content))

    def scan():
        scanned.clear()
        assert "token:login.py" in [each.id for each in builds.inputs().findings]
        return sorted({"train.py", "login.py"}.intersection(scanned))

    assert (scan(), scan()) == (["login.py", "train.py"], ["login.py"])
    monkeypatch.setattr(checks, "digest_of_checks", lambda: b"newer rules".ljust(16))
    assert scan() == ["login.py", "train.py"]
    (record,) = tmp_path.glob("rayflake/cleared/*")
    record.write_bytes(record.read_bytes()[:-3])
    assert (scan(), scan()) == (["login.py", "train.py"], ["login.py"])


def test_a_key_that_was_asked_for_stays_out_once_it_is_not(builds):
    write_files(builds.folder, {"pyproject.toml": '[tool.rayflake]\ninclude = ["conf/key.yaml"]'})
    assert "conf/key.yaml" in builds.inputs().copies.code
    assert write_files(builds.folder, FILES) and builds.inputs().files.code.secrets == ["conf/key.yaml"]


def test_a_project_with_no_state_folder_gets_none(builds):
    (builds.folder / ".rayflake").rmdir()
    assert not builds.trusting()
    assert not (builds.folder / ".rayflake").exists()


def test_a_file_that_has_become_the_builds_own_log_stays_out(builds):
    assert "notes.md" in builds.settled().copies.code
    errors = os.dup(2)
    try:
        with (builds.folder / "notes.md").open("a") as log:
            os.dup2(log.fileno(), 2)
        assert "notes.md" not in builds.inputs().copies.code
    finally:
        os.dup2(errors, 2)
        os.close(errors)
