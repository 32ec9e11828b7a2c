"""A recipe: a frozen value that says all that one layer follows from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

# The folder that holds rayflake's packages.
PYTHON_ROOT = Path(__file__).parents[1]
START_PROFILE = "rayflake_make/data/start-profile.json"


class Made(Protocol):
    """A finished layer. A step that wrote nothing has its documents, and no blob."""

    @property
    def is_layer(self) -> bool: ...

    def document(self, name: str) -> Any: ...

    def blob(self) -> Path: ...


@dataclass(frozen=True)
class Supplies:
    """What the CLI or Nix gives a maker."""

    scratch: Path
    # The file or folder for each of some of a recipe's `needs`. It may download them.
    paths: Callable[[Sequence[str]], list[Path]]
    # Those that the recipe names.
    below: Sequence[Made] = ()
    # Layers of the same name from other recipes, the cheapest to read first, and the version of the maker.
    earlier: Iterable[Made] = ()
    version: str = ""
    # Only in the sandbox: a prefix with bash and its usual programs.
    shell: Path | None = None

    def path(self, need: str) -> Path:
        return self.paths([need])[0]


class NeedsSandbox(Exception):
    """Its text names the code that must run for this layer."""


class Packing(Struct, frozen=True):
    compression: Literal["zstd", "gzip"] = "zstd"
    lazy: bool = False
    long_window: bool = False


class Recipe(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Nix sorts the keys of a table, so no maker may count on their order."""

    name: str
    packing: Packing
    # The layers that it reads, bottom first.
    below: tuple[str, ...] = ()

    @property
    def needs(self) -> list[str]:
        """Each is KIND:NAME. rayflake/image/needs.py and nix/image/layers.nix know the kinds."""
        return []

    @property
    def data(self) -> list[str]:
        """The files and folders of rayflake's own that the maker reads, from PYTHON_ROOT."""
        return [START_PROFILE] * self.packing.lazy

    def make(self, supplies: Supplies, out: Path) -> None:
        """Fills `out` with the blob `layer` and its documents."""
        raise NotImplementedError
