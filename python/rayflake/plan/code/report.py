"""What a build says of the project's files: what it took and left, and what will not work in the image."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from pathlib import Path

from rayflake.model.settings import USUAL_FILES
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import RULES, Anywhere, Includes
from rayflake.plan.code.select import Choice, Ignores
from rayflake_core.audit.finding import Finding, printable

_MOST_NAMES = 8
_MOST_NAMES_LEFT = 24
_needs_no_mention = Anywhere([".*", *RULES["ofTheProject"]])


def _listed(names: Iterable[str], most: int = _MOST_NAMES) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return printable(", ".join(names[:most]) + more)


def _among(names: Iterable[str], ignores: Ignores) -> list[str]:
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
        found[reason] = _among(rest, holds)
        rest = list(filterfalse(set(found[reason]).__contains__, rest))
    return {reason: names for reason, names in reversed(found.items()) if names}


def summary_line(files: OwnFiles) -> str:
    code = files.code
    tops = sorted(
        {"".join(name.partition("/")[:2]) for name in code.files}, key=lambda top: (top[0] == ".", top[-1] != "/", top)
    )
    took = f"{len(code.files):,} file{'s' * (len(code.files) != 1)} ({_listed(tops)})" if code.files else "no file"
    lines = [f"Code: took {took}."]
    for reason, names in _left_by_reason(files).items():
        is_a_surprise = reason == "git does not track"
        if mentioned := [name for name in names if is_a_surprise or not _needs_no_mention(name.rstrip("/"))]:
            lines.append(
                f"  Left what {reason}: {_listed(mentioned, _MOST_NAMES_LEFT if is_a_surprise else _MOST_NAMES)}"
            )
    return "\n".join(lines)


def _link_problem(choice: Choice, name: str, taken: set[str]) -> str | None:
    link, root = choice.root / name, choice.root.resolve()
    target = link.readlink()
    reached = Path(os.path.realpath(link))
    if target.is_absolute() or not reached.is_relative_to(root):
        return "which is outside the image's /workspace. Make it a relative link inside the project, or a copy"
    inside = os.path.relpath(reached, root)
    following = os.path.normpath(Path(name).parent / target)
    if reached.is_symlink() or ((root / following).is_symlink() and following not in taken):
        return f"and {following} leads nowhere in the image. Mend the link, or add that to `include`"
    if not reached.is_dir():
        return None if inside in taken else f"and {inside} is not in the image. Add that to `include`"
    below = [os.path.relpath(file, root) for file in reached.rglob("*.py")]
    if taken.issuperset(below) and any(inside == "." or file.startswith(f"{inside}/") for file in taken):
        return None
    return f"and the code in {inside} is not all in the image. Add {inside} to `include`"


def _how_to_include(path: str) -> str:
    return f'add its path to `include`, as in include = ["{USUAL_FILES}", "{path.rstrip("/")}"]'


def _findings_in(files: OwnFiles, choice: Choice, prefix: str) -> Iterator[Finding]:
    taken = set(choice.files)
    for name in sorted(choice.links & taken):
        if problem := _link_problem(choice, name, taken):
            message = f"{prefix}{name} is a link to {(choice.root / name).readlink()}, {problem}."
            target = os.path.relpath(os.path.realpath(choice.root / name), files.code.root.resolve())
            is_meant = not target.startswith("../") and files.is_kept_out_on_purpose(target)
            is_dropped = target in files.code.large or target in files.code.pointers
            yield Finding(f"link:{prefix}{name}", not (name in choice.data or is_meant or is_dropped), message)
    if large := choice.large:
        message = (
            f"the image lacks {_listed(large)}, for {'its' if len(large) == 1 else 'their'} size. If a job needs "
            f"such a file, {_how_to_include(large[0])}. If not, add it to `exclude`."
        )
        yield Finding("large:.", False, message)
    if pointers := [prefix + name for name in choice.pointers]:
        message = (
            f"the image lacks {_listed(pointers)}, for which Git LFS has left only a pointer. If a job needs such a "
            "file, run `git lfs pull`. If not, add it to `exclude`."
        )
        yield Finding(f"lfs:{pointers[0]}", False, message)
    for name in (name.rstrip("/") for name in choice.secrets):
        fix = "rename it" if prefix.startswith(("..", "/")) else _how_to_include(prefix + name)
        message = f"{prefix}{name} looks like a secret, and is left out. If it belongs in the image, {fix}."
        yield Finding(f"secret:{prefix}{name}", False, message)


def _docker_findings(files: OwnFiles, lost: list[str]) -> Iterator[Finding]:
    """A Dockerfile that installs the dependencies alone may have all the code ignored."""
    has_python = any(name.endswith(".py") for name in files.code.files)
    if has_python:
        lost = [name for name in lost if any(f"{folder}/".startswith(name) for folder in files.package_folders)]
    if lost:
        message = (
            f".dockerignore keeps {_listed(lost)} out, so the image lacks the project's code. Take that out of "
            f".dockerignore, or {_how_to_include(lost[0])}."
        )
        yield Finding("ignored:.dockerignore", not has_python, message)


def file_findings(files: OwnFiles, include: Sequence[str]) -> list[Finding]:
    findings = list(_findings_in(files, files.code, ""))
    for path, choice in files.folders.items():
        findings += _findings_in(files, choice, f"{path}/")
    for package in files.packages_left:
        message = f"the project is installed without its package {package}/. Add that to `include`."
        findings.append(Finding(f"include:{package}", False, message))
    if lost := _among(files.code.ignored, files.docker):
        findings += _docker_findings(files, lost)
    if files.git.repository is None and (ignored := _among(files.code.ignored, files.git)):
        message = (
            f".gitignore names {_listed(ignored)}, which the image therefore lacks. There is no repository "
            f"here to say whether that was committed all the same. If it was, {_how_to_include(ignored[0])}."
        )
        findings.append(Finding("ignored:.", False, message))
    taken = files.code.files + [
        os.path.normpath(f"{path}/{name}") for path, choice in files.folders.items() for name in choice.files
    ]
    for pattern in include:
        matches = Includes([pattern]).cover
        if not any(map(matches, taken)) and pattern not in ("*.py", "src"):
            message = f"`include` has the pattern {pattern!r}, which matches no file that can go in. Mend or remove it."
            findings.append(Finding(f"include:{pattern}", False, message))
    return findings
