"""Which files a job's command counts on."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from rayflake.jobs.ray_api.on_node.rayflake_job import WORKSPACE

SCRIPTS = (".py", ".sh")
_RUNS_A_SCRIPT = re.compile(r"python[\d.]*|(ba)?sh|torchrun|uv")
# After any other word, a file's name may be an argument of something else.
_BEFORE_THE_SCRIPT = re.compile(r"run|python[\d.]*|-[bBeEiIOPqsSuvx]+|--(?!directory=)[\w-]+=.*")


def first_words(line: str) -> list[str]:
    """Of a shell line. A later command may run what an earlier one wrote, and an expansion may give any word."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    try:
        return list(takewhile(lambda word: not re.search(r"[();<>|&\n$`*?\[{~]", word), lexer))
    except ValueError:
        return []


def script_of(words: Sequence[str], folder: str) -> str | None:
    """The file that the command runs in `folder`. Both are named from the top of the code."""
    program, *rest = list(dropwhile(lambda word: re.match(r"\w+=", word), words)) or [""]
    if _RUNS_A_SCRIPT.fullmatch(posixpath.basename(program)):
        script = next(dropwhile(_BEFORE_THE_SCRIPT.fullmatch, rest), "")
    else:
        script = program if "/" in program else ""
    path = posixpath.normpath(posixpath.join(WORKSPACE, folder, script))
    is_script = script.endswith(SCRIPTS) and not script.startswith("-") and "://" not in script
    return path.removeprefix(f"{WORKSPACE}/") if is_script and path.startswith(f"{WORKSPACE}/") else None
