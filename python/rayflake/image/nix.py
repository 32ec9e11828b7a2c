"""Calling Nix, with its errors and progress in our own words."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rayflake.flake import FLAKE
from rayflake_core.errors import UserError

_DERIVATION = re.compile(r"/\S+/[0-9a-z]{32}-(\S+)\.drv")
_LOG_LINES = 120


@cache
def bootstrap() -> bool:
    """Installs Nix and the seed if they are missing, and takes over the settings that this Nix lacks. False if not."""
    command = ["sh", str(FLAKE / "bootstrap"), "sh", "-c", 'printf %s "${NIX_CONFIG:-}"']
    variables = {"RAYFLAKE_PYTHON": sys.executable, "RAYFLAKE_MUST_ASK": "1"}
    result = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE)
    if not result.returncode:
        os.environ["NIX_CONFIG"] = result.stdout.decode()
    return not result.returncode


def _lines_of(nix: "subprocess.Popen[str]") -> Any:
    """Nix's messages. One that it waits is shown at once: that may take as long as another build."""
    assert nix.stderr
    for line in nix.stderr:
        if line.startswith("waiting for") and "lock" in line:
            print(f"Another Nix command is at work: {line.strip()}", file=sys.stderr)
        else:
            yield line


def _run(*command: str | Path) -> tuple[str, str]:
    """Returns the output and the messages."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True, errors="replace") as nix:
            messages = "".join(_lines_of(nix))
        if nix.returncode:
            refusals = re.findall(r"error: rayflake: (.*)", messages)
            raise UserError(refusals[-1] if refusals else f"{command[0]} failed:\n{messages.strip()[-2000:]}")
        output.seek(0)
        return output.read(), messages


def evaluate(attribute: str, request: dict[str, Any]) -> Any:
    """An attribute of nix/for-cli.nix."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(request, file, default=str)
        file.flush()
        options = ["--eval", "--json", "--strict", "--read-write-mode", "--attr", attribute]
        return json.loads(
            _run("nix-instantiate", FLAKE / "nix/for-cli.nix", "--argstr", "request", file.name, *options)[0]
        )


def unbuilt(derivations: Sequence[str]) -> list[str]:
    """What must be built for them. That leaves out the inputs of whatever a binary cache has."""
    _, report = _run("nix-store", "--realise", "--dry-run", *derivations)
    return [line.strip() for line in report.splitlines() if _DERIVATION.fullmatch(line.strip())]


def inputs_of(derivations: Sequence[str]) -> list[str]:
    """All that went into them, as far as the store has it."""
    return _run("nix-store", "--query", "--requisites", "--include-outputs", *derivations)[0].split()


def add_fixed(file: Path) -> str:
    return _run("nix-store", "--add-fixed", "sha256", file)[0].strip()


def variables_of(derivations: Sequence[str]) -> list[dict[str, str]]:
    shown = json.loads(_run("nix", "--extra-experimental-features", "nix-command", "show-derivation", *derivations)[0])
    # Nix 2.33 moved them under a key.
    return [derivation["env"] for derivation in shown.get("derivations", shown).values()]


def keep(paths: Sequence[str], link: Path) -> None:
    """Keeps store paths from garbage collection for as long as `link` exists."""
    _run("nix-store", "--realise", *paths, "--indirect", "--add-root", link)


def realise(derivations: Sequence[str], steps: int, link: Path) -> None:
    """Builds derivations and keeps them by `link`, with a line for each of the steps."""
    command = ["nix-store", "--realise", *derivations, "--indirect", "--add-root", str(link), "--no-build-output"]
    started, messages = 0, []
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as nix:
        for line in _lines_of(nix):
            step = _DERIVATION.search(line)
            if step and line.startswith("building "):
                started += 1
                print(f"[{started}/{steps}] {step[1]}", file=sys.stderr)
            elif not _DERIVATION.fullmatch(line.strip()):
                messages.append(line)
    if nix.returncode:
        raise UserError(_failure("".join(messages)))


def _failure(messages: str) -> str:
    # Nix goes on to name each step that needed the one that failed.
    errors = re.split(r"^error:\s", messages, flags=re.MULTILINE)
    first = (errors[1] if len(errors) > 1 else errors[0]).strip()
    failed = re.match(rf"(?:builder for|Cannot build) '({_DERIVATION.pattern})'", first)
    # Nix quotes a few lines of the log, and a daemon lets only a trusted user ask for more.
    log = _log_of(failed[1]) if failed else ""
    quoted = re.compile(r"\n *[Ll]ast [0-9]+ log lines:((?:\n *>.*)*)")
    log = log or re.sub(r"\n *> ?", "\n", "".join(quoted.findall(first)))
    return quoted.sub("", first) + "".join(f"\n  > {line}" for line in log.strip().splitlines()[-_LOG_LINES:])


def _log_of(derivation: str) -> str:
    """Empty where Nix keeps no logs."""
    log = subprocess.run(["nix-store", "--read-log", derivation], capture_output=True).stdout.decode(errors="replace")
    # Without colours, and with only the last state of a progress bar.
    lines = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", log).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).strip()
