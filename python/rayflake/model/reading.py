"""Reading the files that users type, with errors that name the file."""

import difflib
import hashlib
import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rayflake_core.errors import UserError

MAX_FILE_BYTES = 50 * 2**20

# A TOML or JSON table that is another tool's, and so is kept as it was written.
Table = dict[str, Any]


def check_size(path: Path) -> None:
    if path.exists() and path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB. Split the project.")


def read_text(path: Path, *, if_missing: str = "Put it back.") -> str:
    if not path.is_file():
        raise UserError(f"{path} does not exist. {if_missing}")
    check_size(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def parse_toml(text: str, path: Path, *, if_broken: str) -> Table:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}. {if_broken}") from None


def read_toml(path: Path, *, if_missing: str = "Put it back.", if_broken: str = "Mend that line.") -> Table:
    return parse_toml(read_text(path, if_missing=if_missing), path, if_broken=if_broken)


def toml_if_there(path: Path) -> Table:
    return read_toml(path) if path.is_file() else {}


def only(table: Table, *keys: str) -> Table:
    return {key: table[key] for key in keys if key in table}


def digest_of(value: object) -> str:
    """Of a value that JSON can hold. rayflake.lock stores such digests, so the text must not change."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, default=str)
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def suggest(word: str, known: Iterable[str], *, most_listed: int = 20) -> str:
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(choices)}." if len(choices) <= most_listed else "Check its spelling."
