"""A project with other locks, which can be locked and built while the project's own files stay as they are."""

import os
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rayflake.files import write_atomically
from rayflake.model.project import PYPROJECT, STATE_FOLDER, Project
from rayflake_core.errors import UserError


def _content_of(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _with_line_ends_of(model: bytes | None, content: bytes) -> bytes:
    is_windows = model and 0 < model.count(b"\r\n") == model.count(b"\n")
    return content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") if is_windows else content


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """The work inside takes milliseconds, and the command ends after it."""
    handlers = {each: signal.signal(each, signal.SIG_IGN) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)


class Draft:
    """The files in `names`, and the record of builds, lie in `scratch`. All else is the project's own.

    A copy of the folder would not do: it may hold data sets, and git, workspaces and path dependencies reach above it.
    """

    def __init__(self, original: Project, names: Sequence[str], scratch: Path) -> None:
        self._original, self._scratch = original, scratch
        self._before = {name: _content_of(original.folder / name) for name in names}
        scratch.mkdir()
        # The new locks would not fit a pyproject.toml that is edited meanwhile.
        self._stated = {PYPROJECT: _content_of(original.file)}
        for name, content in self._before.items():
            if content is not None:
                self.write(name, content)

    @property
    def project(self) -> Project:
        """As the draft stands now."""
        drafts = {name: self._scratch / name for name in [*self._before, STATE_FOLDER]}
        return replace(self._original, drafts=drafts)

    def read(self, name: str) -> bytes:
        return (self._scratch / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        (self._scratch / name).write_bytes(_with_line_ends_of(self._before[name], content))

    def changes(self) -> dict[str, bytes]:
        drafted = (name for name in self._before if (self._scratch / name).exists())
        contents = {name: _with_line_ends_of(self._before[name], self.read(name)) for name in drafted}
        return {name: content for name, content in contents.items() if content != self._before[name]}

    def adopt(self) -> None:
        """Replaces the project's files: all of them, or none."""
        folder = self._original.folder
        before = self._before | self._stated
        for name in (name for name, content in before.items() if _content_of(folder / name) != content):
            raise UserError(f"{folder / name} changed meanwhile, so nothing was written. Run `rayflake upgrade` again.")
        with _uninterrupted():
            _replace_together({folder / name: content for name, content in self.changes().items()})


def _replace_together(contents: Mapping[Path, bytes]) -> None:
    # The way back is written first, so that taking it needs no room on the disk.
    targets = {path.resolve(): content for path, content in contents.items()}
    spares = {path: path.with_name(f".{path.name}.{os.getpid()}.old") for path in targets if path.exists()}
    replaced = []
    try:
        for path, spare in spares.items():
            shutil.copy2(path, spare)
        for path, content in targets.items():
            write_atomically(path, content)
            replaced.append(path)
    except BaseException:
        for path in replaced:
            if path in spares:
                spares[path].replace(path)
            else:
                path.unlink()
        raise
    finally:
        for spare in spares.values():
            spare.unlink(missing_ok=True)
