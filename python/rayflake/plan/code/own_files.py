"""Which of the project's files an image gets, and which its source builds."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rayflake.locks.names import POETRY
from rayflake.model.package import FromFolder
from rayflake.model.plan import OwnPackage
from rayflake.model.project import Project
from rayflake.model.settings import Step
from rayflake.plan.code.docker_ignores import DockerIgnores
from rayflake.plan.code.git_ignores import GitIgnores
from rayflake.plan.code.limits import check_amount
from rayflake.plan.code.patterns import RULES, Anywhere, Includes
from rayflake.plan.code.select import Choice, Ignores, select_files
from rayflake.plan.outline import Outline
from rayflake_core.errors import UserError
from rayflake_core.layers.tar import folders_above

# A file that only its name marks as configuration is data when it is larger than this.
_LARGEST_CONFIGURATION = 2**20
_MAY_BE_DATA = (".json", ".yaml", ".yml")
BUILD_INPUTS: list[str] = [
    name for key in ("buildScripts", "buildInputs", "requirements", "compiledSource") for name in RULES[key]
]
_is_build_input = Anywhere(BUILD_INPUTS)


@dataclass(frozen=True)
class OwnFiles:
    code: Choice
    # What the project's own packages are built from, where one needs its backend.
    own_source: Choice | None
    # Of each package that comes from a folder, by its path.
    folders: dict[str, Choice]
    # Of each step that names any.
    steps: dict[str, Choice]
    # The Python packages of an own package of which `include` takes none.
    packages_left: list[str]
    # Whether a file that git's patterns name may be one that was committed all the same.
    may_lack_committed: bool
    # What .dockerignore keeps out, where that is an installed package or all of the Python code.
    lost_to_docker: list[str]


def _installed(project: Project, outline: Outline) -> Sequence[OwnPackage]:
    """The own packages whose code goes in whatever `include` says."""
    return () if outline.lock == POETRY and not project.settings.takes_usual_files else outline.own


def _package_folders(project: Project, outline: Outline) -> list[str]:
    folders = ((own.path, name) for own in _installed(project, outline) for name in ("src", own.name.replace("-", "_")))
    return [str(PurePosixPath(*folder)) for folder in folders]


def _lost_to_docker(project: Project, outline: Outline, code: Choice, docker: DockerIgnores) -> list[str]:
    """A Dockerfile that installs the dependencies alone may have all the code ignored."""
    lost = [name for name in code.ignored if docker(name.rstrip("/"), is_folder=name.endswith("/"))]
    if not any(name.endswith(".py") for name in code.files):
        return lost
    return [name for name in lost for folder in _package_folders(project, outline) if f"{folder}/".startswith(name)]


def _packages_left(project: Project, outline: Outline, code: Choice) -> Iterator[str]:
    taken = folders_above(code.files)
    for own in _installed(project, outline):
        found = (project.folder / own.path).glob("*/__init__.py")
        packages = sorted(str(file.parent.relative_to(project.folder)) for file in found if file.parent.name != "tests")
        if taken.isdisjoint([*packages, str(Path(own.path, "src"))]):
            yield from packages


def _for_a_build(docker: DockerIgnores) -> Ignores:
    """A Dockerfile that never builds the package has no need of its README, but its backend has."""
    return lambda path, *, is_folder: docker(path, is_folder=is_folder) and (is_folder or not _is_build_input(path))


def _choose(project: Project, outline: Outline, ignores: list[Ignores], also_by_name: list[str]) -> Choice:
    settings = project.settings
    choice = select_files(
        project.folder,
        [
            *(RULES["always"] if settings.takes_usual_files else ()),
            *settings.include_patterns,
            *_package_folders(project, outline),
        ],
        settings.exclude,
        asked=settings.include_patterns,
        ignores=ignores,
        also_by_name=also_by_name,
        skip=outline.installed_folders,
    )
    for name in sorted(name for name in choice.found if name.endswith(_MAY_BE_DATA)):
        in_package = any((project.folder / above / "__init__.py").exists() for above in Path(name).parents[:-1])
        if (project.folder / name).lstat().st_size > _LARGEST_CONFIGURATION and not in_package:
            choice.drop(name, choice.left)
    return choice


def _own_source(project: Project, outline: Outline, code: Choice, ignores: list[Ignores]) -> Choice:
    """The image's code, what any build reads, and what the build's own scripts name. Nothing else reaches the store."""
    scripts = (project.folder / own.path / name for own in outline.own if own.build for name in RULES["buildScripts"])
    text = "\n".join(file.read_text(errors="replace") for file in scripts if file.is_file())
    words = set(re.findall(r"[\w.+-]+", text))
    modules = {
        f"{module}.py"
        for line in re.findall(r"(?m)^\s*(?:from|import) .*|attr\W.*", text)
        for module in re.findall(r"\w+", line)
    }
    named = sorted(word for word in words | modules if "." in word.strip("."))
    # A README is often a link into the docs.
    links = (file for own in outline.own for file in (project.folder / own.path).iterdir() if file.is_symlink())
    named += [link.resolve().name for link in links if link.name in named or _is_build_input(link.name)]
    source = _choose(project, outline, ignores, [*BUILD_INPUTS, *named])
    is_needed = Anywhere([*BUILD_INPUTS, *named])
    source.found = {name for name in source.found if is_needed(name)} | code.found
    return source


def _folder(project: Project, path: str) -> Choice:
    root, start = project.folder / path, f"{PurePosixPath(path)}/"
    asked = [
        each.removeprefix(start)
        for each in map(os.path.normpath, project.settings.include_patterns)
        if each.startswith(start)
    ]
    ignores = [GitIgnores(root), _for_a_build(DockerIgnores(project.folder, root))]
    return select_files(
        root, ["**"], [*RULES["notPackageSource"], *project.settings.exclude], asked=asked, ignores=ignores
    )


def files_of_step(project: Project, step: Step) -> Choice:
    """`exclude` has no say: a step may well read what the image is not to hold."""
    ignores: list[Ignores] = [GitIgnores(project.folder), DockerIgnores(project.folder, project.folder)]
    choice = select_files(project.folder, step.files, [], asked=step.files, ignores=ignores)
    for pattern in (each for each in step.files if not any(map(Includes([each]).cover, choice.files))):
        raise UserError(
            f"{project.file}: the step `{step.name}` names {pattern!r} in its `files`, which matches no file that it "
            "can be given. Mend or remove it."
        )
    return choice


def choose_own_files(project: Project, outline: Outline) -> OwnFiles:
    git, docker = GitIgnores(project.folder), DockerIgnores(project.folder, project.folder)
    code = _choose(project, outline, [git, docker], RULES["code"] if project.settings.takes_usual_files else [])
    own_source = _own_source(project, outline, code, [git, _for_a_build(docker)]) if outline.runs_a_backend else None
    paths = {each.origin.path for each in outline.local if isinstance(each.origin, FromFolder)}
    folders = {path: _folder(project, path) for path in sorted(paths)}
    steps = {step.name: files_of_step(project, step) for step in project.settings.step if step.files}
    chosen = [own_source or code, *folders.values(), *steps.values()]
    check_amount({f"{choice.root}/{name}" for choice in chosen for name in choice.files}, project.file)
    lost = _lost_to_docker(project, outline, code, docker)
    code.ignored = [name for name in code.ignored if git(name.rstrip("/"), is_folder=name.endswith("/"))]
    may_lack_committed = bool(code.ignored) and not git.knows_what_is_tracked
    return OwnFiles(
        code, own_source, folders, steps, list(_packages_left(project, outline, code)), may_lack_committed, lost
    )
