"""What a build says of the project's files: what it took, and what it left and why."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, filterfalse

from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import RULES, Anywhere
from rayflake.plan.code.select import Ignores
from rayflake_core.audit.finding import printable

_MOST_NAMES = 8
_MOST_UNTRACKED = 24
_USUAL_LENGTH = 24
_needs_no_mention = Anywhere([".*", *RULES["ofTheProject"]])


def listed(names: Iterable[str], most: int = _MOST_NAMES) -> str:
    names = list(dict.fromkeys(names))
    # Long paths are fewer, so that it stays a line or two.
    most = max(1, sum(length <= most * _USUAL_LENGTH for length in accumulate(map(len, names[:most]))))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return printable(", ".join(names[:most]) + more)


def among(names: Iterable[str], ignores: Ignores) -> list[str]:
    return [name for name in names if ignores(name.rstrip("/"), is_folder=name.endswith("/"))]


def _lines_on_what_is_left(files: OwnFiles) -> Iterator[str]:
    # What is nearest to the top is likeliest to be missed.
    rest = sorted(files.code.left, key=lambda name: (name.rstrip("/").count("/"), not name.endswith("/"), name))

    def take(holds: Ignores) -> list[str]:
        names = among(rest, holds)
        rest[:] = filterfalse(set(names).__contains__, rest)
        return names

    def line(reason: str, names: list[str], most: int = _MOST_NAMES) -> list[str]:
        return [f"  Left what {reason}: {listed(names, most)}"] if names else []

    def but_hidden(names: list[str]) -> list[str]:
        return [name for name in names if not _needs_no_mention(name.rstrip("/"))]

    ignored, by_docker, unexported = map(take, (files.git, files.docker, files.git.does_not_export))
    if files.takes_usual_files:
        yield from line(
            "git does not track", take(lambda path, *, is_folder: not files.git.tracks(path)), _MOST_UNTRACKED
        )
        yield from line("a tool wrote, or you may not read", but_hidden(rest))
    else:
        yield from line("`include` does not name", but_hidden(rest))
    yield from line(".gitattributes marks `export-ignore`", unexported)
    yield from line(".dockerignore names", by_docker)
    yield from line("git ignores", but_hidden(ignored))


def summary_line(files: OwnFiles) -> str:
    names = files.code.files
    tops = sorted(
        {"".join(name.partition("/")[:2]) for name in names}, key=lambda top: (top[0] == ".", top[-1] != "/", top)
    )
    mebibytes = sum(files.sizes[name] for name in names) >> 20
    size = f", {mebibytes:,} MiB" if mebibytes else ""
    took = f"{len(names):,} file{'s' * (len(names) != 1)}{size} ({listed(tops)})" if names else "no file"
    return "\n".join([f"Code: took {took}.", *_lines_on_what_is_left(files)])
