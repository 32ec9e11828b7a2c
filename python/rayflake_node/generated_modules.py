"""Under `rayflake run`: imports the modules that the project's build generated, as if they stood beside its source."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

WORKSPACE = "/workspace"
GENERATED = "/run/rayflake/generated"


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        # pathlib would slow every start of Python.
        for folder in map(os.path.abspath, sys.path if path is None else path):
            if not f"{folder}/".startswith(f"{WORKSPACE}/"):
                continue
            found = PathFinder.find_spec(name, [GENERATED + folder.removeprefix(WORKSPACE)])
            # A folder with no __init__.py may only hold the generated part of a package.
            if found and (found.loader or not PathFinder.find_spec(name, path)):
                if found.submodule_search_locations is not None:
                    found.submodule_search_locations = [f"{folder}/{name.rpartition('.')[2]}"]
                return found
        return None


def install() -> None:
    """Ahead of the project's folder, where the same module may have been built for the host."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
