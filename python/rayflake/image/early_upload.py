"""Uploading each layer as soon as Nix has built it, while it builds the next."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rayflake.registry.faults import RegistryError
from rayflake.registry.repository import Repository
from rayflake_core.layers.layout import layer_in

_SECONDS_BETWEEN_LOOKS = 0.2


def _upload(folder: Path, repositories: Sequence[Repository]) -> None:
    for blob, record in layer_in(folder).records.items():
        for repository in repositories:
            if repository.lacks(record["digest"], record["size"]):
                repository.upload_file(record["digest"], folder / blob)


@contextmanager
def uploading(folders: Sequence[Path], repositories: Sequence[Repository]) -> Iterator[None]:
    """`folders` are where layers will appear. Whatever is left or fails, the push sends and reports."""
    waiting, ended = list(folders), threading.Event()

    def work() -> None:
        with suppress(RegistryError, OSError, ValueError, KeyboardInterrupt):
            while waiting and not ended.is_set():
                # A layer's builder writes this file last.
                if ready := next((folder for folder in waiting if (folder / "declared.json").exists()), None):
                    waiting.remove(ready)
                    _upload(ready, repositories)
                else:
                    ended.wait(_SECONDS_BETWEEN_LOOKS)

    thread = threading.Thread(target=work, daemon=True)
    if repositories:
        thread.start()
    try:
        yield
    finally:
        ended.set()
    if repositories:
        thread.join()
