"""pdb for a process that has no terminal. It waits until `rayflake debug` attaches."""

import os
import pdb
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, TextIO, cast

from rayflake_node.in_job import is_rays_worker
from rayflake_node.in_job.breakpoints import listening


class _Console:
    """Both of pdb's streams. A lost connection leaves the process stopped, and open to the next."""

    encoding = "utf-8"

    def __init__(self, place: Callable[[], str]) -> None:
        self._place, self._unseen = place, ""
        self._connection: tuple[socket.socket, BinaryIO] | None = None

    def write(self, text: str) -> None:
        if self._connection:
            with suppress(OSError):
                self._connection[0].sendall(text.encode(errors="backslashreplace"))
        else:
            self._unseen += text

    def flush(self) -> None:
        pass

    def _attach(self) -> BinaryIO:
        with listening(self._place()) as (stop, listener):
            print(f"rayflake: {stop}", file=sys.__stderr__, flush=True)
            listener.settimeout(None)
            connection = listener.accept()[0]
        connection.settimeout(None)
        self._connection = connection, connection.makefile("rb")
        self.write(self._unseen or f"> {self._place()}\n(Pdb) ")
        self._unseen = ""
        return self._connection[1]

    def readline(self) -> str:
        while True:
            lines = self._connection[1] if self._connection else self._attach()
            with suppress(OSError):
                if line := lines.readline():
                    return line.decode(errors="replace")
            self.detach()

    def detach(self) -> None:
        for each in self._connection or ():
            each.close()
        self._connection = None


class _Remote(pdb.Pdb):
    def __init__(self) -> None:
        self._console = _Console(self._place)
        stream = cast(TextIO, self._console)
        super().__init__(stdin=stream, stdout=stream, skip=["ray.*"], nosigint=True)

    def _place(self) -> str:
        frame, line = self.stack[self.curindex]
        return f"{frame.f_code.co_filename.rpartition('/workspace/')[2]}:{line}"

    def set_continue(self) -> None:
        if not self.breaks:
            self._console.detach()
        super().set_continue()

    def set_quit(self) -> None:
        self._console.detach()
        super().set_quit()


def debugger() -> pdb.Pdb:
    # A worker may have inherited a terminal that is not its own.
    return pdb.Pdb() if os.isatty(0) and not is_rays_worker() else _Remote()
