"""What programs leave behind that differs from run to run. Each is known by its place, not by its name alone."""

import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

_ANYWHERE = (
    r"/(dev|proc|sys|tmp|var/tmp|var/cache/ldconfig)/.*",
    # It follows from all the layers, so the image's is made last.
    r"/etc/ld\.so\.cache",
    r".*/__pycache__/[^/]*\.pyc",
    # Hugging Face's locks, and its notes of when a file was downloaded into a folder.
    r".*/\.locks/(models|datasets|spaces|kernels)--[^/]*",
    r".*/\.cache/huggingface/(\.gitignore(\.lock)?|download/.*\.(metadata|lock|incomplete))",
)
_CACHES = {"pip": "PIP_CACHE_DIR", "uv": "UV_CACHE_DIR", "ccache": "CCACHE_DIR"}
# Its logins, and its notes of when it last asked for news. Its logs are in the folder xet.
_OF_HUGGING_FACE = re.compile(r"token|stored_tokens|\.[^/]*")
_MARKS_OF_HUGGING_FACE = ("hub/.locks", "xet/logs")
# A program may need its folder there. The files are logs, sockets and the like.
_ONLY_FOLDERS = ("/run/", "/var/log/")


def keeps_only_folders(path: str) -> bool:
    return path.startswith(_ONLY_FOLDERS)


class Leftovers:
    def __init__(self, root: Path, variables: Mapping[str, str]) -> None:
        def named(name: str) -> list[str]:
            value = posixpath.normpath(variables.get(name, ""))
            return [value] if value.startswith("/") else []

        self._root = root
        homes = ["/root", "/home/ray", *named("HOME")]
        caches = [*(f"{home}/.cache" for home in homes), *named("XDG_CACHE_HOME")]
        self._hugging_faces = {*(f"{cache}/huggingface" for cache in caches), *named("HF_HOME")}
        folders = [f"{cache}/{name}" for cache in caches for name in _CACHES]
        folders += (folder for variable in _CACHES.values() for folder in named(variable))
        in_homes = (rf"{re.escape(home)}/(\.wget-hsts|\.\w+_history)" for home in homes)
        self._pattern = re.compile("|".join([*_ANYWHERE, *map(re.escape, folders), *in_homes]), re.DOTALL)

    def _is_hugging_faces(self, folder: str) -> bool:
        """The command itself may have set HF_HOME."""
        marks = (Path(f"{self._root}{folder}/{mark}") for mark in _MARKS_OF_HUGGING_FACE)
        is_marked = folder.count("/") > 1 and folder != "/home/ray" and any(map(os.path.lexists, marks))
        return folder in self._hugging_faces or is_marked

    def __call__(self, path: str, *, is_folder: bool) -> bool:
        folder, _, name = path.rpartition("/")
        if self._pattern.fullmatch(path) or (keeps_only_folders(path) and not is_folder):
            return True
        if name == "__pycache__" and is_folder:
            # numba keeps what it has compiled there too.
            return all(each.suffix == ".pyc" for each in Path(f"{self._root}{path}").iterdir())
        is_named_so = name == "xet" if is_folder else _OF_HUGGING_FACE.fullmatch(name)
        return bool(is_named_so) and self._is_hugging_faces(folder)
