"""How a job is doing, for people and as JSON."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

State = Literal["waiting", "running", "succeeded", "failed", "stopped"]


class Reason(msgspec.Struct, frozen=True):
    """Why a job waits, or why it ended."""

    # Part of the JSON, so a kind keeps its name.
    kind: str
    text: str
    advice: str = ""
    # It has lasted, and Kubernetes tries again with no hope. So a job that has not started is ended.
    fatal: bool = False

    def __str__(self) -> str:
        return f"{self.text.rstrip('.')}. {self.advice}".strip()


class Report(msgspec.Struct, frozen=True, rename="camel"):
    name: str
    state: State
    image: str | None = None
    commit: str | None = None
    exit_code: int | None = None
    reasons: tuple[Reason, ...] = ()
    # Whose the last lines are: a worker's, where the log names the one that failed.
    last_lines_of: str | None = None
    last_lines: tuple[str, ...] = ()
    # What `rayflake doctor --hang --json` says, where it was asked.
    hang: dict[str, Any] | None = None

    @property
    def has_ended(self) -> bool:
        return self.state not in ("waiting", "running")

    @property
    def exit_status(self) -> int:
        """The job's own, as a shell would give it."""
        if self.state == "succeeded":
            return 0
        code = self.exit_code or 1
        return (128 - code if code < 0 else code) % 256 or 1

    def lines(self) -> Iterator[str]:
        verb = {"waiting": "is waiting", "running": "is running", "stopped": "was stopped"}.get(self.state, self.state)
        yield f"The job {self.name} {verb}" + (f" with exit status {self.exit_status}." if self.exit_code else ".")
        yield from map(str, self.reasons)
        if self.hang:
            yield from self.hang["lines"]
        if self.last_lines:
            yield f"The last lines of {self.last_lines_of}:"
            yield from (f"  {line}" for line in self.last_lines)
        if self.image:
            yield f"Image: {self.image}"
        if self.commit:
            yield f"Commit: {self.commit}"

    def as_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode({"version": 1, **msgspec.to_builtins(self)})).decode()
