"""Checked copies of the project's files. Where none has changed since the last build, they are read only on demand."""

import os
import re
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

import msgspec

from rayflake.model.project import Project
from rayflake.plan.code.checks import setup_scripts_of
from rayflake.plan.code.imports import absent_modules
from rayflake.plan.code.outputs import is_own_output, own_output_streams
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.reading import Facts, Reading, archives_of, drop
from rayflake.plan.code.select import Choice
from rayflake.plan.code.unchanged import Note
from rayflake.plan.outline import Outline
from rayflake_core.errors import UserError
from rayflake_core.layers.tar import Entry
from rayflake_core.trees import copy_file, make_room


class Places(msgspec.Struct, frozen=True, rename="camel"):
    """Where each copy lies, below the folder of copies. nix/project/sources.nix reads it."""

    code: str | None
    has_libraries: bool
    own_source: str | None
    folders: Mapping[str, str]
    patches: Mapping[str, str]
    steps: Mapping[str, str]
    # These are not copied, and start at the project's folder. Nix checks their hashes as it reads them.
    archives: Mapping[str, str]

    @property
    def of_base(self) -> list[str | None]:
        return [*self.folders.values(), *self.patches.values(), *self.steps.values()]

    @property
    def of_image(self) -> list[str | None]:
        return [*self.of_base, self.code, self.own_source]


class _OnDemand(Mapping[str, Entry]):
    """The names are known, and the first look at a file has all of them read."""

    def __init__(self, names: Iterable[str], read: Callable[[], dict[str, Entry]]) -> None:
        self._names, self._read = dict.fromkeys(names), read

    def __getitem__(self, name: str) -> Entry:
        if name not in self._names:
            raise KeyError(name)
        return self._read()[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def items(self) -> ItemsView[str, Entry]:
        return self._read().items()


def _outputs_among(choice: Choice) -> list[str]:
    """Those that are taken for rayflake's own output for a reason other than their content."""
    streams = own_output_streams()
    inodes = {inode for _, inode in streams}
    return [
        name
        for name, each in choice.statuses.items()
        if (each.st_ino in inodes and (each.st_dev, each.st_ino) in streams)
        or (not each.st_size and is_own_output(f"{choice.root}/{name}", b""))
    ]


def _note_on(project: Project, outline: Outline, files: OwnFiles) -> Note[Facts] | None:
    archives = archives_of(project, outline)
    others = [*(project.folder / name for name in outline.patches), *archives.values()]
    if project.drafts or not all(map(Path.is_file, others)):
        return None
    statuses = [*(each for choice in files.choices for each in choice.statuses.values()), *map(Path.stat, others)]
    if not Note.is_worthwhile(statuses):
        return None
    context = [
        [(str(each.root), each.asked.names, list(each.statuses), _outputs_among(each)) for each in files.choices],
        [len(files.folders), len(files.steps), *outline.patches, *(each.sha256 for each in archives)],
        setup_scripts_of(outline),
        absent_modules(files.code),
    ]
    return Note(project, statuses, context)


class Copies:
    """`base_digest` covers the files that the image's base is made of, and `code_digest` the rest.

    A file that its content rules out is dropped from `files`, or gives one of the `findings`.
    """

    def __init__(self, project: Project, outline: Outline, files: OwnFiles, folder: Path) -> None:
        self._project, self._outline, self._files, self.folder = project, outline, files, folder
        self._reading: Reading | None = None
        self._note = _note_on(project, outline, files)
        facts = self._recalled() or self._read_anew()
        self.base_digest, self.code_digest = facts.base_digest, facts.code_digest
        self.findings, self.imports = facts.findings, facts.imports

        numbers = map(str, count(1))
        folders = {path: next(numbers) for path in files.folders}
        patches = {name: f"{next(numbers)}/patch" for name in outline.patches}
        steps = {name: next(numbers) for name in files.steps}
        code, own_source = next(numbers), next(numbers)
        self.code = self._entries(files.code, code)
        self.own_source = self._entries(files.own_source, own_source) if files.own_source else {}
        archives = archives_of(project, outline).items()
        self.places = Places(
            code if self.code else None,
            any(re.search(r"\.so(\.\d+)*$", name) for name in self.code if ".so" in name),
            own_source if files.own_source else None,
            folders,
            patches,
            steps,
            {str(package.path): os.path.relpath(file, project.folder) for package, file in archives},
        )

    def _recalled(self) -> Facts | None:
        if facts := self._note.recall(Facts) if self._note else None:
            for choice, dropped in zip(self._files.choices, facts.dropped, strict=True):
                drop(choice, dropped)
        return facts

    def _read_anew(self) -> Facts:
        if self._note:
            self._note.begin()
        self._reading = Reading(self._project, self._outline, self._files, self.folder)
        if self._note and self._reading.was_steady:
            self._note.record(self._reading.facts)
        return self._reading.facts

    def _entries(self, choice: Choice, place: str) -> Mapping[str, Entry]:
        return _OnDemand(choice.files, lambda: self.hold().places[place])

    def hold(self) -> Reading:
        """Reads the files now, if that has not been done. Call it before slow work, during which one may be edited."""
        if self._reading is None:
            assert self._note
            try:
                reading = Reading(self._project, self._outline, self._files, self.folder)
            except FileNotFoundError:
                reading = None
            if reading is None or reading.facts.code_digest != self.code_digest:
                self._note.forget()
                raise UserError(f"a file in {self._project.folder} changed during the build. Run the command again.")
            self._reading = reading
        return self._reading

    def write(self, places: Iterable[str | None]) -> None:
        """Has those of the `places` lie below the folder of copies."""
        held = self.hold().places
        for place in filter(None, places):
            top = place.partition("/")[0]
            (self.folder / top).mkdir(exist_ok=True)
            for name, entry in held[top].items():
                if isinstance(entry.source, bytes):
                    (copy := make_room(self.folder / top / name)).write_bytes(entry.source)
                    copy.chmod(entry.mode)
                elif entry.source and entry.source != self.folder / top / name:
                    copy_file(entry.source, self.folder / top / name)
