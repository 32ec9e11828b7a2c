"""The locks that `rayflake upgrade` proposes, with the real Poetry, a small template and an index on loopback."""

import os
import re
import signal
import tomllib
from pathlib import Path

import msgspec
import pytest

from rayflake.cli import main
from rayflake.locks.poetry.lock import content_hash
from rayflake.locks.record import record_of
from rayflake.locks.renew import Update, renew_locks
from rayflake.model.project import load_project
from rayflake.plan.planner import make_plan
from rayflake.template import TEMPLATE, create_project, is_made_from
from rayflake.upgrade import draft as drafts
from rayflake.upgrade.proposal import propose
from rayflake_core.errors import UserError
from support.indexes import write_pages
from support.nix import FIXTURES, copy_of
from support.projects import make_wheel, state_of, with_first_native_pins, write_files
from support.uv_projects import use_own_python
from support.web import serving_folder

# The stock pins are at 3, so 4 is what a solver takes when it is left to itself.
RELEASES = {
    "core": {version: [] for version in "1234"},
    "vision": {version: [f"core=={version}"] for version in "1234"},
    "tool": {version: [] for version in "1234"},
    "mine": {version: [] for version in "12"},
    "plugin": {"1": ["tool<3"], "2": ["tool"]},
    "abandoned": {"1": ["tool<3"], "2": ["tool<3"]},
}


def lines(*requirements):
    return [f"{each}; python_version == '3.13'" for each in requirements]


STOCK = lines("core>=1", "vision", "tool")


class Workshop:
    def __init__(self, folder, index):
        self.folder, self._index = folder, index

    def _text(self, dependencies):
        listed = "".join(f'    "{each}",\n' for each in dependencies)
        return (
            f'[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
            f"dependencies = [\n    # Ours.\n{listed}]\n[tool.poetry]\npackage-mode = false\n"
            f'[[tool.poetry.source]]\nname = "near"\nurl = "{self._index}"\n'
        )

    def project(self, name, dependencies, **pins):
        """Locked at those pins, which pyproject.toml doesn't state."""
        exact = [f"{package}=={version}" for package, version in pins.items()]
        paths = [each for each in dependencies if "@" in each]
        folder = write_files(self.folder / name, {"pyproject.toml": self._text(lines(*exact) + paths)})
        renew_locks(load_project(folder), Update())
        text, lock = self._text(dependencies), (folder / "poetry.lock").read_text()
        lock = re.sub('content-hash = ".*"', f'content-hash = "{content_hash(tomllib.loads(text))}"', lock)
        return write_files(folder, {"pyproject.toml": text, "poetry.lock": lock})


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    for name, releases in RELEASES.items():
        for version, needs in releases.items():
            make_wheel(folder / "index" / name, name, version, {}, requires=needs)
    with serving_folder(write_pages(folder / "index")) as index, pytest.MonkeyPatch.context() as patch:
        patch.setenv("POETRY_CACHE_DIR", str(folder / "cache"))
        patch.setenv("POETRY_KEYRING_ENABLED", "false")
        yield Workshop(folder, index)


@pytest.fixture(scope="module")
def template(workshop):
    return workshop.project("template", STOCK, core=3, vision=3, tool=3)


@pytest.fixture
def proposed(template, tmp_path_factory):
    def proposal_for(folder, template=template):
        project, before = load_project(folder), state_of(folder)
        proposal = propose(project, make_plan(project), template, tmp_path_factory.mktemp("scratch") / "draft")
        assert state_of(folder) == before
        return proposal

    return proposal_for


def adopted(proposal, folder):
    proposal.draft.adopt()
    return {each.name: each.version for each in make_plan(load_project(folder)).packages}


