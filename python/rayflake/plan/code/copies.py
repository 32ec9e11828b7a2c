"""Copies of the project's files. What is checked and hashed is what is built, whatever is edited meanwhile."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from rayflake.model.package import FromFile, Package
from rayflake.model.project import Project
from rayflake.plan.code.manifest_table import without_manifest_table
from rayflake.plan.code.outputs import is_own_output, own_output_streams
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import RULES, Anywhere
from rayflake.plan.code.secrets import Scan, has_requirement_with_address, is_source, without_address_secrets
from rayflake.plan.code.select import Choice
from rayflake.plan.outline import Outline
from rayflake_core.audit.finding import Finding
from rayflake_core.errors import UserError
from rayflake_core.layers.limits import why_no_layer_holds
from rayflake_core.layers.tar import Entry
from rayflake_core.lfs import LARGEST_POINTER, is_lfs_pointer
from rayflake_core.secrets.shapes import holds_private_key
from rayflake_core.trees import copy_file, make_room, plain_mode

_LARGEST_IN_MEMORY = 2**18
_may_name_an_index = Anywhere(RULES["mayNameAnIndex"] + RULES["requirements"])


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


class Copies:
    """`base_digest` covers the files that the image's base is made of, and `code_digest` the rest.

    A file that its content rules out is dropped from `files`, or gives one of the `findings`.
    """

    def __init__(self, project: Project, outline: Outline, files: OwnFiles, folder: Path) -> None:
        self._project, self.folder = project, folder
        self._digest = hashlib.sha256()
        # By place, and then by name. Small files stay in memory until Nix needs them.
        self._places: dict[str, dict[str, Entry]] = {}
        self._scan = Scan(project.folder)
        self._outputs = own_output_streams()
        self.findings: list[Finding] = []
        self._setup_scripts = {"setup.py", *(os.path.normpath(f"{own.path}/setup.py") for own in outline.own)}
        self._of_steps = files.steps.values()
        self._for_backend = set(files.own_source.files) - set(files.code.files) if files.own_source else set()

        folders = {path: self._copy(choice) for path, choice in files.folders.items()}
        patches = {name: self._copy_patch(name) for name in outline.patches}
        steps = {name: self._copy(choice) for name, choice in files.steps.items()}
        self.base_digest = self._digest.hexdigest()
        code = self._copy(files.code)
        self.code = self._places[code]
        self.places = Places(
            code if self.code else None,
            any(re.search(r"\.so(\.\d+)*$", name) for name in self.code if ".so" in name),
            self._copy(files.own_source, self.code) if files.own_source else None,
            folders,
            patches,
            steps,
            {str(each.path): self._archive(each) for each in outline.local if isinstance(each.origin, FromFile)},
        )
        self.code_digest = self._digest.hexdigest()
        self._scan.finish()

    def write(self, places: Iterable[str | None]) -> None:
        """Has those of the `places` lie below the folder of copies."""
        for place in filter(None, places):
            top = place.partition("/")[0]
            (self.folder / top).mkdir(exist_ok=True)
            for name, entry in self._places[top].items():
                if isinstance(entry.source, bytes):
                    self._write(self.folder / top / name, entry.source, entry.mode)
                elif entry.source and entry.source != self.folder / top / name:
                    copy_file(entry.source, self.folder / top / name)

    @property
    def own_source(self) -> Mapping[str, Entry]:
        return self._places.get(str(self.places.own_source), {})

    def own_source_file(self, name: str) -> bytes | None:
        source = self.own_source.get(name, Entry()).source
        return (source.read_bytes() if source.is_file() else None) if isinstance(source, Path) else source

    def _new_place(self) -> str:
        self._digest.update(b"\0next\0")
        self._places[place := str(len(self._places) + 1)] = {}
        return place

    def _write(self, target: Path, content: bytes, mode: int) -> Path:
        make_room(target).write_bytes(content)
        target.chmod(mode)
        return target

    def _add(self, place: str, name: str, content: bytes, mode: int) -> None:
        self._digest.update(b"%b\0%o\0%d\0" % (os.fsencode(name), mode, len(content)))
        self._digest.update(content)
        is_large = len(content) > _LARGEST_IN_MEMORY
        source = self._write(self.folder / place / name, content, mode) if is_large else content
        self._places[place][name] = Entry(source, mode)

    def _copy(self, choice: Choice, copied: Mapping[str, Entry] | None = None) -> str:
        place = self._new_place()
        for name in choice.files:
            if copied and name in copied:
                self._digest.update(os.fsencode(f"{name}\0again\0"))
                self._places[place][name] = copied[name]
                continue
            path = f"{choice.root}/{name}"
            if why := why_no_layer_holds(name):
                shown = os.path.relpath(path, self._project.folder)
                raise UserError(f"{shown} {why}. Rename it, or add it to `exclude`.")
            if name in choice.links:
                # Path.readlink would tidy the target.
                (target := make_room(self.folder / place / name)).symlink_to(link := os.readlink(path))  # noqa: PTH115
                self._digest.update(os.fsencode(f"{name}\0link\0{link}\0"))
                self._places[place][name] = Entry(target)
                continue
            # The image of an upgrade has the locks that the upgrade would write.
            draft = self._project.drafts.get(name) if choice.root == self._project.folder else None
            # Without pathlib and a buffer, which take longer than reading a small file.
            with open(draft if draft and not Path(path).exists() else path, "rb", buffering=0) as file:  # noqa: PTH123
                status, content = os.fstat(file.fileno()), file.read()
            if draft:
                content = draft.read_bytes()
            is_output = (status.st_dev, status.st_ino) in self._outputs or is_own_output(path, content)
            if (checked := self._checked(choice, name, content, is_output=is_output)) is not None:
                self._add(place, name, checked, plain_mode(status.st_mode))
        return place

    def _stop_at(self, kind: str, file: str | Path, problem: str) -> None:
        shown = os.path.relpath(file, self._project.folder)
        self.findings.append(Finding(f"{kind}:{shown}", True, f"{shown} {problem}"))

    def _look_for_token(self, file: str | Path, content: bytes) -> None:
        if secret := self._scan.secret_in(os.fspath(file).rpartition("/")[2], content):
            fix = "Take it out, and have the code read it from a variable; or add the file to `exclude`."
            self._stop_at("token", file, f"holds {secret.kind} in line {secret.line}. {fix}")

    def _lists_dependencies(self, name: str, content: bytes) -> bool:
        if name.endswith((".txt", ".in")) and (name in self._for_backend or has_requirement_with_address(content)):
            return True
        # Any other setup.py is a module like the rest.
        return name in self._setup_scripts or _may_name_an_index(name)

    def _checked(self, choice: Choice, name: str, content: bytes, *, is_output: bool) -> bytes | None:
        """None for a file that stays out after all."""
        file = f"{choice.root}/{name}"
        if is_output and not choice.asked.spell_out(name):
            choice.drop(name, choice.left)
            return None
        if holds_private_key(content):
            if is_source(name):
                self._stop_at("token", file, "holds a private key. Take it out, or add the file to `exclude`.")
            elif not choice.asked.spell_out(name):
                choice.drop(name, choice.secrets)
                return None
        if name == "pyproject.toml" and choice.root == self._project.folder:
            content = without_manifest_table(content)
        if self._lists_dependencies(name, content):
            content = os.fsencode(without_address_secrets(os.fsdecode(content)))
        self._look_for_token(file, content)
        if is_lfs_pointer(content):
            if not (choice.asked.spell_out(name) or any(choice is each for each in self._of_steps)):
                choice.drop(name, choice.pointers)
                return None
            self._stop_at(
                "lfs", file, "is a Git LFS pointer, not the file. Run `git lfs pull`, or add it to `exclude`."
            )
        return content

    def _copy_patch(self, name: str) -> str:
        file, place = self._project.folder / name, self._new_place()
        if not file.is_file():
            raise UserError(f"{self._project.file} names the patch {name}, which does not exist. Mend its path.")
        self._look_for_token(file, content := file.read_bytes())
        self._add(place, "patch", content, 0o644)
        return f"{place}/patch"

    def _archive(self, package: Package) -> str:
        file = (self._project.folder / str(package.path)).resolve()
        if file.stat().st_size <= LARGEST_POINTER and is_lfs_pointer(file.read_bytes()):
            raise UserError(f"{file} is a Git LFS pointer, not the package. Run `git lfs pull`.")
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        if digest != package.sha256:
            raise UserError(
                f"{file} has the wrong hash: it has changed since it was locked. "
                f"Run `rayflake lock --update {package.name}`."
            )
        return os.path.relpath(file, self._project.folder)
