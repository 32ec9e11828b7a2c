"""What a file's content says: that it stays out, that a part of it does, or that the build must stop."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Literal

import rayflake_core
from rayflake.data import DATA
from rayflake.model.project import PYPROJECT, Project
from rayflake.plan.code.findings import git_call_findings
from rayflake.plan.code.imports import Import, absent_modules, imports_that_name
from rayflake.plan.code.manifest_table import without_manifest_table
from rayflake.plan.code.outputs import is_own_output, own_output_streams
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import RULES, Anywhere
from rayflake.plan.code.pieces import Content, at_line_ends, blocks_of, overlapping, start_of
from rayflake.plan.code.secrets import has_requirement_with_address, is_source, secret_in_file, without_address_secrets
from rayflake.plan.code.select import Choice
from rayflake.plan.outline import Outline
from rayflake_core.audit.finding import Finding
from rayflake_core.layers.tar import Entry
from rayflake_core.lfs import is_lfs_pointer
from rayflake_core.secrets.cleared import Cleared, digest_of, digest_of_rules
from rayflake_core.secrets.shapes import holds_private_key

# The list of a `Choice` that a file goes to instead.
Reason = Literal["left", "secrets", "pointers"]
# What the image gets, and the digest of that with its name.
Checked = tuple[Content, bytes]

# Less is scanned again sooner than it is noted.
_WORTH_NOTING, _LEAST_WORK = 2**18, 2**8
_OF_A_LIST = (".txt", ".in")
_may_name_an_index = Anywhere(RULES["mayNameAnIndex"] + RULES["requirements"])


def _pieces(content: Content) -> Iterable[bytes]:
    return (content,) if isinstance(content, bytes) else (piece for _, piece in overlapping(blocks_of(content)))


def _without_manifest(content: Content) -> Content:
    if isinstance(content, bytes):
        return without_manifest_table(content)
    content.write_bytes(without_manifest_table(content.read_bytes()))
    return content


def _without_secrets_in_addresses(content: Content) -> Content:
    if isinstance(content, bytes):
        return os.fsencode(without_address_secrets(os.fsdecode(content)))
    # The open file keeps the old content.
    blocks = blocks_of(content)
    first = next(blocks, b"")
    content.unlink()
    with content.open("wb") as new:
        for piece in at_line_ends(chain([first], blocks)):
            new.write(os.fsencode(without_address_secrets(os.fsdecode(piece))))
    return content


@cache
def digest_of_checks() -> bytes:
    """Of the code that judges a file's content."""
    here, core = Path(__file__).parent, Path(rayflake_core.__file__).parent
    sources = [*here.glob("*.py"), *core.glob("*.py"), *core.glob("layers/*.py"), DATA.parent / "model/package.py"]
    files = sorted([*sources, DATA / "files.json"])
    return hashlib.sha256(b"\0".join([digest_of_rules(), *map(Path.read_bytes, files)])).digest()


def digest_of_file(name: str, content: Content) -> bytes:
    digest = hashlib.sha256(name.encode(errors="surrogateescape") + b"\0")
    for block in (content,) if isinstance(content, bytes) else blocks_of(content):
        digest.update(block)
    return digest.digest()


def setup_scripts_of(outline: Outline) -> list[str]:
    return ["setup.py", *(os.path.normpath(f"{own.path}/setup.py") for own in outline.own)]


class Checks:
    """A file of which there was nothing to say is known again by its name and content, and is not looked into."""

    def __init__(self, project: Project, outline: Outline, files: OwnFiles) -> None:
        self._folder, self._files, self._outputs = project.folder, files, own_output_streams()
        self._cleared, self._work = Cleared(str(project.folder), digest_of_checks()), 0
        for_backend = files.own_source.statuses.keys() - files.code.statuses.keys() if files.own_source else ()
        # Any other setup.py is a module like the rest.
        self._lists = {*setup_scripts_of(outline), *(name for name in for_backend if name.endswith(_OF_A_LIST))}
        self.findings: list[Finding] = []

    def checked(self, choice: Choice, name: str, content: Content, status: os.stat_result) -> Checked | Reason:
        """A file that should stay out and can't gives one of the `findings`."""
        digest, is_stream = digest_of_file(name, content), (status.st_dev, status.st_ino) in self._outputs
        depends_on_more = is_stream or not content or name in self._lists or name == PYPROJECT
        if not depends_on_more and self._cleared.has(digest):
            return content, digest
        file, start, said = f"{choice.root}/{name}", start_of(content), len(self.findings)
        is_output, is_pointer = is_stream or is_own_output(file, start), is_lfs_pointer(start)
        has_key, is_asked_for = any(map(holds_private_key, _pieces(content))), choice.asked.spell_out(name)
        if is_output and not is_asked_for:
            return "left"
        if has_key and is_source(name):
            self._stop_at("token", file, "holds a private key. Take it out, or add the file to `exclude`.")
        elif has_key and not is_asked_for:
            return "secrets"
        if is_pointer:
            if not (is_asked_for or any(choice is each for each in self._files.steps.values())):
                return "pointers"
            fix = "Run `git lfs pull`, or add it to `exclude`."
            self._stop_at("lfs", file, f"is a Git LFS pointer, not the file. {fix}")
        is_list, as_read = self._lists_dependencies(name, content), digest
        if is_list:
            is_own = name == PYPROJECT and choice.root == self._folder
            content = _without_secrets_in_addresses(_without_manifest(content) if is_own else content)
            digest = digest_of_file(name, content)
        self.look_for_token(file, content)
        calls = list(git_call_findings({name: Entry(content)}))
        self.findings += calls if choice is self._files.code else ()
        if not (depends_on_more or is_output or has_key or calls or digest != as_read or self.findings[said:]):
            self._cleared.add(digest)
            self._work += max(status.st_size, _LEAST_WORK)
        return content, digest

    def _stop_at(self, kind: str, file: str, problem: str) -> None:
        shown = os.path.relpath(file, self._folder)
        self.findings.append(Finding(f"{kind}:{shown}", True, f"{shown} {problem}"))

    def _lists_dependencies(self, name: str, content: Content) -> bool:
        is_by_name = name in self._lists or _may_name_an_index(name)
        return is_by_name or (name.endswith(_OF_A_LIST) and any(map(has_requirement_with_address, _pieces(content))))

    def look_for_token(self, file: str, content: Content) -> None:
        if secret := secret_in_file(file.rpartition("/")[2], content):
            fix = "Take it out, and have the code read it from a variable; or add the file to `exclude`."
            self._stop_at("token", file, f"holds {secret.kind} in line {secret.line}. {fix}")

    def imports_in(self, code: Mapping[str, Entry], digests: Mapping[str, bytes]) -> dict[str, list[Import]]:
        """Those that may be of a module which the image lacks, by the file."""
        found, words = {}, absent_modules(self._files.code)
        question = digest_of(" ".join(words).encode())
        for name in (name for name in digests if name.endswith(".py")) if words else ():
            if self._cleared.has(key := digest_of(question + digests[name])):
                continue
            if imports := imports_that_name(words, code[name]):
                found[name] = imports
            else:
                self._cleared.add(key)
                self._work += self._files.code.statuses[name].st_size
        return found

    def finish(self) -> None:
        if self._work >= _WORTH_NOTING:
            self._cleared.save()
