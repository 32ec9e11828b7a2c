"""Checks of the values that a user types for a job under Slurm."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from rayflake.deploy.secret_values import refuse_secrets_in
from rayflake.deploy.values import is_text, matching
from rayflake_core.errors import UserError

RUNTIMES = ("apptainer", "enroot")
_TIME = r"(?:([0-9]{1,4})-)?([0-9]{1,6}(?::[0-9]{1,2}){0,2})"
# rayflake finds a job by the first few, and starts one task on each node.
_OWN_FLAGS = (
    *("job-name", "chdir", "output", "error", "open-mode", "clusters", "array", "wrap", "wait", "test-only"),
    *("ntasks", "ntasks-per-node"),
)


class Mount(NamedTuple):
    source: str
    target: str
    is_read_only: bool = False

    def __str__(self) -> str:
        return f"{self.source}:{self.target}:{'ro' if self.is_read_only else 'rw'}"


def slurm_name(flag: str, text: str) -> str:
    return matching(flag, text, r"[\w.,+@-]+", "a name of letters, digits, dots, hyphens and underscores")


def time_limit(text: str) -> str:
    return matching("--time", text, _TIME, "Slurm's form: MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS, as in 4:00:00")


def seconds_in(limit: str) -> int:
    days, _, rest = limit.rpartition("-")
    parts = list(map(int, rest.split(":")))
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    return int(days or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))


def plain_path(flag: str, text: str) -> str:
    """Apptainer and enroot split a mount at these characters."""
    if not re.fullmatch(r"/[^\s:,\"\\]*", text) or not (is_text(text) and text.isprintable()):
        raise UserError(
            f"{flag} {text!r} can't be mounted. Use a full path with no space, colon, comma, quote or backslash."
        )
    return "/" + "/".join(PurePosixPath(text).parts[1:])


def mount(text: str) -> Mount:
    source, has_target, target = re.sub(r":r[ow]$", "", text).partition(":")
    source, target = plain_path("--mount", source), plain_path("--mount", target if has_target else source)
    if target in ("/", "/workspace", "/tmp", "/var/tmp") or ".." in target.split("/"):
        raise UserError(
            f"--mount {text!r} would hide the job's own {target}. Use another folder, as in {source}:/data."
        )
    return Mount(source, target, text.endswith(":ro"))


def sbatch_flag(text: str) -> str:
    refuse_secrets_in("--sbatch", text)
    if not re.fullmatch(r"--[a-z][a-z-]*(=.*)?", text) or not text.isprintable():
        raise UserError(f"--sbatch {text!r} is not valid. Use one long flag, such as --exclusive or --qos=high.")
    if (name := text[2:].partition("=")[0]) in _OWN_FLAGS:
        raise UserError(f"--sbatch {text!r}: a job of rayflake's can't have its own --{name}. Leave it out.")
    return text


def variable_name(text: str) -> str:
    # The text is left out of this message, because it may hold a secret.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise UserError("--pass-env is not valid. Use a variable's name alone, such as HF_TOKEN.")
    return text


def runtime(text: str) -> str:
    return matching("--runtime", text.lower(), "|".join(RUNTIMES), " or ".join(RUNTIMES))
