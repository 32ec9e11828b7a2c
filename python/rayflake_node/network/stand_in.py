"""What both stand-ins do: give way to a real program, and say what they are when they cannot help."""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


class Unsupported(Exception):
    """The text is the argument that the stand-in doesn't know."""


class Failure(Exception):
    """The text is the whole message."""


def _real_program(name: str) -> str | None:
    """Only one that comes later on PATH: an earlier one may be a wrapper that called this."""
    own = Path(sys.argv[0]).parent.resolve()
    folders = [Path(folder).resolve() for folder in os.get_exec_path()]
    later = folders[folders.index(own) :] if own in folders else []
    return shutil.which(name, path=os.pathsep.join(str(folder) for folder in later if folder != own))


def run_stand_in(name: str, forms: str, lines_for: Callable[[Sequence[str]], Iterable[str]]) -> int:
    # As any program does, it ends quietly when `head` has seen enough.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    words = sys.argv[1:]
    if real := _real_program(name):
        os.execv(real, [real, *words])
    about = f"This is rayflake's read-only stand-in for iproute2's {name}. It knows:\n{forms}"
    if {"-V", "--version", "--help", "-help", "help"}.intersection(words) or words == ["-h"]:
        print(about)
        return 0
    try:
        sys.stdout.buffer.write(os.fsencode("".join(f"{line}\n" for line in lines_for(words))))
    except Unsupported as error:
        print(f"{name}: `{error}` is not supported. {about}", file=sys.stderr)
        return 2
    except Failure as error:
        print(error, file=sys.stderr)
        return 1
    except OSError as error:
        print(f"{name}: the kernel answers: {error.strerror}", file=sys.stderr)
        return 2
    return 0
