"""Resolving requirements for one target, with `uv pip compile`."""

import json
import os
import re
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from rayflake.locks.names import SETUP
from rayflake.locks.pip.indexes import Indexes
from rayflake.locks.pylock import Document
from rayflake.locks.selection import SettingError
from rayflake.locks.uv.host_python import python_for
from rayflake.locks.uv.tool import run_uv, words_of
from rayflake.model.package import PUBLIC, FromFile, FromGit, FromIndex, FromUrl, Package, without_logins
from rayflake.model.project import Project
from rayflake.model.target import Target
from rayflake_core.errors import UserError
from rayflake_core.layers.step_results import sha256_of
from rayflake_core.names import normalize_name


@dataclass(frozen=True)
class Sources:
    """Where uv looks for packages: at pip's indexes, and at the project's own, which are given as uv's options."""

    pips: Indexes
    own: Sequence[str] = ()
    logins: Mapping[str, str] = field(default_factory=dict)
    # Takes what may be a token out of the addresses in a text.
    concealed: Callable[[str], str] = str

    def _giver_of(self, url: str) -> str | None:
        """The index on the file's own server whose address is most like the file's."""
        own = (option.partition("=")[2] for option in self.own if option.partition("=")[0].endswith("index-url"))
        known = map(without_logins, [*own, *self.pips.addresses])
        near = [each for each in known if urlsplit(each)[:2] == urlsplit(url)[:2]]
        return max(near, key=lambda each: len(os.path.commonprefix([each, url])), default=None)  # noqa: RUF071

    def _as_recorded(self, package: Package, project: Project, *, is_direct: bool) -> Package:
        """A file is looked up again where its address would name a mirror of pip's, or might hold a token."""
        origin = package.origin
        if isinstance(origin, FromFile) and not is_direct:
            file = (project.folder / origin.path).resolve()
            if str(file.parent) in self.pips.find_links:
                return replace(package, origin=PUBLIC, sha256=package.sha256 or sha256_of(file))
        if isinstance(origin, FromUrl) and not is_direct:
            giver = self._giver_of(origin.url)
            if giver in set(map(without_logins, self.pips.addresses)) or (self.pips and not self.own):
                return replace(package, origin=PUBLIC)
            if giver and self.concealed(giver) != giver:
                return replace(package, origin=FromIndex(self.concealed(giver)))
        if isinstance(origin, FromUrl | FromGit):
            return replace(package, origin=replace(origin, url=self.concealed(origin.url)))
        return package

    def packages_in(self, resolved: Document, target: Target) -> list[Package]:
        direct = {entry["name"] for entry in resolved.table.get("packages", []) if "archive" in entry}
        return [
            self._as_recorded(package, resolved.project, is_direct=package.name in direct)
            for package in resolved.select(target)
        ]


def asking_again(folders: Iterable[str]) -> list[str]:
    """Options for the packages of these names. uv keeps what a setup.py said until that very file changes."""
    # Offline, uv refuses the option.
    return [] if os.environ.get("UV_OFFLINE") else [f"--refresh-package={name}" for name in folders]


def _refuse_unknown_extras(project: Project, said: str) -> None:
    """uv only warns of one."""
    address = project.folder.as_uri()
    for place, extra in re.findall(r"@ (\S+)` does not have an extra named `(.*?)`", said):
        is_asked = normalize_name(extra) in map(normalize_name, project.settings.extras)
        if is_asked and unquote(place).rstrip("/") == unquote(address):
            raise SettingError(f"{project.file}: `extras` names `{extra}`, and the project has no such extra. Fix it.")


def compile_requirements(
    project: Project,
    file: Path,
    target: Target,
    sources: Sources,
    *,
    pinned: Sequence[Package],
    failure: str,
    options: Sequence[str] = (),
    own: str | None = None,
) -> Document:
    """A version in `pinned` stays where it can. `own` is a line for the project itself, which goes with the file."""
    python = python_for(project, [f"{target.python}.0", f"{target.python}.39"])
    platform = f"{target.arch}-manylinux_{target.glibc.replace('.', '_')}"
    with tempfile.TemporaryDirectory() as scratch:
        # uv prefers what its output file has already.
        output = Path(scratch).resolve() / "pylock.toml"
        pins = (
            f"[[packages]]\nname = {json.dumps(each.name)}\nversion = {json.dumps(each.version)}\n"
            for each in pinned
            if each.version
        )
        output.write_text('lock-version = "1.0"\ncreated-by = "rayflake"\n' + ("".join(pins) or "packages = []\n"))
        inputs = [] if file.name == SETUP else [file]
        if own:
            inputs.append(Path(scratch, "project.txt"))
            inputs[-1].write_text(own)
        result = run_uv(
            project,
            *("pip", "compile", f"--output-file={output}", f"--python={python}"),
            *inputs,
            *(f"--python-version={target.python_version}", f"--python-platform={platform}"),
            *sources.pips.options,
            *options,
            cwd=project.folder,
            variables={**sources.pips.variables, **sources.logins},
        )
        if result.returncode:
            raise UserError(f"{failure}\nuv said: {sources.concealed(words_of(result))}")
        _refuse_unknown_extras(project, result.stderr if own else "")
        return Document(tomllib.loads(output.read_text(encoding="utf-8")), output.parent, file, project)
