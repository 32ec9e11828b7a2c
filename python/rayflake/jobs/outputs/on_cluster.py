"""An output folder that only the cluster can read: on its nodes' own disks, or on a volume."""

import json
import zlib
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from rayflake.jobs.console import warn
from rayflake.jobs.job import Unreachable
from rayflake.jobs.outputs.files import File, Receive
from rayflake.jobs.ray_api.on_node import send_files
from rayflake_core.errors import UserError

# Runs a command on one of the cluster's machines, and gives its output.
Run = Callable[[list[str]], AbstractContextManager[IO[bytes]]]

# The names go on a command line, and Ray's jobs API keeps what is sent on the head's disk meanwhile.
_MOST_FILES, _MOST_BYTES = 1000, 2**30


class _Deleted(Exception):
    pass


def _batches(files: Sequence[File]) -> Iterator[list[File]]:
    batch: list[File] = []
    for file in files:
        batch.append(file)
        if len(batch) == _MOST_FILES or sum(each.size for each in batch) >= _MOST_BYTES:
            yield batch
            batch = []
    yield from filter(None, [batch])


def _next_frame(stream: IO[bytes]) -> bytes:
    head = stream.read(9)
    content = stream.read(size := int.from_bytes(head[1:], "big"))
    if len(head) < 9 or len(content) < size:
        raise Unreachable("the cluster stopped sending the job's files.")
    if head[:1] == send_files.FAILED:
        raise UserError(f"the job's files can't be read: {content.decode(errors='replace')}")
    if head[:1] == send_files.DELETED:
        raise _Deleted
    return content


def named_apart(listings: list[dict[str, Any]]) -> list[File]:
    """The head comes first. Where several nodes have a file of one name, the others' go below their host's name."""
    files: dict[str, File] = {}
    folders: set[str] = set()
    for listing in listings:
        for name, size, modified, path in listing["files"]:
            above = [str(parent) for parent in Path(name).parents]
            if name in files or name in folders or files.keys() & above:
                name = f"nodes/{listing['host']}/{name}"
            files[name] = File(name, size, modified, (listing["node"], path))
            folders.update(above)
    return list(files.values())


class OnCluster:
    def __init__(self, run: Run, folders: Mapping[str, tuple[str, float]], *, on_every_node: bool) -> None:
        """`folders` are by what their files' names begin with. Each has a time before which no file counts."""
        self._run, self._request = run, {"folders": folders, "on_every_node": on_every_node}
        self.has_missed_a_node = False

    @contextmanager
    def _answer(self, **more: object) -> Iterator[IO[bytes]]:
        request = b64encode(zlib.compress(json.dumps(self._request | more).encode())).decode()
        # As text, so that it works with an image of any release.
        with self._run(["python", "-c", Path(send_files.__file__).read_text(), request]) as stream:
            last = b""
            while (line := stream.readline()) != send_files.OPENING:
                if not line:
                    raise Unreachable(f"the cluster did not send the job's files. {last.decode(errors='replace')}")
                last = line.strip() or last
            yield stream

    def files(self) -> list[File]:
        with self._answer() as stream:
            listings = json.loads(_next_frame(stream))
        for listing in (each for each in listings if "fault" in each):
            self.has_missed_a_node = True
            warn(f"whatever the job wrote on the node {listing['host']} is left out: {listing['fault']}")
        return named_apart(listings)

    def send(self, files: Sequence[File], receive: Receive) -> None:
        for batch in _batches(files):
            with self._answer(files=[file.origin for file in batch]) as stream:
                for file in batch:
                    with suppress(_Deleted), receive(file) as (copy, count):
                        while chunk := _next_frame(stream):
                            count(copy.write(chunk))
