"""What a requirements file says, as pip reads it: with its includes, continued lines and variables."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pip._internal.exceptions import PipError
from pip._internal.req.req_file import RequirementsFileParser, get_line_parser

from rayflake.project.locks.package import without_password
from rayflake.project.settings import check_size
from rayflake_core.errors import UserError, redact
from rayflake_core.names import normalize_name


@dataclass
class Requirements:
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


class _Parser(RequirementsFileParser):
    def __init__(self, found: Requirements) -> None:
        no_session: Any = None
        super().__init__(no_session, get_line_parser(None))
        self._found = found

    def _parse_file(self, filename: str, constraint: bool) -> Any:
        if re.match("https?:", filename, re.IGNORECASE):
            raise UserError(
                f"{self._found.files[-1]} includes {redact(filename)}, which can change with no change here. "
                "Keep a copy of it in the project."
            )
        check_size(Path(filename))
        self._found.files.append(Path(filename))
        return super()._parse_file(filename, constraint)


def _index_options(options: Any, folder: Path) -> Iterator[str]:
    yield from [f"--index-url={options.index_url}"] if options.index_url else []
    yield from (f"--extra-index-url={url}" for url in options.extra_index_urls or [])
    for links in options.find_links or []:
        yield f"--find-links={folder / links if (folder / links).exists() else links}"
    yield from ["--no-index"] if options.no_index else []


def _add(found: Requirements, line: Any, root: Path) -> None:
    options, text = line.opts, (line.requirement or "").strip()
    indexes = list(_index_options(options, Path(line.filename).parent))
    found.index_options += indexes
    addresses = re.findall(r"[a-z+]+://\S+", " ".join([text, *indexes]))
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
        meaning = meaning.replace(address, without_password(address))
    found.lines.append("".join(meaning.split()))


def read_requirements(path: Path, root: Path) -> Requirements:
    found = Requirements()
    try:
        for line in _Parser(found).parse(str(path), constraint=False):
            _add(found, line, root)
    except (PipError, ValueError) as error:
        raise UserError(f"{found.files[-1]} cannot be read: {redact(str(error)).strip()}. Mend it.") from None
    return found
