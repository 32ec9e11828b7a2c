"""Which of the project's files an image gets, and which its source builds."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rayflake.locks.names import POETRY
from rayflake.model.package import FromFolder
from rayflake.model.plan import OwnPackage
from rayflake.model.project import Project
from rayflake.model.settings import Step
from rayflake.plan.code.committed import git_view
from rayflake.plan.code.docker_ignores import DockerIgnores
from rayflake.plan.code.git_ignores import GitIgnores
from rayflake.plan.code.limits import check_amount, large_among
from rayflake.plan.code.outputs import is_own_file
from rayflake.plan.code.patterns import RULES, Anywhere, Includes
from rayflake.plan.code.select import Choice, Ignores, Usual, select_files
from rayflake.plan.outline import Outline
from rayflake_core.errors import UserError
from rayflake_core.layers.tar import folders_above

_CODE: list[str] = [name for key in ("code", "compiledSource", "requirements", "ofTheProject") for name in RULES[key]]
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
    # Of all of those, from the project's folder.
    sizes: dict[str, int]
    # The Python packages of an own package of which `include` takes none.
    packages_left: list[str]
    # Where the code of the installed packages is likely to lie.
    package_folders: list[str]
    takes_usual_files: bool
    # They say why a file stays out.
    docker: Ignores
    git: GitIgnores

    @property
    def choices(self) -> list[Choice]:
        return [*self.folders.values(), *self.steps.values(), *filter(None, [self.code, self.own_source])]

    def is_kept_out_on_purpose(self, path: str) -> bool:
        """By .dockerignore or `export-ignore`, which were written for images and archives."""
        places = [(path, (self.code.root / path).is_dir()), *((folder, True) for folder in folders_above([path]))]
        ignores = (self.docker, self.git.does_not_export)
        return any(each(place, is_folder=is_folder) for each in ignores for place, is_folder in places)


def _installed(project: Project, outline: Outline) -> Sequence[OwnPackage]:
    """The own packages whose code goes in whatever `include` says."""
    return () if outline.lock == POETRY and not project.settings.takes_usual_files else outline.own


def _package_folders(project: Project, outline: Outline) -> list[str]:
    folders = ((own.path, name) for own in _installed(project, outline) for name in ("src", own.name.replace("-", "_")))
    return [str(PurePosixPath(*folder)) for folder in folders]


def _packages_left(project: Project, outline: Outline, code: Choice) -> Iterator[str]:
    installed = _installed(project, outline)
    taken = folders_above(code.files if installed else ())
    for own in installed:
        found = (project.folder / own.path).glob("*/__init__.py")
        packages = sorted(str(file.parent.relative_to(project.folder)) for file in found if file.parent.name != "tests")
        if taken.isdisjoint([*packages, str(Path(own.path, "src"))]):
            yield from packages


def _for_a_build(docker: DockerIgnores) -> Ignores:
    """A Dockerfile that never builds the package has no need of its README, but its backend has."""
    return lambda path, *, is_folder: docker(path, is_folder=is_folder) and (is_folder or not _is_build_input(path))


def _coming(project: Project) -> dict[str, Path]:
    """The locks that an upgrade would write for the first time."""
    return {
        name: file for name, file in project.drafts.items() if file.is_file() and not (project.folder / name).exists()
    }


def _choose(project: Project, outline: Outline, ignores: list[Ignores], usual: Usual | None) -> Choice:
    settings = project.settings
    include = [*settings.include_patterns, *(() if usual else _package_folders(project, outline))]
    choice = select_files(
        project.folder,
        include,
        settings.exclude,
        asked=settings.include_patterns,
        ignores=ignores,
        usual=usual,
        coming=_coming(project).values(),
    )
    sizes = {name: choice.statuses[name].st_size for name in choice.found}
    for name in large_among(sizes, choice.statuses):
        # The image has a local package's files where it is installed.
        is_installed = any(f"{name}/".startswith(f"{os.path.normpath(str(each.path))}/") for each in outline.local)
        is_output = is_own_file(choice.root / name)
        choice.drop(name, choice.excluded if is_installed else choice.left if is_output else choice.large)
    return choice


def _is_for_a_build(project: Project, outline: Outline) -> Callable[[str], bool]:
    """By its name, or because a build script has the name of the file, of its module or of a folder above it."""
    scripts = (project.folder / own.path / name for own in outline.own for name in RULES["buildScripts"])
    text = "\n".join(file.read_text(errors="replace") for file in scripts if file.is_file())
    words = {*re.findall(r"[\w.+-]+", text), *(f"{module}.py" for module in re.findall(r"\w+", text))}
    return lambda path: _is_build_input(path) or path.endswith(".rs") or not words.isdisjoint(path.split("/"))


def _own_source(project: Project, outline: Outline, code: Choice, git: GitIgnores, docker: DockerIgnores) -> Choice:
    """The image's code and what git tracks, whatever `include` says."""
    ignores: list[Ignores] = [git, git.does_not_export, _for_a_build(docker)]
    source = _choose(project, outline, ignores, Usual(git, [*_CODE, *BUILD_INPUTS]))
    if not project.settings.takes_usual_files:
        # Every user can read the Nix store, and `include` may be what keeps a file private that was never committed.
        is_needed = _is_for_a_build(project, outline)
        source.found = {name for name in source.found if is_needed(name) or (git.repository and git.tracks(name))}
        source.links &= source.found | source.included
    source.included |= code.included
    source.found = (source.found | code.found) - source.included
    source.links |= code.links
    taken = source.included | source.found
    source.statuses = {name: each for name, each in (source.statuses | code.statuses).items() if name in taken}
    return source


