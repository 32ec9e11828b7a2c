"""Imports of the project's own modules that the image lacks. Nothing is run."""

import ast
import posixpath
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from rayflake.model.project import Project
from rayflake.model.settings import USUAL_FILES
from rayflake.plan.code.own_files import OwnFiles
from rayflake.plan.code.pieces import small_content
from rayflake.plan.code.select import Choice
from rayflake.plan.outline import Outline
from rayflake_core.audit.finding import Finding
from rayflake_core.layers.tar import Entry, folders_above
from rayflake_core.names import normalize_name
from rayflake_core.static_metadata import import_roots

# The level and the dotted name, and whether importing the file must reach it.
Import = tuple[int, str, bool]

# Build backends write these.
_VERSION_FILES = ("_version.py", "version.py", "__version__.py")
# No job runs these, and teams keep a part of them out.
_OF_TESTS = re.compile(r"(^|/)(tests?|testing|conftest|test_\w+|\w+_test)(/|\.py|$)")


def _imports_in(node: ast.AST, *, is_sure: bool = True) -> Iterator[Import]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from ((0, alias.name, is_sure) for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            yield from ((child.level, f"{child.module or ''}.{each.name}".lstrip("."), is_sure) for each in child.names)
        elif isinstance(child, ast.If) and "TYPE_CHECKING" in ast.unparse(child.test):
            continue
        elif isinstance(child, ast.stmt) and not isinstance(child, ast.Try | ast.TryStar | ast.With):
            yield from _imports_in(child, is_sure=False)


def _parsed(content: bytes) -> ast.AST:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def _is_spelt_so(root: Path, file: str) -> bool:
    """A Mac's disk has a Model.py wherever it has a model.py. For Python, and in the image, it has not."""
    if not (root / file).is_file():
        return False
    named = (root / each for each in (Path(file), *Path(file).parents[:-1]) if each.name != "..")
    return all(each in each.parent.iterdir() for each in named)


def _lacking(root: Path, start: str, dotted: str, taken: set[str]) -> str | None:
    """The file or package that the name leads to from the folder `start`, if the project has it and the image not."""
    for name in dotted.split("."):
        start = posixpath.normpath(f"{start}/{name}")
        if f"{start}.py" in taken:
            return None
        for file in (f"{start}/__init__.py", f"{start}.py"):
            if file not in taken and _is_spelt_so(root, file):
                return file if start in taken else file.removesuffix("/__init__.py")
    return None


class _Imports:
    def __init__(self, project: Project, outline: Outline, files: Collection[str]) -> None:
        self._root, self._outline, self._taken = project.folder, outline, {*files, *folders_above(files)}
        own = (root for each in outline.own for root in import_roots(each.name, each.path, each.pyproject, files))
        self._roots = [".", "src", *own]

    def _has(self, folder: str, name: str) -> bool:
        return any(posixpath.normpath(f"{folder}/{name}{end}") in self._taken for end in (".py", "/__init__.py"))

    def _starts(self, importer: str, level: int, top: str) -> list[str]:
        folder = posixpath.dirname(importer) or "."
        if level:
            return [folder + "/.." * (level - 1)]
        starts = self._roots if self._has(folder, "__init__") else [folder, *self._roots]
        # As in Python, the first folder that has the name decides. A package of the lock may serve otherwise.
        held = [each for each in starts if self._has(each, top)]
        return held[:1] or ([] if normalize_name(top) in self._outline.package_names else starts)

    def _comes_otherwise(self, module: str) -> bool:
        folders = map(posixpath.normpath, self._outline.installed_folders)
        is_version = self._outline.runs_a_backend and module.endswith(_VERSION_FILES)
        return is_version or any(f"{module}/".startswith(f"{each}/") for each in folders)

    def lacking_for(self, importer: str, imports: Sequence[Import]) -> Iterator[tuple[str, bool]]:
        """Each with whether importing the file must fail for it."""
        for level, dotted, is_sure in imports:
            for start in self._starts(importer, level, dotted.partition(".")[0]):
                if (module := _lacking(self._root, start, dotted, self._taken)) and not self._comes_otherwise(module):
                    yield module, is_sure


def _fix_for(module: str, code: Choice) -> str:
    if any(f"{module}/".startswith(f"{each.rstrip('/')}/") for each in code.excluded):
        return "Take it out of `exclude`."
    return f'Take it in with include = ["{USUAL_FILES}", "{module}"] under [tool.rayflake].'


def absent_modules(code: Choice) -> tuple[str, ...]:
    """The last names of the files and folders that stay out, and that Python could import."""
    absent = (
        name for name in {*code.left, *code.excluded, *code.secrets, *code.pointers} if name.endswith((".py", "/"))
    )
    stems = {name.rstrip("/").removesuffix("/__init__.py").rpartition("/")[2].removesuffix(".py") for name in absent}
    return tuple(sorted(filter(str.isidentifier, stems)))


@cache
def _mention_of(words: tuple[str, ...]) -> re.Pattern[bytes]:
    """So that few files need parsing."""
    return re.compile(rf"(?:import|from)\b(?:[^\n(]*|[^\n(]*\([^)]*)\b(?:{'|'.join(words)})\b".encode())


def imports_that_name(words: tuple[str, ...], entry: Entry) -> list[Import]:
    if not ((text := small_content(entry)) and _mention_of(words).search(text)):
        return []
    return [each for each in _imports_in(_parsed(text)) if not set(each[1].split(".")).isdisjoint(words)]


def import_findings(
    project: Project, outline: Outline, own: OwnFiles, imported: Mapping[str, Sequence[Import]]
) -> list[Finding]:
    if not imported:
        return []
    code, imports = own.code, _Imports(project, outline, own.code.files)
    findings: dict[str, Finding] = {}
    # Either may write the module into the image.
    may_be_generated = outline.runs_a_backend or bool(project.settings.step)
    found = (
        (is_sure, name, module)
        for name, listed in imported.items()
        for module, is_sure in imports.lacking_for(name, listed)
    )
    for is_sure, name, module in sorted(found):
        message = f"{name} imports {module}, which is left out of the image. {_fix_for(module, code)}"
        is_meant = own.is_kept_out_on_purpose(module) or _OF_TESTS.search(f"{name}/{module}")
        # A script that goes in only because git tracks it, as one of .github/, may be none of a job's.
        is_fatal = is_sure and not (may_be_generated or is_meant or name in code.data)
        if module not in findings or is_fatal >= findings[module].fatal:
            findings[module] = Finding(f"import:{module}", is_fatal, message)
    return list(findings.values())
