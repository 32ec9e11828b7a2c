"""Copies of the project's files for Nix to read. What is checked and hashed is what is built, whatever is edited."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from rayflake.locks.record import sha256_of
from rayflake.model.package import FromFile, Package
from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.plan.code.outputs import is_own_output
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import RULES, Anywhere
from rayflake.plan.code.secrets import has_index_password, holds_private_key, is_source, without_address_secrets
from rayflake.plan.code.select import Choice
from rayflake.tokens import token_in
from rayflake_core.audit.finding import Finding
from rayflake_core.errors import UserError
from rayflake_core.lfs import LARGEST_POINTER, is_lfs_pointer

_may_name_an_index = Anywhere(RULES["mayNameAnIndex"] + RULES["requirements"])


class Places(msgspec.Struct, frozen=True, rename="camel"):
    """Where each copy lies, below the folder of copies. nix/project/sources.nix reads it."""

    code: str | None
    has_libraries: bool
    own_source: str | None
    folders: Mapping[str, str]
    patches: Mapping[str, str]
    # These are not copied, and start at the project's folder. Nix checks their hashes as it reads them.
    archives: Mapping[str, str]


class Copies:
    """`base_digest` covers the files that the image's base is made of, and `code_digest` the rest.

    A file that its content rules out is dropped from `files`, or gives one of the `findings`.
    """

    def __init__(self, project: Project, plan: Plan, files: OwnFiles, folder: Path) -> None:
        self._project, self._folder, self._count = project, folder, 0
        self._digest = hashlib.sha256()
        self.findings: list[Finding] = []
        patches = {name for names in plan.settings.patches.values() for name in names}
        patches.update(name for build in plan.builds for name in build.patches)
        self._setup_scripts = {"setup.py", *(os.path.normpath(f"{own.path}/setup.py") for own in plan.own)}
        self._for_backend = set(files.own_source.files) - set(files.code.files) if files.own_source else set()

        folders = {path: self._copy(choice) for path, choice in files.folders.items()}
        copied_patches = {name: self._copy_patch(name) for name in sorted(patches)}
        self.base_digest = self._digest.hexdigest()
        code = self._copy(files.code)
        self.places = Places(
            code if files.code.files else None,
            any(re.search(r"\.so(\.\d+)*$", name) for name in files.code.files),
            self._copy(files.own_source) if files.own_source else None,
            folders,
            copied_patches,
            {
                str(each.path): self._archive(each)
                for each in plan.with_build_tools()
                if isinstance(each.origin, FromFile)
            },
        )
        self.code_digest = self._digest.hexdigest()

    def _new_place(self) -> Path:
        self._count += 1
        self._digest.update(b"\0next\0")
        return self._folder / str(self._count)

    def _write(self, target: Path, content: bytes, mode: int) -> None:
        self._digest.update(b"%o\0%b" % (mode, hashlib.sha256(content).digest()))
        target.write_bytes(content)
        target.chmod(mode)

    def _copy(self, choice: Choice) -> str:
        place = self._new_place()
        place.mkdir()
        for name in choice.files:
            source, target = choice.root / name, place / name
            if source.is_symlink():
                target.parent.mkdir(parents=True, exist_ok=True)
                # Path.readlink would tidy the target.
                target.symlink_to(link := os.readlink(source))  # noqa: PTH115
                self._digest.update(os.fsencode(f"{name}\0link\0{link}\0"))
            elif (content := self._checked(choice, name)) is not None:
                target.parent.mkdir(parents=True, exist_ok=True)
                self._digest.update(os.fsencode(f"{name}\0"))
                self._write(target, content, 0o755 if source.stat().st_mode & 0o100 else 0o644)
        return place.name

    def _stop_at(self, kind: str, file: Path, problem: str) -> None:
        shown = os.path.relpath(file, self._project.folder)
        self.findings.append(Finding(f"{kind}:{shown}", True, f"{shown} {problem}"))

    def _look_for_token(self, file: Path, content: bytes) -> None:
        if token := token_in(content) or (has_index_password(content) and "an index's password"):
            fix = "Take it out, and have the code read it from a variable; or add the file to `exclude`."
            self._stop_at("token", file, f"holds {token}. {fix}")

    def _lists_dependencies(self, name: str, content: bytes) -> bool:
        if name.endswith((".txt", ".in")) and (name in self._for_backend or has_index_password(content)):
            return True
        # Any other setup.py is a module like the rest.
        return name in self._setup_scripts or _may_name_an_index(name)

    def _checked(self, choice: Choice, name: str) -> bytes | None:
        """None for a file that stays out after all."""
        file = choice.root / name
        content, is_asked_for = file.read_bytes(), choice.asked.spell_out(name)
        if not is_asked_for and is_own_output(file, content):
            choice.drop(name, choice.left)
            return None
        if holds_private_key(content):
            if is_source(name):
                self._stop_at("token", file, "holds a private key. Take it out, or add the file to `exclude`.")
            elif not is_asked_for:
                choice.drop(name, choice.secrets)
                return None
        if self._lists_dependencies(name, content):
            content = os.fsencode(without_address_secrets(os.fsdecode(content)))
        self._look_for_token(file, content)
        if is_lfs_pointer(content):
            self._stop_at(
                "lfs", file, "is a Git LFS pointer, not the file. Run `git lfs pull`, or add it to `exclude`."
            )
        return content

    def _copy_patch(self, name: str) -> str:
        file, place = self._project.folder / name, self._new_place()
        if not file.is_file():
            raise UserError(f"{self._project.file} names the patch {name}, which does not exist. Mend its path.")
        self._look_for_token(file, content := file.read_bytes())
        self._write(place, content, 0o644)
        return place.name

    def _archive(self, package: Package) -> str:
        file = (self._project.folder / str(package.path)).resolve()
        if file.stat().st_size <= LARGEST_POINTER and is_lfs_pointer(file.read_bytes()):
            raise UserError(f"{file} is a Git LFS pointer, not the package. Run `git lfs pull`.")
        if sha256_of(file) != package.sha256:
            raise UserError(
                f"{file} has the wrong hash: it has changed since it was locked. "
                f"Run `rayflake lock --update {package.name}`."
            )
        return os.path.relpath(file, self._project.folder)
