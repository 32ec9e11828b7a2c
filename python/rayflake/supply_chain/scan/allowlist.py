"""The file in which a project accepts findings, each for a reason and until a date.

Users keep this file, so whatever is read here today must be read, with the same meaning, by every later release.
A new key or a new meaning takes a new `version`.
"""

import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

FILE_NAME = "rayflake-allowlist.toml"
_VERSION = 1
_ID = re.compile(r"[A-Za-z]+(-[A-Za-z0-9:._]+)+")


@dataclass(frozen=True)
class Entry:
    id: str
    reason: str
    # The last day on which it holds.
    review_by: date
    # None stands for every package.
    package: str | None

    def covers(self, ids: Collection[str], package: str) -> bool:
        if self.package is not None and normalize_name(self.package) != normalize_name(package):
            return False
        return self.id.lower() in {each.lower() for each in ids}

    def __str__(self) -> str:
        return f"{self.id} in {self.package}" if self.package else self.id


def read_allowlist(path: Path) -> list[Entry]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except RecursionError as error:
        raise UserError(f"{path} is nested too deeply. An entry holds only text and a date.") from error
    except ValueError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Text goes in quotes; a date is written 2027-03-31."
        ) from error
    version = document.get("version", 1)
    if type(version) is not int or not 1 <= version < 2**63:
        raise UserError(f"{path}: version is the number of the file's format. Write `version = {_VERSION}`.")
    if version > _VERSION:
        raise UserError(f"{path} has version {version}, and this rayflake reads up to {_VERSION}. Upgrade rayflake.")
    _refuse_unknown_keys(document, ["version", "allow"], str(path))
    tables = document.get("allow", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise UserError(f"{path}: start each entry with [[allow]], in double brackets.")
    return [_entry(table, f"{path}, entry {number}") for number, table in enumerate(tables, start=1)]


def _entry(table: Mapping[str, Any], where: str) -> Entry:
    # Passing over a mistyped `package` would widen the entry to every package.
    _refuse_unknown_keys(table, ["id", "package", "reason", "review-by"], where)
    identifier = _text(table, "id", where, "CVE-2023-4911")
    if not _ID.fullmatch(identifier):
        raise UserError(f"{where}: {identifier!r} is not the id of one vulnerability, such as CVE-2023-4911.")
    where = f"{where} ({identifier})"
    return Entry(
        id=identifier,
        reason=_text(table, "reason", where, "why this does no harm here"),
        review_by=_date(table.get("review-by"), where),
        package=_text(table, "package", where, "openssl") if "package" in table else None,
    )


def _text(table: Mapping[str, Any], key: str, where: str, example: str) -> str:
    value = table.get(key)
    if not isinstance(value, str) or not value.strip():
        raise UserError(f'{where} needs some text for {key}, such as `{key} = "{example}"`.')
    return " ".join(value.split())


def _date(value: object, where: str) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    advice = f"{where} needs a date as year-month-day, such as `review-by = 2027-03-31`"
    # A number has one form that is a date, 20270331. Any other value may be too deep or too long to print.
    if not (isinstance(value, str) or (type(value) is int and abs(value) < 10**8)):
        raise UserError(f"{advice}.")
    try:
        return datetime.fromisoformat(str(value).strip()).date()
    except ValueError as error:
        raise UserError(f"{advice}, not {value!r}.") from error


def _refuse_unknown_keys(table: Mapping[str, Any], known: list[str], where: str) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(known)}."
            raise UserError(f"{where}: {key!r} is not a key here. {advice}")
