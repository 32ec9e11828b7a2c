"""Decoding JSON that someone else wrote, with msgspec's complaints put into a user's words."""

import codecs
import re
from typing import Annotated, TypeVar

import msgspec

_T = TypeVar("_T")

# A size or a count.
Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

_KINDS = {"str": "text", "int": "a whole number of a usual size", "array": "a list", "object": "an object"}


class BadDocument(ValueError):
    """Its text says what is wrong where. The caller adds the file and the fix."""


class Versioned(msgspec.Struct):
    """Decoded first, since a document of another version may have any shape."""

    version: Count


def decode(content: bytes, kind: type[_T]) -> _T:
    content = content.removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(content, type=kind)
    except RecursionError:
        raise BadDocument("it is nested too deeply") from None
    except msgspec.ValidationError as error:
        raise BadDocument(_misfit(str(error))) from None
    except ValueError as error:
        raise BadDocument(f"it is not JSON: {_with_line(str(error), content)}") from None


def _misfit(complaint: str) -> str:
    fault, _, path = complaint.partition(" - at `$")
    place = path.removesuffix("`").lstrip(".")
    if missing := re.fullmatch(r"Object missing required field `(.+)`", fault):
        return f"{place}.{missing[1]} is missing".lstrip(".")
    if expected := re.match(rf"Expected `({'|'.join(_KINDS)})( \| null)?`", fault):
        return f"{place or 'it'} is not {_KINDS[expected[1]]}"
    return f"{place or 'it'} is not valid: {fault}"


def _with_line(complaint: str, content: bytes) -> str:
    def line(byte: re.Match[str]) -> str:
        return "in line " + str(content.count(b"\n", 0, int(byte[1])) + 1)

    return re.sub(r"\(byte (\d+)\)", line, complaint.removeprefix("JSON is malformed: "))
