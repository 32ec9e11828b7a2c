"""Tells, without running it, which compiled modules the import of a package always loads."""

import ast
import re
import warnings
from collections import deque
from collections.abc import Collection, Iterator, Mapping

from rayflake_core.layers.sources import Content, content_of

_MODULE = re.compile(r"/usr/lib/python[^/]+/site-packages/([\w/]+?)(/__init__)?(\.py|(?:\.cpython-[^./]+|\.abi3)?\.so)")

# A package loads its core early. Past this many files a compiled module counts as optional, the safe side to err on.
_MOST_FILES = 40


def _always_imported(source: Content, package: str) -> Iterator[str]:
    """The modules that a file names outside any function, `if` and `try`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(content_of(source)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            start = [package.rsplit(".", statement.level - 1)[0]] if statement.level else []
            module = ".".join(filter(None, [*start, statement.module]))
            yield from (f"{module}.{alias.name}" for alias in statement.names)


def _with_parents(module: str) -> list[str]:
    names = module.split(".")
    return [".".join(names[: count + 1]) for count in range(len(names))]


def imported_libraries(files: Mapping[str, Content], libraries: Collection[str]) -> set[str]:
    """`files` are one package's, by their path in the image, and `libraries` the paths of the ELF files among them."""
    sources: dict[str, tuple[Content, str]] = {}
    compiled: dict[str, str] = {}
    for path in sorted(files):
        if found := _MODULE.fullmatch(path):
            name = found[1].replace("/", ".")
            if found[3] == ".py":
                sources[name] = files[path], name if found[2] else name.rpartition(".")[0]
            # libNAME.so beside the packages is a plain library.
            elif path in libraries and ("." in name or found[3] != ".so" or not name.startswith("lib")):
                compiled[name] = path
    if not compiled:
        return set()

    modules = sources.keys() | compiled.keys()
    roots = sorted(name for name in modules if name[0] != "_" and modules.isdisjoint(_with_parents(name)[:-1]))
    # In a namespace, only a package is an entry point: a compiled module there may be anything's helper.
    roots = [name for name in roots if "." not in name or (name in sources and sources[name][1] == name)]
    # cv2/cv2.abi3.so: a module with its package's name is the package, however that loads it.
    reached = {*roots, *(f"{name}.{name}" for name in roots if f"{name}.{name}" in compiled)}
    waiting = deque(roots)
    for _ in range(_MOST_FILES):
        if not waiting or reached >= compiled.keys():
            break
        name = waiting.popleft()
        # Python prefers a compiled module to its source.
        if name in compiled:
            continue
        for imported in _always_imported(*sources[name]):
            new = [module for module in _with_parents(imported) if module in modules and module not in reached]
            reached.update(new)
            waiting.extend(new)
    return {path for name, path in compiled.items() if name in reached}
