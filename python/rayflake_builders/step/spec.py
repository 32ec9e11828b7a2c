"""What a step is given."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from rayflake_make.environment import Environment


class StepRun(Struct, frozen=True):
    name: str
    run: str
    network: bool
    secrets: tuple[str, ...]
    has_files: bool
    # The image's user, as UID[:GID].
    ids: str
    environment: Environment
    # The layers that it runs on.
    below: tuple[str, ...]
    # Those of `ignore-findings` that may name a file of its own. No other makes a step run again.
    ignored: tuple[str, ...]
    # As rayflake.lock has them, for one with the network: the hash of its tar, and a short one of each path in that.
    sha256: str | None
    listing: Mapping[str, str]


class Spec(Struct):
    # A StepRun, as JSON.
    step: str
    layers: list[Path]
    files: Path | None
    # The rule set for secrets needs it, and the seed has none.
    libstdcxx: str | None = None