def _is_the_project(project: Project, root: Path) -> Ignores:
    """An example that depends on `../..` is no part of that package, unless it lies among its modules."""
    top = root.resolve()
    between = [each for each in (project.folder, *project.folder.parents) if top in each.parents]
    is_apart = between and between[-1].name != "src" and not any((each / "__init__.py").exists() for each in between)
    place = str(project.folder.relative_to(top)) if is_apart else None
    return lambda path, *, is_folder: is_folder and path == place


def _folder(project: Project, path: str) -> Choice:
    root, start = project.folder / path, f"{PurePosixPath(path)}/"
    asked = [
        each.removeprefix(start)
        for each in map(os.path.normpath, project.settings.include_patterns)
        if each.startswith(start)
    ]
    ignores = [git_view(project, root), _for_a_build(DockerIgnores(project.folder, root))]
    exclude = [*RULES["notPackageSource"], *project.settings.exclude]
    return select_files(root, ["**"], exclude, asked=asked, ignores=[*ignores, _is_the_project(project, root)])


def files_of_step(project: Project, step: Step) -> Choice:
    """`exclude` has no say: a step may well read what the image is not to hold."""
    ignores: list[Ignores] = [git_view(project), DockerIgnores(project.folder, project.folder)]
    choice = select_files(project.folder, step.files, [], asked=step.files, ignores=ignores)
    for pattern in (each for each in step.files if not any(map(Includes([each]).cover, choice.files))):
        raise UserError(
            f"{project.file}: the step `{step.name}` names {pattern!r} in its `files`, which matches no file that it "
            "can be given. Mend or remove it."
        )
    return choice


def choose_own_files(project: Project, outline: Outline) -> OwnFiles:
    git, docker = git_view(project), DockerIgnores(project.folder, project.folder)
    usual = Usual(git, _CODE) if project.settings.takes_usual_files else None
    code = _choose(project, outline, [git, git.does_not_export, docker], usual)
    # `git archive` writes the commit into it, for setuptools-scm.
    for name in [name for name in code.found if name.endswith(".git_archival.txt")]:
        code.drop(name, code.excluded)
    own_source = _own_source(project, outline, code, git, docker) if outline.runs_a_backend else None
    paths = {each.origin.path for each in outline.local if isinstance(each.origin, FromFolder)}
    folders = {path: _folder(project, path) for path in sorted(paths)}
    steps = {step.name: files_of_step(project, step) for step in project.settings.step if step.files}
    prefixed = [("", own_source or code), *((f"{path}/", each) for path, each in folders.items())]
    prefixed += [("", each) for each in steps.values()]
    sizes = {
        os.path.normpath(start + name) if start else name: status.st_size
        for start, each in prefixed
        for name, status in each.statuses.items()
    }
    check_amount(project.folder, sizes)
    left, packages = list(_packages_left(project, outline, code)), _package_folders(project, outline)
    return OwnFiles(code, own_source, folders, steps, sizes, left, packages, bool(usual), docker, git)
