"""Code that asks git about its own checkout, which an image is not. Nothing is run."""

import re
from collections.abc import Iterator, Mapping

from rayflake.plan.code.patterns import Anywhere
from rayflake.plan.code.pieces import small_content
from rayflake_core.layers.tar import Entry

_may_run_in_a_job = Anywhere(["*.py", "*.sh", "*.bash", "*.sbatch", "*.slurm", "Makefile"])
_OF_DEVELOPERS = re.compile(
    r"(^|/)(\.[^/]*/|(tests?|docs?|ci|docker)/|(setup|versioneer|_version|noxfile|conftest|test_\w+|\w+_build)\.py$)"
)
# Each starts with plain text, which `re` finds quickly. Words are parted as in a shell, or as in a Python list.
_GAP = rb"(?:[\"'],\s*f?[\"']| +)"
_CALLS = re.compile(
    rb"git(?<![\w.-]git)(?:(?:%b(?:--no-pager|-C(?:[\"'],[^,]+(?=,),\s*[\"']| +\S+ +)))?%b?(?<!git)"
    rb"(?P<command>rev-parse|rev-list|describe|symbolic-ref|name-rev|log|show|diff|status|branch|ls-files)(?![\w-])"
    rb"|(?:\.repo|\.repo\.base)?\.Repo\(| import [\w, ]*\bRepo\b)" % (_GAP, _GAP)
)
_OF_PYGIT2 = re.compile(rb"pygit2(?:\.| import [\w, ]*)(?:Repository|discover_repository)\b")
# These are words of prose too, as in "the git diff".
_ALSO_PROSE = (b"log", b"show", b"diff", b"status", b"branch")
_RUNS_A_PROGRAM = re.compile(rb"[\"']git[\"']|\b(?:subprocess|system|[Pp]open|check_\w+|run|split|getoutput)\b")


def _first_call(name: str, content: bytes) -> tuple[int, str] | None:
    for found in (*_CALLS.finditer(content), *_OF_PYGIT2.finditer(content)):
        start, command = content.rfind(b"\n", 0, found.start()) + 1, found.groupdict().get("command")
        line = content[start : found.end() + 200].partition(b"\n")[0]
        is_comment = re.search(rb"(^|\s)#", content[start : found.start()])
        is_prose = command in _ALSO_PROSE and name.endswith(".py") and not _RUNS_A_PROGRAM.search(line)
        if not (is_comment or is_prose):
            library = "pygit2" if found.re is _OF_PYGIT2 else "GitPython"
            return content.count(b"\n", 0, start) + 1, f"`git {command.decode()}`" if command else library
    return None


def git_calls_in(files: Mapping[str, Entry]) -> Iterator[tuple[str, int, str]]:
    """Each such file, with the line and the words of its first call. One that reads the variable has seen to it."""
    for name, entry in files.items():
        content = small_content(entry)
        if not content or b"git" not in content or _OF_DEVELOPERS.search(name):
            continue
        is_program = _may_run_in_a_job(name) or content.startswith(b"#!")
        if is_program and (call := _first_call(name, content)) and b"RAYFLAKE_COMMIT" not in content:
            yield name, *call
