"""Reading Kingfisher's rules out of its library, whose API lists them only after it has compiled them all.

The library holds them as gzipped YAML. That is no promise of its makers, so any other form gives no catalog.
"""

import mmap
import re
import zlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from struct import Struct
from typing import NamedTuple

_GZIP, _BUNDLE = b"\x1f\x8b\x08", b"KFRULES\x01"
_LARGEST_PACKED = 2**21
# Before each file: the lengths of its name and of its content.
_LENGTHS = Struct("<IQ")
# YAML, as far as a generated file needs it: each value is on one line, plain or in single quotes.
_HEAD = re.compile(rb"name: .*\n  id: ([\w./-]+)\n  pattern: (?:'(.*)'|([^'\"|>&*!\n].*))\n(?!   )")
_NEED = re.compile(rb"rule_id: (.*)")


class Rule(NamedTuple):
    pattern: bytes
    # An item of a rule file's list `rules`.
    definition: bytes

    @property
    def needs(self) -> list[str]:
        """The rules for the other parts of a secret, such as the ID that must stand near a key."""
        return [each.decode() for each in _NEED.findall(self.definition)]


def _bundle_in(library: Path) -> bytes:
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at = -1
        while (at := content.find(_GZIP, at + 1)) >= 0:
            with suppress(zlib.error):
                unpacker = zlib.decompressobj(16 + zlib.MAX_WBITS)
                bundle = unpacker.decompress(content[at : at + _LARGEST_PACKED])
                if unpacker.eof and bundle.startswith(_BUNDLE):
                    return bundle
    return b""


def rules_in(bundle: bytes) -> dict[str, Rule]:
    """By their IDs. All of them, or none."""
    rules, at = {}, len(_BUNDLE)
    while at + _LENGTHS.size <= len(bundle):
        name_length, length = _LENGTHS.unpack_from(bundle, at)
        start = at + _LENGTHS.size + name_length
        _, has_rules, listed = (b"\n" + bundle[start : (at := start + length)]).partition(b"\nrules:")
        if at > len(bundle) or not (has_rules and listed.startswith(b"\n- ")):
            return {}
        for item in listed.split(b"\n- ")[1:]:
            if not (head := _HEAD.match(item)):
                return {}
            rules[head[1].decode()] = Rule(head[3] or head[2].replace(b"''", b"'"), b"- %b\n" % item)
    return rules


@cache
def catalog() -> dict[str, Rule]:
    # Not imported, since most texts never need it.
    package = find_spec("kingfisher_sdk")
    libraries = Path(str(package and package.origin)).parent.glob("_native*.so")
    return rules_in(next(map(_bundle_in, libraries), b""))
