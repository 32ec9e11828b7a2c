"""The batch script: this job's settings, and then on_node/job.sh."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from rayflake.deploy.slurm_values import Mount, seconds_in
from rayflake.deploy.values import mebibytes
from rayflake.jobs.manifests.choices import Choices
from rayflake.jobs.slurm.folders import SharedFolder, StagedImage

ON_NODE = Path(__file__).parent / "on_node"
_CPUS_PER_GPU = 4
_LONGEST_WARNING_S = 120


def warning_seconds(choices: Choices) -> int:
    """How long before its time limit a job is told."""
    limit = seconds_in(choices.get("time")) if choices.get("time") else None
    return min(_LONGEST_WARNING_S, max(limit, 60) // 4) if limit else _LONGEST_WARNING_S


def _directive(flag: str) -> str:
    """sbatch reads these lines much as a shell does, but knows no variables."""
    name, _, value = flag.partition("=")
    if not re.fullmatch(r"[\w@%+=:,./-]*", value):
        flag = name + '="' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"#SBATCH {flag}"


def flags_of(choices: Choices, name: str, folder: Path) -> Iterator[str]:
    gpus = choices.get("gpus", 0)
    yield from (f"--{key}={value}" for key in ("partition", "account", "time") if (value := choices.get(key)))
    yield f"--nodes={choices.get('nodes', 1)}"
    yield f"--cpus-per-task={choices.get('cpus', _CPUS_PER_GPU * max(gpus, 1))}"
    yield from [f"--gres=gpu:{gpus}"] * bool(gpus)
    if memory := choices.get("memory"):
        yield f"--mem={mebibytes(memory)}M"
    yield from ("--requeue", f"--signal=B:USR1@{warning_seconds(choices)}")
    # Of two flags the later wins.
    yield from choices.get("sbatch", ())
    yield from (f"--job-name={name}", "--ntasks-per-node=1", f"--chdir={folder}", "--output=log", "--open-mode=append")


def home_of(image: StagedImage) -> str:
    return image.variables["HOME"]


def script_of(
    name: str, command: str, choices: Choices, image: StagedImage, shared: SharedFolder, mounts: Sequence[Mount]
) -> str:
    job = shared.job(name).path
    texts = {
        "command": command,
        "retries": choices.get("retries", 0),
        "runtime": image.runtime,
        "base": shared.bases / image.base,
        "code": shared.code,
        "job": job,
        "home": home_of(image),
    }
    return "\n".join(
        [
            "#!/bin/bash",
            f"# Written by rayflake, for the image {image.reference}",
            *map(_directive, flags_of(choices, name, job)),
            "",
            *(f"{key}={shlex.quote(str(value))}" for key, value in texts.items()),
            f"passed=({shlex.join(choices.get('pass-env', ()))})",
            "mounts=(",
            *(f"  {shlex.quote(str(mount))}" for mount in mounts),
            ")",
            (ON_NODE / "job.sh").read_text().partition("\n")[2],
        ]
    )
