"""The stand-in for `ip`."""

import ipaddress
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rayflake_node.network.addresses import SCOPES, read_addresses
from rayflake_node.network.links import (
    Link,
    Links,
    brief_link,
    brief_start,
    describe_counters,
    describe_link,
    describe_other_names,
    read_links,
)
from rayflake_node.network.routes import main_routes, route_to
from rayflake_node.network.stand_in import Failure, Unsupported, run_stand_in

FORMS = """\
  ip [-4|-6] [-o|-br] address [show [[dev] NAME] [up] [scope SCOPE]]
  ip [-o|-br] [-s] link [show [[dev] NAME] [up]]
  ip [-4|-6] [-o] route [show [default] [dev NAME]]
  ip [-o] route get ADDRESS"""

_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}
# Words that narrow the real program's list, and so are no interface's name.
_OTHER_FILTERS = {"to", "label", "master", "type", "group", "vrf", "dynamic", "permanent", "primary", "secondary"}


@dataclass
class Query:
    subject: str = ""
    family: int = 0
    one_line: bool = False
    brief: bool = False
    counters: bool = False
    device: str | None = None
    scope: str | None = None
    only_up: bool = False
    only_default: bool = False
    destination: bytes = b""


def _abbreviates(word: str, whole: str, shortest: int = 1) -> bool:
    return len(word) >= shortest and whole.startswith(word)


def _take_option(query: Query, word: str, rest: Iterator[str]) -> None:
    option = word[1:].removeprefix("-")
    if option in ("4", "6"):
        query.family = socket.AF_INET if option == "4" else socket.AF_INET6
    elif _abbreviates(option, "family") and (family := next(rest, "")) in _FAMILIES:
        query.family = _FAMILIES[family]
    elif _abbreviates(option, "oneline"):
        query.one_line = True
    elif _abbreviates(option, "brief", 2):
        query.brief = True
    elif _abbreviates(option, "stats") or _abbreviates(option, "statistics"):
        query.counters = True
    elif not _abbreviates(option, "color"):
        raise Unsupported(word)


def _take_filter(query: Query, word: str, rest: Iterator[str]) -> None:
    is_route = query.subject == "route"
    if word == "dev" and (name := next(rest, "")):
        query.device = name
    elif word in ("default", "0.0.0.0/0", "0/0") and is_route:
        query.only_default = True
    elif word == "scope" and query.subject == "address" and (scope := next(rest, "")) in SCOPES.values():
        query.scope = scope
    elif word == "up" and not is_route:
        query.only_up = True
    elif is_route or query.device is not None or word in {"dev", "scope", *_OTHER_FILTERS} or word.startswith("-"):
        raise Unsupported(word)
    else:
        query.device = word


def _destination(word: str) -> bytes:
    # `ip route get 1` is a common way to ask for the default route's source address.
    whole = word if ":" in word else word + ".0" * (3 - word.count("."))
    try:
        return ipaddress.ip_address(whole).packed
    except ValueError:
        raise Failure(f"ip: {word!r} is no IPv4 or IPv6 address.") from None


def parse(words: Sequence[str]) -> Query:
    query, rest = Query(), iter(words)
    while (word := next(rest, "")).startswith("-"):
        _take_option(query, word, rest)
    query.subject = next((each for each in ("address", "route", "link") if _abbreviates(word, each)), "")
    if not query.subject or (query.counters and query.subject != "link"):
        raise Unsupported(" ".join(["ip", *words]))
    verb = next(rest, "show")
    if query.subject == "route" and _abbreviates(verb, "get"):
        query.destination = _destination(next(rest, ""))
        for word in rest:
            raise Unsupported(word)
    # `ip link s` is `set`.
    elif _abbreviates(verb, "show", 2 if query.subject == "link" else 1) or _abbreviates(verb, "list") or verb == "ls":
        for word in rest:
            _take_filter(query, word, rest)
    else:
        raise Unsupported(f"{query.subject} {verb}")
    return query


def _chosen(query: Query, links: Links) -> list[Link]:
    named = [link for link in links.values() if query.device in (None, link.name, *link.other_names)]
    if not named:
        raise Failure(f'Device "{query.device}" does not exist.')
    return [link for link in named if link.is_up or not query.only_up]


def _links(query: Query, links: Links) -> Iterator[list[str]]:
    for link in _chosen(query, links):
        if query.brief:
            yield [brief_link(link, links)]
        else:
            lines = describe_link(link, links, with_mode=True, with_hardware=True)
            yield [*lines, *(describe_counters(link) if query.counters else []), *describe_other_names(link)]


def _addresses(query: Query, links: Links) -> Iterator[list[str]]:
    wanted = [each for each in read_addresses() if query.family in (0, each.family)]
    for link in _chosen(query, links):
        own = [each for each in wanted if each.link == link.index]
        shown = [each for each in own if query.scope in (None, each.scope)]
        if not shown and (query.family or own):
            continue
        if query.brief:
            yield [brief_start(link, links) + "".join(f"{each.brief} " for each in shown)]
        elif query.one_line:
            for first, *others in (each.describe() for each in shown):
                yield [f"{link.index}: {link.name}{first}", *others]
        else:
            yield describe_link(link, links, with_mode=False, with_hardware=not query.family)
            yield describe_other_names(link)
            yield from (each.describe() for each in shown)


def _routes(query: Query, links: Links) -> Iterator[list[str]]:
    if query.destination:
        yield route_to(query.destination).describe(links)
        return
    device = None if query.device is None else _chosen(query, links)[0].index
    for route in main_routes(query.family or socket.AF_INET):
        if device in (None, route.device) and (route.is_default or not query.only_default):
            yield route.describe(links, with_device=device is None)


def lines_for(words: Sequence[str]) -> Iterator[str]:
    query = parse(words)
    for lines in {"link": _links, "address": _addresses, "route": _routes}[query.subject](query, read_links()):
        yield from ["\\".join(lines)] if query.one_line else lines


def main() -> int:
    return run_stand_in("ip", FORMS, lines_for)
