"""Faults that a builder reports in a few lines, with no traceback."""

import errno
import re
import sys
from collections.abc import Callable


class BuildError(Exception):
    """Its text names the package or file, the cause and the fix."""


def redact(text: str) -> str:
    """Takes passwords and tokens out of the addresses in a text."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(?<=/t/)[^/\s]+|(?<=\?)[^\s'\"]+", "...", text)


def report_faults(work: Callable[[], None], subject: str) -> int:
    try:
        work()
    except BuildError as error:
        problem = str(error)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        problem = (
            f"the disk is full, while writing {subject}. Free space in /nix and in the temporary folder "
            "(`nix-collect-garbage` may help), then run the same command again."
        )
    except KeyboardInterrupt:
        return 130
    else:
        return 0
    print(f"rayflake: {problem}", file=sys.stderr)
    return 1