def test_it_takes_the_stock_pins_and_keeps_an_addition_and_the_files_form(workshop, proposed):
    folder = workshop.project("added", [*STOCK, "mine"], core=1, vision=1, tool=4, mine=1)
    for file in with_first_native_pins(folder).iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    proposal = proposed(folder)
    assert adopted(proposal, folder) == {"core": "3", "vision": "3", "tool": "3", "mine": "1"}
    assert (proposal.not_taken, proposal.moved_back) == ([], ["tool (Python): 4 -> 3"])
    project = load_project(folder)
    assert "strace" in {each.name for each in make_plan(project).native}
    assert b"    # Ours.\r\n" in project.file.read_bytes()
    assert sorted(file.name for file in folder.iterdir()) == ["poetry.lock", "pyproject.toml", "rayflake.lock"]
    assert not any(re.search(rb"[^\r]\n", file.read_bytes()) for file in folder.iterdir())
    assert not proposed(folder).moves_something


def test_a_limit_keeps_its_pin_and_what_hangs_on_it(workshop, proposed):
    folder = workshop.project("limited", lines("core<3", "vision", "tool"), core=1, vision=1, tool=1)
    proposal = proposed(folder)
    assert adopted(proposal, folder) == {"core": "1", "vision": "1", "tool": "3"}
    assert proposal.not_taken == [
        "core (Python) is 1, not 3: pyproject.toml asks for <3",
        "vision (Python) is 1, not 3: that needs core ==3",
    ]


@pytest.mark.parametrize(
    ("addition", "versions", "not_taken"),
    [("plugin", ("2", "3"), []), ("abandoned", ("1", "1"), ["tool (Python) is 1, not 3: abandoned 1 needs tool <3"])],
)
def test_an_addition_moves_only_where_that_wins_a_stock_pin(workshop, proposed, addition, versions, not_taken):
    folder = workshop.project(addition, [*STOCK, *lines(addition)], core=1, vision=1, tool=1, **{addition: 1})
    proposal = proposed(folder)
    pins = adopted(proposal, folder)
    assert ((pins[addition], pins["tool"]), proposal.not_taken) == (versions, not_taken)


def test_a_wheel_in_the_project_stays_at_its_relative_path(workshop, proposed):
    wheel = make_wheel(workshop.folder / "local/wheels", "tool", "9", {})
    folder = workshop.project("local", [*STOCK[:2], f"tool @ wheels/{wheel.name}"], core=1, vision=1)
    proposal = proposed(folder)
    assert adopted(proposal, folder) == {"core": "3", "vision": "3", "tool": "9"}
    assert f'url = "wheels/{wheel.name}"' in (folder / "poetry.lock").read_text()
    assert "takes it from a file" in proposal.not_taken[0]


def test_a_dependency_that_the_user_removed_does_not_come_back(workshop, proposed):
    folder = workshop.project("trimmed", STOCK[:1], core=1)
    assert adopted(proposed(folder), folder) == {"core": "3"}


def test_a_limit_on_what_needs_a_pin_is_named_and_the_rest_is_taken(workshop, proposed):
    folder = workshop.project("unfit", lines("core>=1", "vision<2", "tool"), core=1, vision=1, tool=1)
    proposal = proposed(folder)
    assert adopted(proposal, folder) == {"core": "1", "vision": "1", "tool": "3"}
    assert proposal.not_taken[0] == "core (Python) is 1, not 3: vision 1 needs core ==1"


def test_another_poetry_project_takes_the_native_pins_alone(workshop, proposed):
    folder = with_first_native_pins(workshop.project("other", ["core"], core=1))
    proposal = proposed(folder)
    assert (proposal.from_template, list(proposal.draft.changes())) == (False, ["rayflake.lock"])
    assert adopted(proposal, folder) == {"core": "1"}


@pytest.mark.parametrize("lock", ["uv.lock", "requirements.txt"])
def test_other_locks_stay_and_the_native_pins_are_those_of_the_projects_python(tmp_path, monkeypatch, proposed, lock):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    use_own_python(monkeypatch)
    folder = tmp_path / "workspace/member"
    make_wheel(folder.parent / "wheels", "mine", "1", {})
    head = '[project]\nname = "member"\nversion = "1"\nrequires-python = ">=3.10"\ndependencies = ["mine"]\n'
    files = {"member/pyproject.toml": f'{head}[tool.rayflake]\npython = "3.12"\nglibc = "2.39"\nlock = "{lock}"'}
    files["member/requirements.txt"] = "--no-index\n--find-links ../wheels\nmine\n"
    files["pyproject.toml"] = '[tool.uv]\nno-index = true\nfind-links = ["wheels"]\nworkspace.members = ["member"]'
    renew_locks(load_project(write_files(folder.parent, files) / "member"), Update())
    make_wheel(folder.parent / "wheels", "mine", "2", {})
    current, record = state_of(folder.parent), record_of(load_project(folder))
    record = msgspec.structs.replace(record, packages=tuple(each for each in record.packages if each.name != "strace"))
    (folder / "rayflake.lock").write_bytes(record.render())

    proposal = proposed(folder)
    assert proposal.moves_something
    assert adopted(proposal, folder) == {"mine": "1"}
    assert state_of(folder.parent) == current


