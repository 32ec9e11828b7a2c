"""What a build says of the project's files: what it took, and what it left and why."""

from collections.abc import Iterable
from itertools import accumulate, filterfalse

from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import RULES, Anywhere
from rayflake.plan.code.select import Ignores
from rayflake_core.audit.finding import printable

_MOST_NAMES = 8
_MOST_NAMES_LEFT = 24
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


def _left_by_reason(files: OwnFiles) -> dict[str, list[str]]:
    """What is nearest to the top is likeliest to be missed, and comes first."""
    code, git, takes_usual_files = files.code, files.git, files.takes_usual_files
    rest = sorted(code.left, key=lambda name: (name.rstrip("/").count("/"), not name.endswith("/"), name))
    reasons: dict[str, Ignores] = {
        "git ignores": git,
        ".dockerignore names": files.docker,
        ".gitattributes marks `export-ignore`": git.does_not_export,
        "git does not track": lambda path, *, is_folder: takes_usual_files and not git.tracks(path),
        "is not the project's own" if takes_usual_files else "`include` does not name": lambda path, *, is_folder: True,
    }
    found = {}
    for reason, holds in reasons.items():
        found[reason] = among(rest, holds)
        rest = list(filterfalse(set(found[reason]).__contains__, rest))
    return {reason: names for reason, names in reversed(found.items()) if names}


def summary_line(files: OwnFiles) -> str:
    code = files.code
    tops = sorted(
        {"".join(name.partition("/")[:2]) for name in code.files}, key=lambda top: (top[0] == ".", top[-1] != "/", top)
    )
    took = f"{len(code.files):,} file{'s' * (len(code.files) != 1)} ({listed(tops)})" if code.files else "no file"
    lines = [f"Code: took {took}."]
    for reason, names in _left_by_reason(files).items():
        is_a_surprise = reason == "git does not track"
        if mentioned := [name for name in names if is_a_surprise or not _needs_no_mention(name.rstrip("/"))]:
            lines.append(
                f"  Left what {reason}: {listed(mentioned, _MOST_NAMES_LEFT if is_a_surprise else _MOST_NAMES)}"
            )
    return "\n".join(lines)
