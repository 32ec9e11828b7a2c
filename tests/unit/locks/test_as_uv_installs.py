"""For random projects, the plan has exactly what `uv sync --frozen --no-dev` installs. The index is on loopback."""

import random
import sys
from http.server import SimpleHTTPRequestHandler

import pytest
import tomlkit

from rayflake.model.project import load_project
from rayflake.plan.planner import plan_as_far_as_possible
from rayflake_core.errors import UserError
from support.indexes import make_source_archive, write_pages
from support.projects import make_wheel, write_files
from support.uv_oracle import planned_versions, synced_by_uv
from support.uv_projects import uv
from support.web import serving_folder

PROJECTS = 60
PYTHON = "{}.{}".format(*sys.version_info)
NAMES = [f"pkg{letter}" for letter in "abcdefgh"]
MARKERS = [
    *[""] * 6,
    "sys_platform == 'linux'",
    "sys_platform == 'darwin'",
    "sys_platform != 'linux' or platform_machine == 'aarch64'",
    "platform_machine == 'x86_64' and os_name != 'nt'",
    f"python_version < '{PYTHON}'",
    f"python_version >= '{PYTHON}'",
    f"python_full_version > '{PYTHON}.0' and platform_system == 'Linux'",
    "platform_python_implementation == 'PyPy'",
]
# The files of a release. Only a first release may have none for the image, as the last two have.
FILES = [
    *[["py3-none-any"]] * 3,
    ["py3-none-manylinux2014_x86_64", "py3-none-win_amd64"],
    ["cp38-abi3-manylinux_2_28_x86_64", "py3-none-macosx_11_0_arm64"],
    ["py3-none-win_amd64", "source"],
    ["py3-none-macosx_11_0_arm64"],
    ["py3-none-manylinux_2_39_x86_64"],
]


def requirements(chance, names, most, *, may_fork=False, marker_for=lambda marker: marker):
    lines = []
    for name in chance.sample(names, min(len(names), chance.randint(0, most))):
        line = name + chance.choice(["", "", "[more]"])
        if may_fork and chance.random() < 0.4:
            # A fork: one version here, and another elsewhere.
            variable, value = chance.choice([("sys_platform", "linux"), ("python_version", PYTHON)])
            versions = chance.sample("123", 2)
            markers = [f"{variable} == '{value}'", f"{variable} != '{value}'"]
            lines += [
                f"{line}=={version} ; {marker_for(each)}" for version, each in zip(versions, markers, strict=True)
            ]
        else:
            marker = marker_for(chance.choice(MARKERS))
            lines.append(line + (f" ; {marker}" if marker else ""))
    return lines


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    site, chance = tmp_path_factory.mktemp("index"), random.Random(0)

    def with_extra(marker):
        return f"({marker}) and extra == 'more'" if marker else "extra == 'more'"

    for at, name in enumerate(NAMES):
        for version in "123":
            later = NAMES[at + 1 :]
            requires = requirements(chance, later, 3)
            requires += requirements(chance, later, 1, marker_for=with_extra)
            for tag in chance.choice(FILES if version == "1" else FILES[:-2]):
                if tag == "source":
                    make_source_archive(site / name, f"{name}-{version}.tar.gz", name, version, requires=requires)
                else:
                    make_wheel(site / name, name, version, {}, requires=requires, tag=tag, extras=["more"])
    make_wheel(site / "kernels", "kernels", "1", {}, tag="py3-none-manylinux_2_28_x86_64")
    with serving_folder(write_pages(site), Quiet) as address:
        yield address


def random_project(chance, index):
    """Its pyproject.toml, and the options that have uv install the same extras and groups."""
    extras = {name: requirements(chance, NAMES, 2) for name in ("cpu", "gpu", "tools")}
    groups = {name: requirements(chance, NAMES, 2) for name in ("dev", "old", "new")}
    settings = {"index": [{"url": index, "default": True}]}
    for key, table, names in (("extra", extras, ("cpu", "gpu")), ("group", groups, ("old", "new"))):
        if chance.random() < 0.5:
            contested = chance.choice(NAMES)
            for name, version in zip(names, chance.sample("123", 2), strict=True):
                table[name] = [f"{contested}=={version}", *(line for line in table[name] if contested not in line)]
            settings.setdefault("conflicts", []).append([{key: name} for name in names])
    if chance.random() < 0.5:
        settings["default-groups"] = chance.choice([["dev", "new"], ["old"], [], "all"])
    if chance.random() < 0.4:
        override = chance.choice([" ; sys_platform == 'never'", "==1", "==2 ; sys_platform == 'linux'"])
        settings["override-dependencies"] = [chance.choice(NAMES) + override]

    ours = {"python": PYTHON, "glibc": "2.34", "extras": chance.sample(sorted(extras), chance.choice([0, 1, 1, 2]))}
    options = [f"--extra={extra}" for extra in ours["extras"]]
    if chance.random() < 0.3:
        ours["groups"] = ["main", group := chance.choice(["old", "new"])]
        options += ["--no-default-groups", f"--group={group}"]
    project = {"name": "app", "version": "1", "requires-python": ">=3.10", "optional-dependencies": extras}
    project["dependencies"] = requirements(chance, NAMES, 4, may_fork=True)
    # uv keeps an entry with no file at all for this.
    project["dependencies"] += ["kernels ; sys_platform == 'darwin'"] * chance.randint(0, 1)
    document = {"project": project, "dependency-groups": groups, "tool": {"uv": settings, "rayflake": ours}}
    return tomlkit.dumps(document), options


def test_the_plan_has_what_uv_installs(index, tmp_path, monkeypatch):
    monkeypatch.delenv("UV_OFFLINE")
    outcomes = []
    for seed in range(PROJECTS):
        text, options = random_project(random.Random(seed), index)
        folder = write_files(tmp_path / str(seed), {"pyproject.toml": text})
        if uv(folder, "lock", f"--python={sys.executable}", check=False).returncode:
            continue
        expected = synced_by_uv(folder, sys.executable, "2.34", *options)
        try:
            planning = plan_as_far_as_possible(load_project(folder))
            # Only a source package's backends are left for `rayflake lock`.
            refusals = [each for each in planning.problems if "build backends" not in each]
        except UserError as error:
            refusals = [str(error)]
        assert (None if refusals else planned_versions(planning.plan)) == expected, f"{seed}: {refusals}\n{text}"
        outcomes.append(expected)
    # The generator must reach both, and more than the empty plan.
    assert outcomes.count(None) >= 3
    assert sum(len(each or ()) > 2 for each in outcomes) >= PROJECTS // 5
