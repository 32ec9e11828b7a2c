"""The head's disk as a file system of pyarrow's, from any node. A worker reaches it through Ray tasks."""

import functools
import io
import operator
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.fs
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_CHUNK = 16 * 2**20


@functools.cache
def _head() -> str:
    return str(next(n["NodeID"] for n in ray.nodes() if n["Alive"] and "node:__internal_head__" in n["Resources"]))


@ray.remote(num_cpus=0)  # type: ignore[untyped-decorator]
def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _on_head(function: Callable[..., Any], *arguments: Any) -> Any:
    task = _call.options(
        name="rayflake-output", scheduling_strategy=NodeAffinitySchedulingStrategy(_head(), soft=False)
    )
    try:
        return ray.get(task.remote(function, *arguments))
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None


def _local(method: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
    getattr(pyarrow.fs.LocalFileSystem(), method)(*arguments, **options)


def _describe(paths: list[str], selection: tuple[str, bool, bool] | None) -> list[dict[str, Any]]:
    found = pyarrow.fs.LocalFileSystem().get_file_info(pyarrow.fs.FileSelector(*selection) if selection else paths)
    return [{"path": each.path, "type": each.type, "size": each.size, "mtime_ns": each.mtime_ns} for each in found]


def _read(path: str, offset: int, size: int) -> bytes:
    with Path(path).open("rb") as file:
        return os.pread(file.fileno(), size, offset)


def _write(path: str, offset: int, content: bytes) -> None:
    with Path(path).open("r+b") as file:
        file.seek(offset)
        file.write(content)


def _open(path: str, mode: str) -> int:
    with Path(path).open(mode) as file:
        return file.seek(0, os.SEEK_END)


class _File(io.RawIOBase):
    def __init__(self, path: str, mode: str) -> None:
        self._path, self.mode, self._size = path, mode, int(_on_head(_open, path, mode))
        self._offset: int = 0 if self.readable() else self._size

    def readable(self) -> bool:
        return self.mode == "rb"

    def writable(self) -> bool:
        return not self.readable()

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._offset, os.SEEK_END: self._size}[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), _CHUNK, self._size - self._offset)
        content = _on_head(_read, self._path, self._offset, size) if size > 0 else b""
        buffer[: len(content)] = content
        self._offset += len(content)
        return len(content)

    def write(self, content: Any) -> int:
        chunk = bytes(content[:_CHUNK])
        _on_head(_write, self._path, self._offset, chunk)
        self._offset += len(chunk)
        return len(chunk)


def _passed_on(method: str) -> Callable[..., None]:
    return lambda _, *arguments, **options: _on_head(_local, method, arguments, options)


class _Handler(pyarrow.fs.FileSystemHandler):  # type: ignore[misc]
    delete_dir, delete_dir_contents = _passed_on("delete_dir"), _passed_on("delete_dir_contents")
    delete_file, move, copy_file = _passed_on("delete_file"), _passed_on("move"), _passed_on("copy_file")

    def get_type_name(self) -> str:
        return "head"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[Any]:
        return [pyarrow.fs.FileInfo(**each) for each in _on_head(_describe, paths, None)]

    def get_file_info_selector(self, selector: Any) -> list[Any]:
        selection = selector.base_dir, selector.allow_not_found, selector.recursive
        return [pyarrow.fs.FileInfo(**each) for each in _on_head(_describe, [], selection)]

    def create_dir(self, path: str, recursive: bool) -> None:
        _on_head(_local, "create_dir", (path,), {"recursive": recursive})

    def delete_root_dir_contents(self) -> None:
        raise PermissionError("the root of the head's disk can't be emptied")

    def open_input_file(self, path: str) -> Any:
        return pyarrow.PythonFile(io.BufferedReader(_File(path, "rb"), _CHUNK), mode="r")

    open_input_stream = open_input_file

    def open_output_stream(self, path: str, metadata: object) -> Any:
        return pyarrow.PythonFile(io.BufferedWriter(_File(path, "wb"), _CHUNK), mode="w")

    def open_append_stream(self, path: str, metadata: object) -> Any:
        return pyarrow.PythonFile(io.BufferedWriter(_File(path, "ab"), _CHUNK), mode="w")


class _Lookup:
    """Unpickles as what Ray's own function says of the folder, in that process."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __reduce__(self) -> tuple[Any, ...]:
        from ray.train._internal.storage import get_fs_and_path

        return get_fs_and_path, (self._folder,)


class _Portable:
    """Each node gets the kind that suits it. And Tune's saved state names nothing of ours, so it opens anywhere."""

    folder: str

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (_Lookup(self.folder), 0)


class _OnTheHead(_Portable, pyarrow.fs.LocalFileSystem):  # type: ignore[misc]
    pass


class _FromAWorker(_Portable, pyarrow.fs.PyFileSystem):  # type: ignore[misc]
    pass


def heads_filesystem(folder: str) -> Any:
    # Only a driver has not joined Ray yet.
    is_head = not ray.is_initialized() or ray.get_runtime_context().get_node_id() == _head()
    filesystem = _OnTheHead() if is_head else _FromAWorker(_Handler())
    filesystem.folder = folder
    return filesystem
