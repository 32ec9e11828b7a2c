"""Giving a project what the template's dependencies have gained since the project was made from it.

data/templates.json lists the dependencies of each edition, so that a line which the user changed or removed
can be told from one which the template changed or added. A comment names a project's edition; with none it is 1.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement

from rayflake.data import table
from rayflake.flake import FLAKE
from rayflake.model.project import Project
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

_EDITION = re.compile(r"^# rayflake template (\d+)", re.MULTILINE)


def edition_in(pyproject: str) -> int:
    return int(found[1]) if (found := _EDITION.search(pyproject)) else 1


def _requirement(line: str) -> Requirement | None:
    """None for a line that only Poetry reads, such as a relative path."""
    try:
        return Requirement(line)
    except InvalidRequirement:
        return None


def _name_in(line: str) -> str:
    return normalize_name(re.split(r"[^\w.-]", line.strip())[0])


@dataclass(frozen=True)
class Template:
    lock: Path
    # The oldest comes first.
    editions: list[list[str]]

    def is_origin_of(self, project: Project) -> bool:
        """Its lines have a marker for one Python, so even one of them tells."""
        lines = project.pyproject.get("project", {}).get("dependencies", [])
        known = {Requirement(line) for edition in self.editions for line in edition}
        return not known.isdisjoint(map(_requirement, lines))

    def followed_by(self, project: Project, text: str) -> tuple[str, list[str]]:
        """The text of the project's pyproject.toml at the last edition, and a line for each difference."""
        edition, last = edition_in(text), len(self.editions)
        if not 1 <= edition <= last:
            raise UserError(
                f"{project.file} is from template {edition}, and this rayflake knows up to {last}. Upgrade rayflake."
            )
        if edition == last:
            return text, []
        before = {_name_in(line): Requirement(line) for line in self.editions[edition - 1]}
        document, notes = tomlkit.parse(text), []
        lines = document.item("project")["dependencies"]  # type: ignore[index]
        for line in self.editions[-1]:
            name = _name_in(line)
            places = [at for at, own in enumerate(lines) if _name_in(own) == name]
            if Requirement(line) == before.get(name):
                continue
            if not places and name not in before:
                lines.append(line)
                notes.append(f"+ {line}")
            for at in places:
                if name in before and _requirement(lines[at]) == before[name]:
                    notes.append(f"~ {lines[at]} -> {line}")
                    lines[at] = line
                elif _requirement(lines[at]) != Requirement(line):
                    notes.append(f"= {lines[at]} is yours, and stays. The template has {line}")
        mark = f"# rayflake template {last}"
        marked, count = _EDITION.subn(mark, tomlkit.dumps(document))
        return marked if count else f"{mark}\n{marked}", notes


def stock_template() -> Template:
    return Template(FLAKE / "template/poetry.lock", table("templates"))
