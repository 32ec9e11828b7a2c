"""What will not work in the image for its files, or may not."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import filterfalse
from pathlib import Path

from rayflake.model.project import Project
from rayflake.model.settings import USUAL_FILES
from rayflake.plan.code.committed import committed_though_ignored, recorded_as_committed
from rayflake.plan.code.git_calls import git_calls_in
from rayflake.plan.code.ignore_file import lines_of
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.patterns import Includes
from rayflake.plan.code.report import among, listed
from rayflake.plan.code.select import Choice
from rayflake_core.audit.finding import Finding
from rayflake_core.layers.tar import Entry

_SUBMODULE = re.compile(r'\s*path\s*=\s*"?(.+?)"?\s*')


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
            f"the image lacks {listed(large)}, for {'its' if len(large) == 1 else 'their'} size. If a job needs "
            f"such a file, {_how_to_include(large[0])}. If not, add it to `exclude`."
        )
        yield Finding("large:.", False, message)
    if pointers := [prefix + name for name in choice.pointers]:
        message = (
            f"the image lacks {listed(pointers)}, for which Git LFS has left only a pointer. If a job needs such a "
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
            f".dockerignore keeps {listed(lost)} out, so the image lacks the project's code. Take that out of "
            f".dockerignore, or {_how_to_include(lost[0])}."
        )
        yield Finding("ignored:.dockerignore", not has_python, message)


def _empty_submodules(files: OwnFiles) -> Iterator[Finding]:
    """A plain `git clone` leaves them so, and so do `git archive` and a flake."""
    root, repository = files.code.root.resolve(), files.git.repository
    top = repository.top if repository else root
    for found in filter(None, map(_SUBMODULE.fullmatch, lines_of(top / ".gitmodules"))):
        name = os.path.relpath(folder := top / found[1], root)
        is_wanted = not any(f"{name}/".startswith(each) for each in ("../", *files.code.excluded, *files.code.left))
        if is_wanted and not any(folder.glob("*")):
            message = (
                f"the submodule {name} is not checked out, so the image lacks it. If a job needs it, run "
                "`git submodule update --init --recursive`."
            )
            yield Finding(f"submodule:{name}", False, message)


def _unrecorded(project: Project, files: OwnFiles) -> Iterator[Finding]:
    taken = set(committed_though_ignored(project, files.git) or ()).intersection(files.code.files)
    names = sorted(name for name in taken if not files.code.asked.spell_out(name))
    if names and (names := list(filterfalse(set(recorded_as_committed(project)).__contains__, names))):
        message = (
            f"git tracks {listed(names)} in spite of .gitignore, so an image from `git archive` or `lib.mkImage` "
            "would differ from this one. Run `rayflake lock`, which records that."
        )
        yield Finding("ignored:rayflake.lock", False, message)


def git_call_findings(files: Mapping[str, Entry]) -> Iterator[Finding]:
    for name, line, words in git_calls_in(files):
        message = (
            f"{name}:{line} asks git about a checkout, with {words}, and /workspace is none. "
            "A job has its commit in $RAYFLAKE_COMMIT."
        )
        yield Finding(f"git:{name}", False, message)


def file_findings(project: Project, files: OwnFiles) -> list[Finding]:
    findings = [*_findings_in(files, files.code, ""), *_empty_submodules(files), *_unrecorded(project, files)]
    for path, choice in files.folders.items():
        findings += _findings_in(files, choice, f"{path}/")
    for package in files.packages_left:
        message = f"the project is installed without its package {package}/. Add that to `include`."
        findings.append(Finding(f"include:{package}", False, message))
    if lost := among(files.code.ignored, files.docker):
        findings += _docker_findings(files, lost)
    if files.git.repository is None and (ignored := among(files.code.ignored, files.git)):
        message = (
            f".gitignore names {listed(ignored)}, which the image therefore lacks. There is no repository "
            f"here to say whether that was committed all the same. If it was, run `rayflake lock` in a checkout."
        )
        findings.append(Finding("ignored:.", False, message))
    taken = files.code.files + [
        os.path.normpath(f"{path}/{name}") for path, choice in files.folders.items() for name in choice.files
    ]
    for pattern in project.settings.include_patterns:
        matches = Includes([pattern]).cover
        if not any(map(matches, taken)) and pattern not in ("*.py", "src"):
            message = f"`include` has the pattern {pattern!r}, which matches no file that can go in. Mend or remove it."
            findings.append(Finding(f"include:{pattern}", False, message))
    return findings
