"""Tells what glibc's loader would miss, for any ELF file of an image."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rayflake_core.audit.image_tree import GLIBC_FOLDERS, ImageTree
from rayflake_core.audit.native_names import provider_of

_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


@dataclass(frozen=True)
class Gap:
    """`file` needs `library`, which is absent or else lacks the symbol `versions`."""

    file: str
    library: str
    versions: tuple[str, ...] = ()
    # Another package has a copy off the loader's path, which serves only if that package was imported first.
    uncertain: bool = False


class Loader:
    def __init__(self, tree: ImageTree, folders: Sequence[str]) -> None:
        self._tree = tree
        self._folders = [*folders, *GLIBC_FOLDERS]
        self._found: dict[tuple[str, str], str | None] = {}
        self._linked: dict[str, tuple[list[str], list[Gap]]] = {}
        self._by_name: dict[str, list[str]] = {}
        for path, elf in tree.elf.items():
            for name in {path.rpartition("/")[2], elf.get("soname")}:
                if name:
                    self._by_name.setdefault(name, []).append(path)

    def _in_folders(self, library: str, folders: Sequence[str]) -> str | None:
        for folder in folders:
            if (folder, library) not in self._found:
                path = self._tree.resolve(f"{folder}/{library}")
                self._found[folder, library] = path if path in self._tree.elf else None
            if path := self._found[folder, library]:
                return path
        return None

    def candidates(self, library: str, owner: str | None, search: Sequence[str] = ()) -> list[str]:
        """The files that may serve a package as `library`, likeliest first."""
        if "/" in library:
            found = self._in_folders(library, [""])
            return [found] if found else []
        if found := self._in_folders(library, search):
            return [found]
        # The loader takes any library of that name that is loaded already, and the RPATH of whatever led to the file
        # counts too. So torchvision finds libtorch.so. No package counts on another's copy of a system library.
        copies = self._by_name.get(library, [])
        own = [path for path in copies if self._tree.owner_of(path) == owner]
        if found := self._in_folders(library, self._folders):
            return [found, *own]
        return own or ([] if provider_of(library) else copies)

    def _link(self, file: str) -> tuple[list[str], list[Gap]]:
        """The libraries that a file loads directly, and those that it misses."""
        elf = self._tree.elf[file]
        origin = file.rpartition("/")[0]
        expanded = [_ORIGIN.sub(lambda _: origin, name) for name in elf.get("search", [])]
        search = [folder for folder in expanded if folder.startswith("/")]
        loaded, gaps = [], []
        for library in elf.get("needed", []):
            candidates = self.candidates(_ORIGIN.sub(lambda _: origin, library), self._tree.owner_of(file), search)
            if not candidates:
                gaps.append(Gap(file, library, uncertain=library in self._by_name))
                continue
            wanted = elf.get("versions", {}).get(library, [])
            best = min(candidates, key=lambda path: len(self._lacking(path, wanted)))
            loaded.append(best)
            if lacking := self._lacking(best, wanted):
                gaps.append(Gap(file, library, lacking))
        return loaded, gaps

    def _lacking(self, library: str, versions: Sequence[str]) -> tuple[str, ...]:
        # For a library with no versions at all, the loader only prints a warning.
        defined = self._tree.elf[library].get("defines", versions)
        return tuple(version for version in versions if version not in defined)

    def _linked_once(self, file: str) -> tuple[list[str], list[Gap]]:
        if file not in self._linked:
            self._linked[file] = self._link(file)
        return self._linked[file]

    def all_gaps(self, files: Sequence[str]) -> list[Gap]:
        """The gaps of the files, and of every library that they load."""
        reached, seen = list(files), set(files)
        for file in reached:
            for library in self._linked_once(file)[0]:
                if library not in seen:
                    seen.add(library)
                    reached.append(library)
        return [gap for file in reached for gap in self._linked_once(file)[1]]
