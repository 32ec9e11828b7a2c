"""What a file's content says: that it stays out, that a part of it does, or that the build must stop."""

import os
from collections.abc import Iterable
from itertools import chain
from typing import Literal

from rayflake.model.project import Project
from rayflake.plan.code.manifest_table import without_manifest_table
from rayflake.plan.code.outputs import is_own_output, own_output_streams
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import RULES, Anywhere
from rayflake.plan.code.pieces import Content, at_line_ends, blocks_of, overlapping, start_of
from rayflake.plan.code.secrets import Scan, has_requirement_with_address, is_source, without_address_secrets
from rayflake.plan.code.select import Choice
from rayflake.plan.outline import Outline
from rayflake_core.audit.finding import Finding
from rayflake_core.lfs import is_lfs_pointer
from rayflake_core.secrets.shapes import holds_private_key

# The list of a `Choice` that a file goes to instead.
Reason = Literal["left", "secrets", "pointers"]

_may_name_an_index = Anywhere(RULES["mayNameAnIndex"] + RULES["requirements"])


def _pieces(content: Content) -> Iterable[bytes]:
    return (content,) if isinstance(content, bytes) else (piece for _, piece in overlapping(blocks_of(content)))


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


class Checks:
    def __init__(self, project: Project, outline: Outline, files: OwnFiles) -> None:
        self._folder, self._scan, self._outputs = project.folder, Scan(project.folder), own_output_streams()
        self._setup_scripts = setup_scripts_of(outline)
        self._of_steps = files.steps.values()
        self._for_backend = set(files.own_source.files) - set(files.code.files) if files.own_source else set()
        self.findings: list[Finding] = []

    def _stop_at(self, kind: str, file: str, problem: str) -> None:
        shown = os.path.relpath(file, self._folder)
        self.findings.append(Finding(f"{kind}:{shown}", True, f"{shown} {problem}"))

    def reason_to_drop(self, choice: Choice, name: str, content: Content, status: os.stat_result) -> Reason | None:
        """A file that can't be dropped gives one of the `findings` instead."""
        file, start = f"{choice.root}/{name}", start_of(content)
        is_output = (status.st_dev, status.st_ino) in self._outputs or is_own_output(file, start)
        if is_output and not choice.asked.spell_out(name):
            return "left"
        if any(map(holds_private_key, _pieces(content))):
            if is_source(name):
                self._stop_at("token", file, "holds a private key. Take it out, or add the file to `exclude`.")
            elif not choice.asked.spell_out(name):
                return "secrets"
        if is_lfs_pointer(start):
            if not (choice.asked.spell_out(name) or any(choice is each for each in self._of_steps)):
                return "pointers"
            fix = "Run `git lfs pull`, or add it to `exclude`."
            self._stop_at("lfs", file, f"is a Git LFS pointer, not the file. {fix}")
        return None

    def _lists_dependencies(self, name: str, content: Content) -> bool:
        is_text = name.endswith((".txt", ".in"))
        if is_text and (name in self._for_backend or any(map(has_requirement_with_address, _pieces(content)))):
            return True
        # Any other setup.py is a module like the rest.
        return name in self._setup_scripts or _may_name_an_index(name)

    def for_the_image(self, choice: Choice, name: str, content: Content) -> Content:
        if name == "pyproject.toml" and choice.root == self._folder:
            if isinstance(content, bytes):
                content = without_manifest_table(content)
            else:
                content.write_bytes(without_manifest_table(content.read_bytes()))
        if self._lists_dependencies(name, content):
            content = _without_secrets_in_addresses(content)
        self.look_for_token(f"{choice.root}/{name}", content)
        return content

    def look_for_token(self, file: str, content: Content) -> None:
        if secret := self._scan.secret_in(file.rpartition("/")[2], content):
            fix = "Take it out, and have the code read it from a variable; or add the file to `exclude`."
            self._stop_at("token", file, f"holds {secret.kind} in line {secret.line}. {fix}")

    def finish(self) -> None:
        self._scan.finish()


def setup_scripts_of(outline: Outline) -> list[str]:
    return ["setup.py", *(os.path.normpath(f"{own.path}/setup.py") for own in outline.own)]