def test_a_project_that_has_only_a_setup_cfg_is_upgraded(tmp_path, monkeypatch, proposed):
    use_own_python(monkeypatch)
    system = (
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n[tool.uv]\nno-index = true'
    )
    backend = """if True:
        def prepare_metadata_for_build_editable(out, config_settings=None):
            import pathlib
            (info := pathlib.Path(out, "app-1.dist-info")).mkdir()
            (info / "METADATA").write_text("Metadata-Version: 2.1\\nName: app\\nVersion: 1\\n")
            return info.name
    """
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    folder = write_files(tmp_path / "app", {"pyproject.toml": system, "setup.cfg": "", "backend.py": backend})
    renew_locks(load_project(folder), Update())
    record = record_of(load_project(folder))
    record = msgspec.structs.replace(record, packages=tuple(each for each in record.packages if each.name != "strace"))
    (folder / "rayflake.lock").write_bytes(record.render())
    assert proposed(folder).moves_something


def test_a_project_of_the_first_release_is_known_as_the_templates():
    assert is_made_from(TEMPLATE, load_project(FIXTURES / "released/trainer"))


def test_a_new_project_has_nothing_to_take(tmp_path, capsys):
    create_project(tmp_path)
    before = state_of(tmp_path)
    assert main(["upgrade", str(tmp_path), "--yes"]) == 0
    assert capsys.readouterr() == ("The project has every stock pin that it can take. Nothing was written.\n", "")
    assert state_of(tmp_path) == before


def test_bad_input_is_refused_before_any_solving(tmp_path, capsys):
    folder = copy_of(FIXTURES / "released/trainer", tmp_path / "trainer")
    for options, words in ((["--from=nowhere"], "nowhere does not exist"), (["--image=gke"], "no image `gke`")):
        assert main(["upgrade", str(folder), *options]) == 1
        assert words in capsys.readouterr().err
    write_files(folder, {"pyproject.toml": (folder / "pyproject.toml").read_text().replace("peft", "six")})
    assert main(["upgrade", str(folder)]) == 1
    assert "poetry.lock is stale" in capsys.readouterr().err


@pytest.fixture
def drafted(tmp_path):
    folder = write_files(tmp_path / "project", {"pyproject.toml": "", "poetry.lock": "old"})
    draft = drafts.Draft(load_project(folder), ["rayflake.lock", "poetry.lock"], tmp_path / "draft")
    for name in ("rayflake.lock", "poetry.lock"):
        draft.write(name, b"# new")
    return draft, folder


def test_a_write_that_fails_takes_back_those_before_it(drafted):
    draft, folder = drafted
    # It stands where the last file would be written.
    (folder / f".poetry.lock.{os.getpid()}.partial").mkdir()
    before = state_of(folder)
    with pytest.raises(IsADirectoryError):
        draft.adopt()
    assert state_of(folder) == before


def test_ctrl_c_between_two_writes_does_not_part_them(drafted, monkeypatch):
    draft, folder = drafted

    def interrupted(path, content):
        Path(path).write_bytes(content)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(drafts, "write_atomically", interrupted)
    draft.adopt()
    assert sorted(state_of(folder).values()) == [b"", b"# new", b"# new"]


def test_an_edit_made_meanwhile_is_not_lost(drafted):
    draft, folder = drafted
    before = state_of(write_files(folder, {"pyproject.toml": "# mine"}))
    with pytest.raises(UserError, match=r"pyproject\.toml changed meanwhile"):
        draft.adopt()
    assert state_of(folder) == before
