"""Faults that are reported in a few lines, with no traceback."""

import errno
import re
import sys
from collections.abc import Callable


class UserError(Exception):
    """A fault that the user can mend. Its text names the file or value, the cause and the fix."""


class BuildError(UserError):
    """One that a builder or a download met."""


def redact(text: str) -> str:
    """Takes passwords and tokens out of the addresses in a text."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(?<=/t/)[^/\s]+|(?<=\?)[^\s'\"]+", "...", text)


def report_faults(work: Callable[[], None], subject: str) -> int:
    try:
        work()
    except UserError as error:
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
