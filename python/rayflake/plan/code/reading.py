"""Reading the chosen files, each once. What is checked and hashed is that copy, whatever is edited meanwhile."""

import hashlib
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from rayflake.model.package import FromFile, Package
from rayflake.model.project import Project
from rayflake.plan.code.checks import Checks, Reason, digest_of_file
from rayflake.plan.code.imports import Import
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.pieces import LARGEST_SMALL, Content
from rayflake.plan.code.select import Choice
from rayflake.plan.code.unchanged import signature_of
from rayflake.plan.outline import Outline
from rayflake_core.audit.finding import Finding
from rayflake_core.errors import UserError
from rayflake_core.layers.limits import why_no_layer_holds
from rayflake_core.layers.tar import Entry
from rayflake_core.lfs import LARGEST_POINTER, is_lfs_pointer
from rayflake_core.trees import plain_mode

# Small files stay in memory, up to this many bytes in all.
_MOST_IN_MEMORY = 2**27


class Facts(msgspec.Struct, frozen=True):
    """All that a build learns by reading the files, but for their content."""

    base_digest: str
    code_digest: str
    # For each of `OwnFiles.choices`, the files that their content rules out.
    dropped: list[dict[str, Reason]]
    findings: list[Finding]
    # Those that may be of a module which the image lacks, by the file.
    imports: dict[str, list[Import]]


def archives_of(project: Project, outline: Outline) -> dict[Package, Path]:
    packages = (each for each in outline.local if isinstance(each.origin, FromFile))
    return {each: (project.folder / str(each.path)).resolve() for each in packages}


def check_archives(project: Project, outline: Outline) -> None:
    for package, file in archives_of(project, outline).items():
        _check_archive(package, file)


def _check_archive(package: Package, file: Path) -> None:
    if file.stat().st_size <= LARGEST_POINTER and is_lfs_pointer(file.read_bytes()):
        raise UserError(f"{file} is a Git LFS pointer, not the package. Run `git lfs pull`.")
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    if digest != package.sha256:
        raise UserError(
            f"{file} has the wrong hash: it has changed since it was locked. "
            f"Run `rayflake lock --update {package.name}`."
        )


class Reading:
    """`places` has the copies, by place and then by name. A file that its content rules out is dropped from `files`.

    The places are numbered from 1: the packages' folders, the patches, the steps, the code and the own source.
    """

    def __init__(self, project: Project, outline: Outline, files: OwnFiles, folder: Path) -> None:
        self._project, self._folder, self._checks = project, folder, Checks(project, outline, files)
        self._digest, self._room = hashlib.sha256(), _MOST_IN_MEMORY
        self._dropped: list[dict[str, Reason]] = []
        self._code, self._digests_of_code = files.code, dict[str, bytes]()
        self.places: dict[str, dict[str, Entry]] = {}
        # Whether each file was still the one that was chosen.
        self.was_steady = True

        for choice in files.folders.values():
            self._copy(choice)
        for name in outline.patches:
            self._copy_patch(name)
        for choice in files.steps.values():
            self._copy(choice)
        base_digest, code = self._digest.hexdigest(), self._copy(files.code)
        if files.own_source:
            self._copy(files.own_source, code)
        check_archives(project, outline)
        imports = self._checks.imports_in(code, self._digests_of_code)
        self._checks.finish()
        self.facts = Facts(base_digest, self._digest.hexdigest(), self._dropped, self._checks.findings, imports)

    def _new_place(self) -> str:
        self._digest.update(b"\0next\0")
        self.places[place := str(len(self.places) + 1)] = {}
        return place

    def _new_file(self, place: str, name: str) -> Path:
        """It must replace none: the temporary folder may not tell two names apart that the project's does."""
        (file := self._folder / place / name).parent.mkdir(parents=True, exist_ok=True)
        return file

    def _read(self, file: str | Path, place: str, name: str) -> tuple[Content, os.stat_result]:
        # Without a file object, which takes longer to make than a small file to read.
        descriptor = os.open(file, os.O_RDONLY)
        try:
            size = (status := os.fstat(descriptor)).st_size
            start = os.read(descriptor, size + 1) if size <= LARGEST_SMALL else b""
            if len(start) == size:
                return start, status
            with (copy := self._new_file(place, name)).open("xb") as target:
                target.write(start)
                target.writelines(iter(partial(os.read, descriptor, 2**20), b""))
            return copy, status
        finally:
            os.close(descriptor)

    def _add(self, place: str, name: str, content: Content, digest: bytes, mode: int) -> None:
        self._digest.update(b"%o\0%b" % (mode, digest))
        if isinstance(content, bytes) and len(content) <= self._room:
            self._room -= len(content)
        else:
            if isinstance(content, bytes):
                with (copy := self._new_file(place, name)).open("xb") as target:
                    target.write(content)
                content = copy
            content.chmod(mode)
        self.places[place][name] = Entry(content, mode)

    def _copy(self, choice: Choice, copied: Mapping[str, Entry] | None = None) -> dict[str, Entry]:
        place, root = self._new_place(), str(choice.root)
        # The image of an upgrade has the locks that the upgrade would write.
        drafts = self._project.drafts if choice.root == self._project.folder else {}
        dropped: dict[str, Reason] = {}
        for name in choice.files:
            if copied and name in copied:
                self._digest.update(os.fsencode(f"{name}\0again\0"))
                self.places[place][name] = copied[name]
                continue
            path = f"{root}/{name}"
            if why := why_no_layer_holds(name):
                shown = os.path.relpath(path, self._project.folder)
                raise UserError(f"{shown} {why}. Rename it, or add it to `exclude`.")
            if name in choice.links:
                # Path.readlink would tidy the target.
                (target := self._new_file(place, name)).symlink_to(link := os.readlink(path))  # noqa: PTH115
                self._digest.update(os.fsencode(f"{name}\0link\0{link}\0"))
                self.places[place][name] = Entry(target)
                continue
            content, status = self._read(drafts.get(name, path), place, name)
            self.was_steady &= signature_of(status) == signature_of(choice.statuses[name])
            if isinstance(checked := self._checks.checked(choice, name, content, status), str):
                dropped[name] = checked
                if isinstance(content, Path):
                    content.unlink()
            else:
                mode = (choice.statuses[name] if name in drafts else status).st_mode
                self._add(place, name, *checked, plain_mode(mode))
                if choice is self._code:
                    self._digests_of_code[name] = checked[1]
        self._dropped.append(dropped)
        drop(choice, dropped)
        return self.places[place]

    def _copy_patch(self, name: str) -> None:
        file, place = self._project.folder / name, self._new_place()
        if not file.is_file():
            raise UserError(f"{self._project.file} names the patch {name}, which does not exist. Mend its path.")
        content, _ = self._read(file, place, "patch")
        self._checks.look_for_token(str(file), content)
        self._add(place, "patch", content, digest_of_file("patch", content), 0o644)


def drop(choice: Choice, dropped: Mapping[str, Reason]) -> None:
    for name, reason in dropped.items():
        choice.drop(name, getattr(choice, reason))
