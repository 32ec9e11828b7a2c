"""What a build says of the project's files: what it took and left, and what will not work in the image."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rayflake.model.settings import USUAL_FILES
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import RULES, Anywhere, Includes
from rayflake.plan.code.select import Choice
from rayflake_core.audit.finding import Finding, printable

_MOST_NAMES = 8
_needs_no_mention = Anywhere([".*", "*.lock", "pylock*.toml", "pyproject.toml", "requirements*.txt", "*.egg-info"])


def _listed(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return printable(", ".join(names[:_MOST_NAMES]) + more)


def summary_line(files: OwnFiles) -> str:
    code, for_backend = (
        files.code,
        sorted(set(files.own_source.files) - set(files.code.files)) if files.own_source else [],
    )
    tops = ("".join(name.partition("/")[:2]) for name in code.files)
    took = f"{len(code.files):,} file{'s' * (len(code.files) != 1)} ({_listed(tops)})" if code.files else "no file"
    # What is nearest to the top is likeliest to be missed.
    wholly_left = (
        name
        for name in code.left
        if not any(each == name or (name.endswith("/") and each.startswith(name)) for each in for_backend)
    )
    left = sorted(wholly_left, key=lambda name: (name.rstrip("/").count("/"), not name.endswith("/"), name))
    mentioned = _listed(name for name in left if not _needs_no_mention(name.rstrip("/")))
    given = f"; gave the backend {_listed(for_backend)} too" if for_backend else ""
    return f"Code: took {took}{given}" + (f"; left {mentioned}. See `include`." if mentioned else ".")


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


def _findings_in(choice: Choice, prefix: str) -> Iterator[Finding]:
    taken = set(choice.files)
    for name in sorted(choice.links & taken):
        if problem := _link_problem(choice, name, taken):
            message = f"{prefix}{name} is a link to {(choice.root / name).readlink()}, {problem}."
            yield Finding(f"link:{prefix}{name}", True, message)
    for name in (name.rstrip("/") for name in choice.secrets):
        fix = "rename it" if prefix.startswith(("..", "/")) else _how_to_include(prefix + name)
        message = f"{prefix}{name} looks like a secret, and is left out. If it belongs in the image, {fix}."
        yield Finding(f"secret:{prefix}{name}", False, message)


def file_findings(files: OwnFiles, include: Sequence[str]) -> list[Finding]:
    findings = list(_findings_in(files.code, ""))
    for path, choice in files.folders.items():
        findings += _findings_in(choice, f"{path}/")
    for package in files.packages_left:
        message = f"the project is installed without its package {package}/. Add that to `include`."
        findings.append(Finding(f"include:{package}", False, message))
    if lost := files.lost_to_docker:
        message = (
            f".dockerignore keeps {_listed(lost)} out, so the image lacks the project's code. Take that out of "
            f".dockerignore, or {_how_to_include(lost[0])}."
        )
        findings.append(Finding("ignored:.dockerignore", True, message))
    if files.may_lack_committed:
        message = (
            f".gitignore names {_listed(files.code.ignored)}, which the image therefore lacks. There is no git index "
            "here to say whether that was committed all the same. If it was, "
            f"{_how_to_include(files.code.ignored[0])}."
        )
        findings.append(Finding("ignored:.", False, message))
    taken = files.code.files + [
        os.path.normpath(f"{path}/{name}") for path, choice in files.folders.items() for name in choice.files
    ]
    for pattern in include:
        matches = Includes([pattern]).cover
        if not any(map(matches, taken)) and pattern not in RULES["always"]:
            message = f"`include` has the pattern {pattern!r}, which matches no file that can go in. Mend or remove it."
            findings.append(Finding(f"include:{pattern}", False, message))
    return findings
