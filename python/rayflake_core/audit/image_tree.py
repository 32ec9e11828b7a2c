"""An image's files, as its layers' summaries tell them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from rayflake_core.audit.summary import Summary
from rayflake_core.elf import Elf
from rayflake_core.layers.tar import WHITEOUT

# They are in the image's last layer, which is made after those that need them.
_ROOT_LINKS = {"/bin": "usr/bin", "/lib": "usr/lib", "/lib64": "usr/lib64", "/sbin": "usr/sbin"}

# Where glibc looks unasked, after the folders in ld.so.conf.
GLIBC_FOLDERS = ["/lib64", "/usr/lib64"]

# As in Linux.
_MOST_LINKS = 40


def _add_folder(folder: str, subfolders: dict[str, set[str]]) -> None:
    if folder not in subfolders:
        subfolders[folder] = set()
        if folder:
            parent, _, name = folder.rpartition("/")
            _add_folder(parent, subfolders)
            subfolders[parent].add(name)


class ImageTree:
    """The root folder's path is "" here, so that every path is FOLDER/NAME."""

    def __init__(self, summaries: Sequence[Summary]) -> None:
        self.elf: dict[str, Elf] = {}
        self._links = dict(_ROOT_LINKS)
        self._owners: dict[str, dict[str, str]] = {}
        for summary in summaries:
            for owner, folders in summary["files"].items():
                for folder, names in folders.items():
                    owners = self._owners.setdefault(folder, {})
                    for name in owners.keys() & names.keys():
                        self.elf.pop(f"{folder}/{name}", None)
                        self._links.pop(f"{folder}/{name}", None)
                    owners.update(dict.fromkeys(names, owner))
                    for name in (name for name in names if name.startswith(WHITEOUT)) if owner[:5] == "step:" else ():
                        self._delete(folder, name.removeprefix(WHITEOUT))
            self.elf.update(summary["elf"])
            self._links.update(summary["links"])

    def _delete(self, folder: str, name: str) -> None:
        self._owners[folder].pop(name, None)
        start = f"{folder}/{name}/"
        for by_path in (self.elf, self._links, self._owners):
            for path in [path for path in by_path if f"{path}/".startswith(start)]:
                del by_path[path]

    def add_link(self, path: str, target: str, owner: str) -> None:
        folder, _, name = path.rpartition("/")
        self._owners.setdefault(folder, {})[name] = owner
        self._links[path] = target
        self.elf.pop(path, None)
        _add_folder(folder, self._subfolders)

    def owner_of(self, path: str) -> str | None:
        folder, _, name = path.rpartition("/")
        return self._owners.get(folder, {}).get(name)

    def is_link(self, path: str) -> bool:
        return path in self._links

    def files(self) -> Iterator[tuple[str, str]]:
        """Each file's and link's path, and its owner."""
        for folder, owners in self._owners.items():
            for name, owner in owners.items():
                yield f"{folder}/{name}", owner

    @cached_property
    def _subfolders(self) -> dict[str, set[str]]:
        subfolders: dict[str, set[str]] = {}
        for folder in self._owners:
            _add_folder(folder, subfolders)
        return subfolders

    def resolve(self, path: str) -> str | None:
        """The path with every link in it followed, whether or not a file is there. None for a loop."""
        resolved = ""
        names = path.split("/")[::-1]
        links = 0
        while names:
            name = names.pop()
            if name == "..":
                resolved = resolved.rpartition("/")[0]
            elif (target := self._links.get(f"{resolved}/{name}")) is not None:
                links += 1
                if links > _MOST_LINKS:
                    return None
                names += target.split("/")[::-1]
                resolved = "" if target.startswith("/") else resolved
            elif name not in ("", "."):
                resolved = f"{resolved}/{name}"
        return resolved

    def exists(self, path: str) -> bool:
        resolved = self.resolve(path)
        return resolved is not None and (self.owner_of(resolved) is not None or resolved in self._subfolders)

    def names_in(self, folder: str) -> list[str]:
        resolved = self.resolve(folder)
        if resolved is None:
            return []
        return sorted({*self._owners.get(resolved, ()), *self._subfolders.get(resolved, ())})
