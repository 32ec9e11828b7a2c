"""Slurm's own programs. Nothing here needs an accounting database, or JSON that differs between releases."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from rayflake.jobs.job import Unreachable
from rayflake_core.errors import UserError

_ENDS = {
    *("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED"),
    *("BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"),
}
# These say which Slurm to ask.
_KEPT = ("SLURM_CONF", "SLURM_JWT", "SLURM_CLUSTERS")
_DROPPED = (
    # These would filter the queue, or make a job take after the allocation that this shell is in.
    *("SLURM_", "SQUEUE_", "SCANCEL_", "SRUN_", "CUDA_VISIBLE_DEVICES"),
    # These stand for flags that a job of rayflake's can't have.
    *("SBATCH_ARRAY_INX", "SBATCH_CLUSTERS", "SBATCH_ERROR", "SBATCH_EXPORT", "SBATCH_WAIT"),
)


class Queued(NamedTuple):
    """Slurm keeps one for some minutes after its job has ended."""

    id: str
    state: str
    # When Slurm expects to start it, or N/A.
    start: str
    reason: str

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDS


def environment() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if name.startswith(_KEPT) or not name.startswith(_DROPPED)}


def require_slurm() -> None:
    if not shutil.which("sbatch"):
        raise UserError("sbatch is not on PATH. Run this on a login node of the Slurm cluster.")


def slurm(program: str, *arguments: str | Path) -> str:
    require_slurm()
    done = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=environment())
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise (Unreachable if program == "squeue" else UserError)(f"{program} failed:\n{said}")
    return os.fsdecode(done.stdout)


def queue(name: str | None = None) -> dict[Path, Queued]:
    """The user's jobs, by their folder. Slurm gives an id again, but a folder is one job's for good."""
    options = "--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--sort=i", "--format=%i|%T|%S|%r|%Z"
    rows = (line.split("|", 4) for line in slurm("squeue", *options, *[f"--name={name}"] * bool(name)).splitlines())
    return {Path(row[4]): Queued(*row[:4]) for row in rows if len(row) == 5}
