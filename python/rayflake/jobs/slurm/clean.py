"""Freeing the bases that no job needs."""

import shutil
from contextlib import suppress
from pathlib import Path

from rayflake.jobs.manifests.choices import slurm_folder_of
from rayflake.jobs.records import kept_records
from rayflake.jobs.slurm.commands import queue
from rayflake.jobs.slurm.folders import SharedFolder, users_folder
from rayflake.model.project import load_project
from rayflake_core.errors import UserError


def slurm_folders(project: Path) -> list[Path]:
    """Those that this user's jobs have used, or that the project names. Only a login node can tell what is needed."""
    if not shutil.which("squeue"):
        return []
    folders = {Path(record.place.slurm) for record in kept_records() if record.place.slurm} | {users_folder(None)}
    # A fault in the settings is no reason to keep the disk full.
    with suppress(UserError):
        folders.add(users_folder(slurm_folder_of(load_project(project))))
    return sorted(folder for folder in folders if SharedFolder(folder).bases.is_dir())


def free_bases(folder: Path, *, dry_run: bool) -> tuple[int, int]:
    """Returns the bytes that are freed, and those of the bases that a queued or running job needs.

    A job's code stays as long as its folder does, since nothing could make it again.
    """
    shared = SharedFolder(folder)
    with shared.held(alone=True):
        jobs, rows = shared.jobs(), queue()
        needed = {job.image().base for job in jobs if job.path in rows and not rows[job.path].has_ended}
        needed |= {piece for job in jobs for piece in job.image().code}
        # A writer that was killed leaves the last kind.
        bases = [file for name in ("base-*.sif", "base-*.sqsh", ".*.partial") for file in shared.bases.glob(name)]
        unneeded = [file for file in (*bases, *shared.code.iterdir()) if file.name not in needed]
        freed, left = (sum(file.stat().st_size for file in each) for each in (unneeded, set(bases) - set(unneeded)))
        for file in () if dry_run else unneeded:
            file.unlink()
    return freed, left
