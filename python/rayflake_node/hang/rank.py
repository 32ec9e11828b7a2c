"""What is known of one rank at one moment."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple


class Frame(NamedTuple):
    file: str
    line: int
    function: str

    @property
    def is_users(self) -> bool:
        # A frame of Ray's compiled part is named from its source tree.
        return not self.file.startswith(("/usr/lib/", "<frozen", "python/ray/"))

    @property
    def is_saving(self) -> bool:
        """By its name. Ray's barrier and torch's recomputing of activations say "checkpoint" too, and save nothing."""
        if "/torch/utils/checkpoint" in self.file:
            return False
        words = "upload|persist" if "/ray/train/" in self.file else "upload|save|checkpoint|ckpt"
        return bool(re.search(words, self.function, re.IGNORECASE))


class Group(NamedTuple):
    backend: str
    name: str
    ranks: tuple[int, ...]


@dataclass(frozen=True)
class Call:
    """A collective. On a GPU the call only queues it, so a rank may have made many that have not finished."""

    group: Group
    # Its place among the group's. Each rank must make the same call there.
    number: int
    operation: str
    shapes: str
    # Since it was called, or since the backend last finished any.
    seconds: float
    called_at: float = 0
    # Only the older NCCL backend knows, and only with TORCH_NCCL_ENABLE_TIMING.
    has_begun: bool = False


@dataclass(frozen=True)
class Rank:
    number: int
    world_size: int
    # Where its process group meets. With the job, it tells one run's ranks from another's.
    meeting: str
    job: str | None
    node: str
    pid: int
    # When it called init_process_group.
    since: float
    is_alive: bool = True
    # It doesn't while it is stopped, or while compiled code holds the GIL.
    answers: bool = False
    # Of the thread that trains, outermost first. Empty for a worker of Ray's that runs nothing.
    stack: tuple[Frame, ...] = ()
    # Why there is no stack of a rank that doesn't answer.
    no_stack: str | None = None
    has_group: bool = False
    # The oldest unfinished one of each group.
    calls: tuple[Call, ...] = ()
    # The newest finished one of each group.
    finished: tuple[Call, ...] = ()
    last_numbers: dict[Group, int] = field(default_factory=dict)
    has_open_transfer: bool = False
    # What its records don't show, as the end of a sentence about ranks.
    unseen: tuple[str, ...] = ()
    # Since it last called or finished a collective, or else since init_process_group.
    quiet_seconds: float = 0
    longest_pause: float = 0
    # The interface and address that it chose, while it forms a group.
    network: str = ""
    # What it has read and written so far.
    io_bytes: int = 0
    # Whether its run may have ranks on machines that were not asked.
    has_unasked_peers: bool = False

    def _is_in(self, file: str, *functions: str) -> bool:
        return any(file in frame.file and frame.function in functions for frame in self.stack)

    @property
    def forming(self) -> str | None:
        """The function of torch's that it is in."""
        names = ("init_process_group", "new_group", "split_group")
        return next((name for name in names if self._is_in("/distributed_c10d.py", name)), None)

    @property
    def is_reporting(self) -> bool:
        """`ray.train.report` is a barrier too, of which torch knows nothing. The upload comes after that."""
        uploads = any(frame.is_saving and "/ray/train/" in frame.file for frame in self.stack)
        return self._is_in("/ray/train/", "report") and not uploads

    @property
    def awaits_a_peer(self) -> bool:
        return self.has_open_transfer or self._is_in("/distributed_c10d.py", "send", "recv")

    @property
    def is_idle(self) -> bool:
        return self.answers and not self.stack
