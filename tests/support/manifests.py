"""`rayflake manifest`, called as a user calls it."""

import contextlib
import io

from rayflake.cli import main


def manifest_text(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main(["manifest", *map(str, arguments)]) == 0
    return output.getvalue()
