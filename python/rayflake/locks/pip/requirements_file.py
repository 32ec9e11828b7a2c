"""What a requirements file says, as pip reads it: with its includes, continued lines and variables."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from rayflake.locks.names import SETUP
from rayflake.locks.pip.internals import parse_requirements
from rayflake.model.package import without_logins
from rayflake.model.reading import check_size
from rayflake_core.errors import UserError, redact
from rayflake_core.names import normalize_name
from rayflake_core.variables import VARIABLE, conceal

_ADDRESS = re.compile(r"[a-z+]+://\S+")
_NAMES_A_SECRET = re.compile("TOKEN|SECRET|PASS|KEY|AUTH|CRED|SIG|(^|_)PAT($|_)")


@dataclass
class RequirementsFile:
    # Every file that was read.
    files: list[Path] = field(default_factory=list)
    # Each line that means something, without comments and passwords.
    lines: list[str] = field(default_factory=list)
    # The names that are asked of an index, and those that come with an address.
    by_name: set[str] = field(default_factory=set)
    by_address: set[str] = field(default_factory=set)
    hashes: dict[str, set[str]] = field(default_factory=dict)
    # The indexes and folders of links, as options for uv, and every address with its password.
    index_options: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    # The variables that stand in an address, but not as its login. Each may be a token.
    variables: set[str] = field(default_factory=set)

    def concealed(self, text: str) -> str:
        """With the variables' names in place of their values, in each address of a text."""
        return _ADDRESS.sub(lambda address: conceal(without_logins(address[0]), self.variables), text)


def _note_file(found: RequirementsFile, name: str) -> None:
    if re.match("https?:", name, re.IGNORECASE):
        raise UserError(
            f"{found.files[-1]} includes {redact(found.concealed(name))}, which can change with no change here. "
            "Keep a copy of it in the project."
        )
    check_size(file := Path(name))
    found.files.append(file)
    # The zeros are those of UTF-16.
    text = file.read_bytes().replace(b"\0", b"").decode(errors="replace") if file.is_file() else ""
    for word in without_logins(text).split():
        names = VARIABLE.findall(word)
        if _ADDRESS.search(VARIABLE.sub(lambda each: os.environ.get(each[1], ""), word)):
            found.variables.update(names)


def _index_options(options: Any, folder: Path) -> Iterator[str]:
    yield from [f"--index-url={options.index_url}"] if options.index_url else []
    yield from (f"--extra-index-url={url}" for url in options.extra_index_urls or [])
    for links in options.find_links or []:
        yield f"--find-links={folder / links if (folder / links).exists() else links}"
    yield from ["--no-index"] if options.no_index else []


def _add(found: RequirementsFile, line: Any, root: Path) -> None:
    options, text = line.opts, (line.requirement or "").strip()
    indexes = list(_index_options(options, Path(line.filename).parent))
    found.index_options += indexes
    addresses = _ADDRESS.findall(" ".join([text, *indexes]))
    found.addresses += addresses

    hashes = set((options.hashes or {}).get("sha256", []))
    if (name := re.match(r"([A-Za-z0-9][\w.-]*)\s*(\[.*?\])?\s*(@|[<>=!~;(]|$)", text)) and not line.is_editable:
        if not line.constraint:
            (found.by_address if name[3] == "@" else found.by_name).add(normalize_name(name[1]))
        if hashes:
            found.hashes.setdefault(normalize_name(name[1]), set()).update(map(str.lower, hashes))

    formats = options.format_control
    words = ["-c"] * line.constraint + ["-e"] * line.is_editable + [text, *indexes, *sorted(hashes)]
    words += [f"--no-binary={name}" for name in sorted(formats.no_binary)] + ["--pre"] * bool(
        getattr(options, "pre", 0)
    )
    words += [f"--only-binary={name}" for name in sorted(formats.only_binary)]
    meaning = " ".join(words).replace(f"{root}{os.sep}", "")
    for address in addresses:
        # A new token changes no package, as a new ${CUDA} or ${VERSION} does.
        tokens = filter(_NAMES_A_SECRET.search, found.variables)
        meaning = meaning.replace(address, conceal(without_logins(address), tokens))
    found.lines.append("".join(meaning.split()))


def read_requirements(path: Path, root: Path) -> RequirementsFile:
    found = RequirementsFile()
    if path.name == SETUP:
        return found
    try:
        for line in parse_requirements(path, partial(_note_file, found)):
            _add(found, line, root)
    except ValueError as error:
        raise UserError(
            f"{found.files[-1]} cannot be read: {redact(found.concealed(str(error))).strip()}. Mend it."
        ) from None
    return found
