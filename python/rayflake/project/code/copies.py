"""Copies of the project's files for Nix to read. What is checked and hashed is what is built, whatever is edited."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from rayflake.project.code.limits import holds_private_key
from rayflake.project.code.own_files import OwnFiles, all_packages
from rayflake.project.code.select import Choice
from rayflake.project.plan import Plan
from rayflake.project.settings import Project
from rayflake_core.errors import UserError

_MAY_NAME_AN_INDEX = re.compile(r"pyproject\.toml|requirements.*\.(txt|in)")
_PASSWORD_IN_ADDRESS = re.compile(rb"(?<=://)[^/\s@\"']*:[^/\s@\"']*@")


class Copies:
    """`base_digest` covers the files that the image's base is made of, and `code_digest` the rest."""

    def __init__(self, project: Project, plan: Plan, files: OwnFiles, folder: Path) -> None:
        self._project, self._folder, self._count = project, folder, 0
        self._asked_for = {project.folder / pattern for pattern in plan["settings"]["include"] or []}
        packages = list(all_packages(plan["packages"] + plan["own"]))
        patches = [name for names in plan["settings"]["patches"].values() for name in names]
        patches += [name for package in packages if package["build"] for name in package["build"]["patches"]]
        archives = [package for package in packages if package.get("origin", {}).get("kind") == "file"]

        self._digest = hashlib.sha256()
        self.places: dict[str, Any] = {
            "folders": {path: self._copy(choice, for_build=True) for path, choice in files.folders.items()},
            "patches": {name: self._copy_patch(name) for name in sorted(set(patches))},
            # Nix checks their hashes as it reads them.
            "archives": {each["origin"]["path"]: self._archive(each) for each in archives},
        }
        self.base_digest = self._digest.hexdigest()
        code = self._copy(files.code, for_build=False)
        self.places |= {
            "code": code if files.code.files else None,
            "hasLibraries": any(re.search(r"\.so(\.\d+)*$", name) for name in files.code.files),
            "ownSource": files.own_source and self._copy(files.own_source, for_build=True),
        }
        self.code_digest = self._digest.hexdigest()

    def _new_place(self) -> Path:
        self._count += 1
        self._digest.update(b"\0next\0")
        return self._folder / str(self._count)

    def _write(self, target: Path, content: bytes, mode: int) -> None:
        self._digest.update(b"%o\0%b" % (mode, hashlib.sha256(content).digest()))
        target.write_bytes(content)
        target.chmod(mode)

    def _copy(self, choice: Choice, *, for_build: bool) -> str:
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
                if for_build and _MAY_NAME_AN_INDEX.fullmatch(source.name):
                    content = _PASSWORD_IN_ADDRESS.sub(b"", content)
                target.parent.mkdir(parents=True, exist_ok=True)
                self._digest.update(os.fsencode(f"{name}\0"))
                self._write(target, content, 0o755 if source.stat().st_mode & 0o100 else 0o644)
        return str(place)

    def _checked(self, choice: Choice, name: str) -> bytes | None:
        """None for a file with a key that nobody asked to include."""
        file = choice.root / name
        content = file.read_bytes()
        if file in self._asked_for or not holds_private_key(content):
            return content
        if name in choice.found:
            choice.found.remove(name)
            choice.secrets.append(name)
            return None
        raise UserError(
            f"{file} holds a private key. Add it to `exclude` in {self._project.file}, "
            "or, if it belongs in the image, give its full path in `include`."
        )

    def _copy_patch(self, name: str) -> str:
        file, place = self._project.folder / name, self._new_place()
        if not file.is_file():
            raise UserError(f"{self._project.file} names the patch {name}, which does not exist. Mend its path.")
        self._write(place, file.read_bytes(), 0o644)
        return str(place)

    def _archive(self, package: dict[str, Any]) -> str:
        file = (self._project.folder / package["origin"]["path"]).resolve()
        with file.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != package["sha256"]:
                raise UserError(
                    f"{file} has the wrong hash: it has changed since it was locked. "
                    f"Run `rayflake lock --update {package['name']}`."
                )
        return str(file)
