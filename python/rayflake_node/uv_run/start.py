"""The image's `uv`. It checks what `uv run` asks for, and has the real uv start the command on the image's packages.

The real one stays the command's parent, since Ray and other programs look for it there.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple, NoReturn

from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name
from rayflake_node.uv_run.holdings import Environment, Holdings, Installed
from rayflake_node.uv_run.last_step import CANNOT_START, VARIABLE, become
from rayflake_node.uv_run.line import Line, parse
from rayflake_node.uv_run.required_version import shuts_out
from rayflake_node.uv_run.scripts import command_of
from rayflake_node.uv_run.verdict import is_left_to_uv, judge

_LIST_PACKAGES = """
import importlib.metadata, json
found = ((each.metadata, each.requires) for each in importlib.metadata.distributions())
listed = [[fields["Name"], fields["Version"], needs or []] for fields, needs in found if "Name" in fields]
print("\\n" + json.dumps(listed))
"""
# The check has answered these. Given to uv, they would make it warn, or leave the image's packages.
_ANSWERED = frozenset(
    f"--{name}"
    for names in (
        "extra all-extras no-extra no-all-extras group only-group all-groups no-group no-default-groups dev no-dev",
        "only-dev package all-packages isolated active no-active no-sync locked frozen python directory",
        "module script gui-script managed-python python-preference",
    )
    for name in names.split()
)
_DOWNLOADS = frozenset(("--with", "--with-editable", "--with-requirements"))
# A folder in which uv finds no project, and so no `required-version`.
_NO_PROJECT = "/"
_ANSWERED_VARIABLES = (
    "UV_ISOLATED",
    "UV_LOCKED",
    "UV_FROZEN",
    "UV_WORKING_DIR",
    "UV_MANAGED_PYTHON",
    "UV_DEV",
    "UV_NO_DEV",
)


class Places(NamedTuple):
    # A step or the `files` setting may have brought another.
    uv: str = shutil.which("/usr/local/bin/uv") or "/usr/bin/uv"
    python: Path = Path("/usr/bin/python")
    # nix/image/default.nix writes it.
    record: Path = Path("/usr/share/rayflake/choices.json")
    wrapper: Path = Path("/usr/local/sbin/uv")


_IN_AN_IMAGE = Places()


def _python_for(line: Line, own: Path) -> Path | None:
    """None for an environment that is apart from the image's, and so is its owner's affair."""
    if "/" in (named := line.value("--python")):
        return own if Path(named).parent.resolve() == own.parent.resolve() else None
    if (Path(os.environ.get("UV_PROJECT_ENVIRONMENT", "/usr"), "pyvenv.cfg")).is_file() and not line.has("--isolated"):
        return None
    if not (active := os.environ.get("VIRTUAL_ENV")) or not (settings := Path(active, "pyvenv.cfg")).is_file():
        return own
    # Such as that of a job's `pip` or `uv` runtime_env, which adds to the image's packages.
    if "include-system-site-packages = true" in settings.read_text(errors="replace").lower():
        return Path(active, "bin/python")
    return None if line.has("--active") or not (line.uses_a_project or line.has("--isolated")) else own


def _holdings(places: Places, python: Path) -> Holdings:
    @cache
    def environment() -> Environment:
        # In a process of its own, so that it sees what the command will: a job may bring packages.
        listed = subprocess.run([python, "-c", _LIST_PACKAGES], input=b"", stdout=subprocess.PIPE, cwd="/")
        if listed.returncode:
            raise UserError(f"{python} could not list its packages.")
        found = reversed(json.loads(listed.stdout.splitlines()[-1]))
        return Environment({normalize_name(name): Installed(version, needs) for name, version, needs in found}, {})

    # A step runs before it is written.
    record = json.loads(places.record.read_bytes()) if places.record.exists() else {}
    choices = record.get("extras", ()), record.get("groups")
    return Holdings(
        record.get("project"), record.get("lock", ""), *choices, platform.python_version, places.uv, environment
    )


def _path_for(python: Path, wrapper: Path) -> str:
    """With that Python first, and with this wrapper for a `uv run` inside the command."""
    path = os.environ.get("PATH", os.defpath)
    for program in (python.with_name("python"), wrapper):
        if Path(shutil.which(program.name, path=path) or "/").parent.resolve() != program.parent.resolve():
            path = f"{program.parent}:{path}"
    return path


def _has_scratch_space() -> bool:
    try:
        # Python's last resort is the current folder, which uv's is not.
        return tempfile.gettempdir() == os.path.abspath(os.environ.get("TMPDIR") or "/tmp")  # noqa: PTH100
    except FileNotFoundError:
        return False


def _can_write_cache() -> bool:
    cache = Path(os.environ.get("UV_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.environ.get("HOME", "/"))
    nearest = next(each for each in (cache, *cache.absolute().parents) if os.access(each, os.F_OK))
    return os.access(nearest, os.W_OK | os.X_OK)


def _start(line: Line, command: list[str], python: Path, places: Places, *, downloads: bool) -> NoReturn:
    given = {**os.environ, "PATH": _path_for(python, places.wrapper)}
    given.pop("UV_WORKING_DIR", None)
    if downloads or line.env_files:
        # Ray then starts its workers with this line too, so that they have what the driver has.
        given["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "1"
    elif not _has_scratch_space():
        become(command[0], command, given)
    for_uv: dict[str, str | None] = dict.fromkeys(_ANSWERED_VARIABLES) | {"UV_PYTHON": str(python)}
    dropped = _ANSWERED | (frozenset() if downloads else _DOWNLOADS)
    # The project's settings say where a download comes from.
    if downloads and not shuts_out(places.uv, Path(line.value("--project")).resolve()):
        for_uv |= {"UV_NO_SYNC": "1", "UV_PROJECT_ENVIRONMENT": str(python.parent.parent)}
    else:
        for_uv |= {"UV_NO_SYNC": None, "UV_PROJECT": _NO_PROJECT}
        dropped |= {"--project"}
    if not (downloads and _can_write_cache()):
        for_uv["UV_NO_CACHE"] = "1"
    restored = {name: given.get(name) for name in for_uv}
    # uv puts the real one ahead of this wrapper on PATH, and before that the programs that it downloads.
    after = [restored, f"{places.wrapper.parent}:"] if downloads else [restored | {"PATH": given["PATH"]}, ""]
    variables = {name: value for name, value in (given | for_uv).items() if value is not None}
    options = [str(option) for option in line.options if option.name not in dropped]
    # Those who read this line take uv's options to end at `python`. Ray can't read one with `--`.
    words = ["uv", "run", *options, "python", "-IS", str(Path(__file__).with_name("last_step.py")), *command]
    become(places.uv, words, variables | {VARIABLE: json.dumps(after)})


def _run(arguments: list[str], places: Places) -> None:
    line = parse(arguments, os.environ)
    python = None if is_left_to_uv(line) else _python_for(line, places.python)
    if python is None or (line.action == "sync" and not places.record.exists()):
        folder = Path(line.value("--directory"), line.value("--project")).resolve()
        is_shut_out = line.action in ("pip", "venv") and not line.has("--no-config") and shuts_out(places.uv, folder)
        become(places.uv, ["uv", *arguments], {**os.environ, **({"UV_PROJECT": _NO_PROJECT} if is_shut_out else {})})
    try:
        os.chdir(line.value("--directory") or ".")
    except OSError as error:
        raise UserError(f"--directory {error.filename}: {error.strerror}.") from None
    script = os.fsdecode(sys.stdin.buffer.read()) if line.command[:1] == ("-",) else None
    verdict = judge(line, Path.cwd(), _holdings(places, python), script)
    if verdict.problem:
        raise UserError(verdict.problem)
    if line.action == "sync":
        print("rayflake: uv sync: the image is the project's environment, so nothing is installed.", file=sys.stderr)
        return
    if verdict.download:
        print(f"rayflake: uv run: {verdict.download}", file=sys.stderr, flush=True)
    command = command_of(line, python.parent) if script is None else ["python", "-c", script, *line.command[1:]]
    _start(line, command, python, places, downloads=bool(verdict.download))


def main(places: Places = _IN_AN_IMAGE) -> int:
    try:
        _run(sys.argv[1:], places)
    except UserError as error:
        print(f"rayflake: uv can't start this command: {error}", file=sys.stderr)
        return CANNOT_START
    return 0
