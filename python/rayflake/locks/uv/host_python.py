"""A Python of the project's version on this machine, which uv needs to lock and to read a source package's metadata."""

import os
import sys
from pathlib import Path

from rayflake.locks.uv.tool import run_uv
from rayflake.model.project import Project
from rayflake_core.errors import UserError, redact


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    from rayflake_builders.conda.channel import channel_url

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel_url()], [f"python {spec}"], virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


def python_for(project: Project, versions: list[str]) -> Path:
    """`versions` are the allowed patch releases of one Python. uv's own downloads need GitHub, which may be shut."""
    limits = f">={versions[0]},<={versions[-1]}"
    found = run_uv(project, "python", "find", "--system", "--no-project", f"cpython{limits}")
    if found.returncode == 0:
        return Path(found.stdout.strip())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rayflake")
    prefix = cache / f"python-{versions[0]}-{versions[-1]}"
    finished = prefix / ".finished"
    if not finished.exists():
        # Imported late: it is slow to load, and no plan needs it.
        import asyncio

        print(f"Getting a Python for uv from conda-forge, into {prefix}", file=sys.stderr)
        try:
            asyncio.run(_install(limits, prefix))
        except Exception as error:  # rattler's exceptions share no base class
            raise UserError(
                f"uv needs Python {limits} to lock, and conda-forge gave none: {redact(str(error))}\n"
                "Install one with `uv python install`, or set CONDA_CHANNEL_ALIAS to your conda mirror."
            ) from None
        finished.touch()
    return prefix / "bin/python3"
