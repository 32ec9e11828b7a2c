"""The stand-in for `ip`."""

import ipaddress
import re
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
from rayflake_node.network.routes import MAIN_TABLE, TABLES, Prefix, Route, read_routes, route_to
from rayflake_node.network.stand_in import Failure, Unsupported, run_stand_in

FORMS = """\
  ip [-4|-6] [-o|-br] address [show [[dev] NAME] [up] [scope SCOPE] [to PREFIX]]
  ip [-o|-br] [-s] link [show [[dev] NAME] [up]]
  ip [-4|-6] [-o] route [show [[to] [exact|match|root] PREFIX] [dev NAME] [table TABLE|all]]
  ip [-o] route get ADDRESS"""

_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}
# Words that narrow the real program's list, and so are no interface's name.
_OTHER_FILTERS = {"to", "label", "master", "type", "group", "vrf", "dynamic", "permanent", "primary", "secondary"}
_RELATIONS = ("exact", "match", "root")
_EVERY_TABLE = 0
_TABLE_NUMBERS = {"all": _EVERY_TABLE} | {name: number for number, name in TABLES.items()}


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
    # As it was typed: `default` is of either family.
    prefix: str | None = None
    relation: str = "exact"
    table: int = MAIN_TABLE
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
    if word == "dev" and (name := next(rest, "")):
        query.device = name
    elif query.subject == "route":
        _take_route_filter(query, word, rest)
    elif word == "to" and query.subject == "address":
        query.prefix = next(rest, "")
        family = socket.AF_INET if _prefix(query.prefix, query.family).version == 4 else socket.AF_INET6
        query.family = query.family or family
    elif word == "scope" and query.subject == "address" and (scope := next(rest, "")) in SCOPES.values():
        query.scope = scope
    elif word == "up":
        query.only_up = True
    elif query.device is not None or word in {"dev", "scope", *_OTHER_FILTERS} or word.startswith("-"):
        raise Unsupported(word)
    else:
        query.device = word


def _take_route_filter(query: Query, word: str, rest: Iterator[str]) -> None:
    if _abbreviates(word, "table"):
        table = next(rest, "")
        if table not in _TABLE_NUMBERS and not re.fullmatch("[0-9]{1,10}", table):
            raise Unsupported(f"table {table}")
        query.table = _TABLE_NUMBERS[table] if table in _TABLE_NUMBERS else int(table)
        return
    if word not in ("to", "default", *_RELATIONS) and not re.match("[0-9]|.*:", word):
        raise Unsupported(word)
    word = next(rest, "") if word == "to" else word
    query.relation, query.prefix = (word, next(rest, "")) if word in _RELATIONS else ("exact", word)
    _prefix(query.prefix, query.family)


def _prefix(word: str, family: int) -> Prefix:
    if word == "default":
        word = "::/0" if family == socket.AF_INET6 else "0/0"
    host, slash, length = word.partition("/")
    try:
        return ipaddress.ip_network(_filled(host) + slash + length, strict=False)
    except ValueError:
        raise Failure(f"ip: {word!r} is no address or prefix.") from None


def _filled(host: str) -> str:
    """`ip route get 1` is a common way to ask for the default route's source address."""
    return host if ":" in host else host + ".0" * (3 - host.count("."))


def _destination(word: str) -> bytes:
    try:
        return ipaddress.ip_address(_filled(word)).packed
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
        word = next(rest, "")
        query.destination = _destination(next(rest, "") if word == "to" else word)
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
    if query.prefix is not None:
        wanted = [each for each in wanted if ipaddress.ip_address(each.local) in _prefix(query.prefix, query.family)]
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
    is_every_table = query.table == _EVERY_TABLE
    for family in [query.family] if query.family else _FAMILIES.values() if is_every_table else [socket.AF_INET]:
        for route in read_routes(family):
            if device in (None, route.device) and query.table in (_EVERY_TABLE, route.table) and _fits(query, route):
                yield route.describe(links, with_device=device is None, with_table=is_every_table)


def _fits(query: Query, route: Route) -> bool:
    if query.prefix is None:
        return True
    asked, own = _prefix(query.prefix, route.family), route.destination
    if query.relation == "exact":
        return asked == own
    inner, outer = (asked, own) if query.relation == "match" else (own, asked)
    return inner.network_address in outer and inner.prefixlen >= outer.prefixlen


def lines_for(words: Sequence[str]) -> Iterator[str]:
    query = parse(words)
    for lines in {"link": _links, "address": _addresses, "route": _routes}[query.subject](query, read_links()):
        yield from ["\\".join(lines)] if query.one_line else lines


def main() -> int:
    return run_stand_in("ip", FORMS, lines_for)
