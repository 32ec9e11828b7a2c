"""The places that an image can be copied to, in skopeo's notation, and where each one's tag goes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rayflake.registry.reference import Reference, parse_reference
from rayflake_core.errors import UserError

_FORMS = {
    "docker://": "REGISTRY/NAME[:TAG]",
    "oci:": "DIR[:TAG]",
    "oci-archive:": "FILE[:TAG]",
    "docker-archive:": "FILE[:NAME[:TAG]]",
    "docker-daemon:": "NAME[:TAG]",
    "containers-storage:": "NAME[:TAG]",
    "dir:": "DIR",
    "sif:": "FILE",
    "sqsh:": "FILE",
}
_FILE_KINDS: dict[str, Literal["sif", "sqsh"]] = {"sif:": "sif", "sqsh:": "sqsh"}
# An OCI layout has a grammar of its own: it takes a whole name, and refuses a tag such as `_a`.
_LAYOUT_TAG = re.compile(r"[A-Za-z0-9]+(?:(?:[-._:@+/]|--)[A-Za-z0-9]+)*")


@dataclass(frozen=True)
class Destination:
    transport: str
    # A file, a folder, or a store in brackets.
    place: str = ""
    reference: Reference | None = None
    layout_tag: str = ""

    @property
    def in_registry(self) -> Reference | None:
        return self.reference if self.transport == "docker://" else None

    @property
    def file_kind(self) -> Literal["sif", "sqsh"] | None:
        """Of a file that Apptainer or enroot runs."""
        return _FILE_KINDS.get(self.transport)

    @property
    def keeps_lists(self) -> bool:
        """Whether it can hold several manifests under one name."""
        return self.transport in ("docker://", "oci:", "oci-archive:", "dir:")

    def tag_in_layout(self, tag: str) -> str | None:
        return self.layout_tag or (tag if _LAYOUT_TAG.fullmatch(tag) else None)

    def for_skopeo(self, name: str, tag: str) -> str:
        """With `name` and `tag` wherever the user left them out."""
        start = self.transport + self.place
        if self.transport == "dir:":
            return start
        if self.transport in ("oci:", "oci-archive:"):
            return f"{start}:{chosen}" if (chosen := self.tag_in_layout(tag)) else start
        reference = self.reference
        if reference is None:
            return f"{start}:{name}:{tag}"
        separator = ":" if self.transport == "docker-archive:" else ""
        return f"{start}{separator}{reference.or_tag(tag)}"


def parse_destination(text: str) -> Destination:
    transport = next((each for each in _FORMS if text.startswith(each)), None)
    if transport is None:
        start = f"{text.rpartition('.')[2].lower()}:"
        hint = f"For that file, write {start}" if start in _FILE_KINDS else "For a registry, write docker://"
        raise UserError(f"--to {text}: a destination starts with one of {', '.join(_FORMS)}. {hint}{text}.")
    destination = _parse(transport, text.removeprefix(transport))
    if destination is None:
        hint = ", with NAME in lower case" if "NAME" in _FORMS[transport] else ""
        raise UserError(f"--to {text!r} is not valid. Write {transport}{_FORMS[transport]}{hint}.")
    if destination.file_kind:
        _check_file(text, Path(os.path.realpath(destination.place)))
    return destination


def _check_file(text: str, file: Path) -> None:
    """Before the build, which may take minutes."""
    if text.endswith("/") or (os.path.lexists(file) and not file.is_file()):
        raise UserError(f"--to {text}: that is a folder, a pipe or a device. Name a plain file.")
    folder = next(each for each in file.parents if os.path.lexists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise UserError(f"--to {text}: {folder} is no folder that you may write to. Name a file in one that is.")


def _parse(transport: str, rest: str) -> Destination | None:
    if _FORMS[transport].startswith(("DIR", "FILE")):
        # A shell leaves a `~` after a colon as it is. Path.expanduser would raise for an unknown user.
        rest = os.path.expanduser(rest)  # noqa: PTH111
    if transport in (*_FILE_KINDS, "dir:"):
        return Destination(transport, rest) if rest else None
    place = ""
    if transport in ("oci:", "oci-archive:", "docker-archive:"):
        place, _, rest = rest.partition(":")
        if not (place and rest):
            return Destination(transport, place) if place else None
        if transport != "docker-archive:":
            return Destination(transport, place, layout_tag=rest) if _LAYOUT_TAG.fullmatch(rest) else None
    elif transport == "containers-storage:" and rest.startswith("["):
        store, bracket, rest = rest.partition("]")
        place = store + bracket
    reference = parse_reference(rest)
    # skopeo takes a tag or a digest, and not both.
    return Destination(transport, place, reference) if reference and not (reference.tag and reference.digest) else None
