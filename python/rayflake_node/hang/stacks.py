"""A rank's stack: which thread's, and how to get it from a process that doesn't answer."""

import json
import shutil
import subprocess
from collections.abc import Sequence

from rayflake_node.hang.rank import Frame

Threads = Sequence[tuple[str, Sequence[Frame]]]


def training_stack(threads: Threads) -> tuple[Frame, ...]:
    """Empty for a worker of Ray's that only waits for its next task."""
    main = next((stack for name, stack in threads if name == "MainThread"), ())
    is_main_idle = bool(main) and main[-1].function == "main_loop"
    likely = [
        *(stack for name, stack in threads if name.startswith("TrainingThread")),
        *(stack for _, stack in threads if any("/torch/distributed/" in frame.file for frame in stack)),
        *([] if is_main_idle else [main]),
        # An actor with several threads runs its methods in the others.
        *(stack for _, stack in threads if any(frame.is_users for frame in stack)),
    ]
    return tuple(next(filter(None, likely), ()))


def spy_on(pid: int) -> Threads | str:
    """The threads, or why they can't be had. It doesn't pause the process."""
    if not shutil.which("py-spy"):
        return "the image has no py-spy, which comes with ray[default]"
    command = ["py-spy", "dump", "--json", "--nonblocking", "--full-filenames", f"--pid={pid}"]
    try:
        result = subprocess.run(command, capture_output=True, timeout=10)
    except subprocess.TimeoutExpired:
        return "py-spy gave no answer"
    if result.returncode:
        return "py-spy says: " + result.stderr.decode(errors="replace").strip().partition("\n")[0]
    return [
        (
            thread["thread_name"] or "",
            [Frame(each["filename"], each["line"], each["name"]) for each in thread["frames"][::-1]],
        )
        for thread in json.loads(result.stdout)
    ]
