"""Running programs from tests, with their output in the failure."""

import shlex
import subprocess


def run(*command, check=True, timeout=900, **options):
    command = [str(part) for part in command]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=timeout, **options)
    if check and result.returncode:
        output = f"{result.stdout[-4000:]}\n{result.stderr[-6000:]}"
        raise AssertionError(f"{shlex.join(command)[:500]} exited with {result.returncode}:\n{output}")
    return result
