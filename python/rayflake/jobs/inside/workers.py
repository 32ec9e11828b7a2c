"""Which worker `--worker` means."""

from collections.abc import Sequence

from rayflake_core.errors import UserError


def worker_meant(given: str, names: Sequence[str]) -> int:
    for number, name in enumerate(names):
        if given in (name, str(number)):
            return number
    listed = "".join(f"\n  {number}  {name}" for number, name in enumerate(names))
    raise UserError(f"the cluster has no worker {given!r}. " + (f"These run:{listed}" if names else "None is running."))
