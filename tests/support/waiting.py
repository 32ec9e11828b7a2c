"""Waiting for something that another process will do."""

import time


def wait_for(what, condition, timeout=300, pause=1):
    """Return the first true result of `condition`. The timeout only ends a hang, so it suits a very busy machine."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
    return result
