"""The manual against the code: its generated parts, its links and its command lines."""

import re
import runpy
import shlex
import tomllib
from itertools import takewhile

import pytest

from rayflake.cli import COMMANDS
from rayflake.model.project import project_from
from rayflake_core.command_line import make_parser
from rayflake_node.doctor.checks import CHECKS
from support.documented import ROOT, blocks, commands, sections

MANUAL = ["README.md", *(str(file.relative_to(ROOT)) for file in sorted(ROOT.glob("docs/**/*.md")))]
PAGES = sorted(
    {*MANUAL, *(str(file.relative_to(ROOT)) for at in ("*.md", "examples/**/*.md") for file in ROOT.glob(at))}
)


def holds(folder, link):
    path, _, anchor = link.partition("#")
    return (folder / path).exists() and (not anchor or anchor in sections((folder / path).read_text()))


def test_the_reference_follows_the_code():
    generator = runpy.run_path(str(ROOT / "docs/generate.py"))
    pages = {file.name: file.read_text() for file in generator["REFERENCE"].glob("*.md")}
    stale = [name for name, text in pages.items() if generator["renewed"](text) != text]
    assert stale == [], "Run `python docs/generate.py`."
    assert sorted(re.findall("<!-- generated: (.+) -->", "".join(pages.values()))) == sorted(generator["PARTS"])


def test_the_reference_has_the_doctors_checks():
    table = sections((ROOT / "docs/reference/findings.md").read_text())["the-doctor"]
    first_column = "".join(re.findall(r"(?m)^\| ([^|]+)", table))
    assert sorted(re.findall("`(.+?)`", first_column)) == sorted(CHECKS)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_holds(page):
    file = ROOT / page
    links = re.findall(r"\]\((?!https?://)([^)\s]+)\)", file.read_text())
    assert [link for link in links if not holds(file.parent, file.name + link if link[0] == "#" else link)] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in MANUAL[1:] if f"]({page})" not in readme] == []


def test_every_page_that_the_code_names_exists():
    sources = [ROOT / "bootstrap", ROOT / "rayflake-allowlist.toml", *ROOT.glob("python/**/*.py")]
    sources += [*ROOT.glob("nix/**/*.nix"), *ROOT.glob("tests/nix/*.nix"), *ROOT.glob("tests/benchmarks/*.py")]
    # Slow tests read pages too, and would fail only a week later.
    sources += [file for file in ROOT.glob("tests/**/*.py") if "support.documented import" in file.read_text()]
    named = {link for file in sources for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text())}
    assert named and [link for link in named if not holds(ROOT, link)] == []


def test_the_command_line_takes_every_example():
    parser = make_parser(COMMANDS, COMMANDS)
    lines = [line for page in PAGES for line in commands(page, "rayflake ")]
    assert lines
    for line in lines:
        words = takewhile(lambda word: word not in ("|", ">", "&&"), shlex.split(line, comments=True)[1:])
        assert parser.parse_args(list(words)).run, line


def test_a_project_takes_every_example_of_settings(tmp_path):
    examples = [text for page in MANUAL for text in blocks(page, "toml") if "[tool.rayflake" in text]
    assert examples
    for text in examples:
        assert project_from(tmp_path, tomllib.loads(text.replace('sha256 = "..."', f'sha256 = "{"0" * 64}"')))
