"""What the real uv starts, as a script. It takes back the variables that were for uv alone, and becomes the command."""

import json
import os
import signal
import sys
from typing import NoReturn

# It holds their values, with null for none, and the text to put ahead of PATH.
VARIABLE = "RAYFLAKE_AFTER_UV"
# As uv's own, when it can't start a command.
CANNOT_START = 2


def become(program: str, arguments: list[str], variables: dict[str, str]) -> NoReturn:
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(program, arguments, variables)
    except OSError as error:
        print(f"rayflake: uv can't start `{program}`: {error.strerror}.", file=sys.stderr)
        sys.exit(CANNOT_START)


if __name__ == "__main__":
    changes, path_start = json.loads(os.environ.pop(VARIABLE))
    restored = {name: value for name, value in {**os.environ, **changes}.items() if value is not None}
    become(sys.argv[1], sys.argv[1:], restored | {"PATH": path_start + restored["PATH"]})
