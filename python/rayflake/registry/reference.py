"""Image references, `[REGISTRY/]PATH[:TAG][@DIGEST]`, as container runtimes read them."""

import ipaddress
import re
import unicodedata
from dataclasses import dataclass

LONGEST_TAG = 128
_LONGEST_NAME = 255

_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
HOST_AND_PORT = rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_PATH = re.compile(r"[a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(rf"[a-zA-Z0-9_][a-zA-Z0-9_.-]{{0,{LONGEST_TAG - 1}}}")
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")


@dataclass(frozen=True)
class Reference:
    # With its port. None leaves the choice to the tool, and most choose Docker Hub.
    registry: str | None
    path: str
    tag: str | None = None
    digest: str | None = None

    @property
    def name(self) -> str:
        return f"{self.registry}/{self.path}" if self.registry else self.path

    @property
    def is_on_loopback(self) -> bool:
        host = re.sub(r":[0-9]+$", "", self.registry or "").strip("[]")
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    def with_tag(self, tag: str) -> "Reference":
        return Reference(self.registry, self.path, tag=tag)

    def or_tag(self, tag: str) -> "Reference":
        return self if self.tag or self.digest else self.with_tag(tag)

    def with_digest(self, digest: str) -> "Reference":
        return Reference(self.registry, self.path, digest=digest)

    def __str__(self) -> str:
        return self.name + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


def is_tag(text: str) -> bool:
    return _TAG.fullmatch(text) is not None


def is_digest(text: str) -> bool:
    return _DIGEST.fullmatch(text) is not None


def parse_reference(text: str) -> Reference | None:
    """None for a text that is no reference: only the caller knows which flag or file to blame."""
    name, has_digest, digest = text.partition("@")
    tag = None
    if ":" in name.rpartition("/")[2]:
        name, _, tag = name.rpartition(":")
    if len(name) > _LONGEST_NAME or (has_digest and not is_digest(digest)) or (tag is not None and not is_tag(tag)):
        return None
    first, has_more, rest = name.partition("/")
    registry, path = (first, rest) if has_more and _is_registry(first) else (None, name)
    return Reference(registry, path, tag, digest or None) if _PATH.fullmatch(path) else None


def _is_registry(text: str) -> bool:
    """`team/trainer` has none: a registry has a dot, a port or a capital, or is localhost."""
    return bool(re.fullmatch(HOST_AND_PORT, text) and (text == "localhost" or re.search(r"[.:A-Z]", text)))


def valid_name(text: str) -> str:
    """An image name for any project's name: `Noë Vévö` gives `noe-vevo`. A valid one stays as it is."""
    reference = parse_reference(text)
    if reference and reference.name == text:
        return text
    letters = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    # Short enough to follow a registry's name.
    return "-".join(re.findall(r"[a-z0-9]+", letters.casefold()))[:128].rstrip("-") or "image"


def valid_tag(text: str, ending: str = "") -> str:
    """A tag like `text`, cut so that it still ends in `ending`."""
    return re.sub(r"^[.-]|[^A-Za-z0-9._-]", "_", text)[: LONGEST_TAG - len(ending)] + ending
