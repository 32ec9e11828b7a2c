"""Runs on a cluster, with nothing of rayflake's. It lists a job's files, or writes them to its output.

After OPENING come frames: a letter, a length in eight bytes, and the content. An empty one ends a file.
"""

import json
import os
import signal
import socket
import sys
import zlib
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

OPENING = b"rayflake: the job's files follow\n"
CONTENT, DELETED, FAILED = b"c", b"d", b"f"
_CHUNK = 16 * 2**20
_NODES_SECONDS = 60


def _raise(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def list_files(folders: dict[str, tuple[str, float]]) -> dict[str, Any]:
    files = []
    for start, (top, since) in folders.items():
        for folder, _, names in os.walk(root := Path(top).expanduser(), onerror=_raise):
            for path in filter(Path.is_file, map(Path(folder).joinpath, sorted(names))):
                with suppress(FileNotFoundError):
                    if (found := path.stat()).st_ctime >= since:
                        files.append((f"{start}{path.relative_to(root)}", found.st_size, found.st_mtime_ns, str(path)))
    return {"host": socket.gethostname(), "files": files}


def read_chunk(path: str, offset: int) -> bytes | None:
    with suppress(FileNotFoundError), Path(path).open("rb") as file:
        return os.pread(file.fileno(), _CHUNK, offset)
    return None


def _reach(on_every_node: bool) -> tuple[list[str], Callable[..., Callable[[], Any]]]:
    """The nodes, with this one first and nameless; and what starts a function on one, and gives what awaits it."""
    others = []
    if on_every_node:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # Ray would wait a long time for a head that has died.
        signal.alarm(_NODES_SECONDS)
        # The dashboard lists no driver of such a namespace among its jobs.
        ray.init("auto", namespace="_ray_internal_rayflake", log_to_driver=False)
        signal.alarm(0)
        here = ray.get_runtime_context().get_node_id()
        others = sorted(node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here)

    def start(node: str, function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        if not node:
            return lambda: function(*arguments)
        place = NodeAffinitySchedulingStrategy(node, soft=False)
        result = ray.remote(num_cpus=0, scheduling_strategy=place)(function).remote(*arguments)
        return lambda: ray.get(result, timeout=_NODES_SECONDS)

    return ["", *others], start


def _last_line(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[-1]


def _listings(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    nodes, start = _reach(request["on_every_node"])
    for node, result in [(node, start(node, list_files, request["folders"])) for node in nodes]:
        try:
            yield {"node": node, **result()}
        except Exception as error:
            # The others' files must still be saved.
            if not node:
                raise
            yield {"node": node, "host": node[:8], "files": [], "fault": _last_line(error)}


def _frames(request: dict[str, Any]) -> Iterator[tuple[bytes, bytes]]:
    if "files" not in request:
        yield CONTENT, json.dumps(list(_listings(request))).encode()
        return
    _, start = _reach(any(node for node, _ in request["files"]))
    for node, path in request["files"]:
        offset = 0
        while chunk := start(node, read_chunk, path, offset)():
            yield CONTENT, chunk
            offset += len(chunk)
            if len(chunk) < _CHUNK:
                break
        yield DELETED if chunk is None else CONTENT, b""


def main() -> None:
    request = json.loads(zlib.decompress(b64decode(sys.argv[1])))
    with os.fdopen(os.dup(1), "wb") as output:
        # Nothing that Ray prints may get between the frames.
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)

        def write(kind: bytes, content: bytes) -> None:
            output.writelines([kind, len(content).to_bytes(8, "big"), content])

        output.write(b"\n" + OPENING)
        try:
            for frame in _frames(request):
                write(*frame)
        except Exception as error:
            write(FAILED, _last_line(error).encode(errors="replace"))


if __name__ == "__main__":
    main()
