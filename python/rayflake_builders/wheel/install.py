"""Installs one wheel into a folder as the image has it below /usr, for an environment that runs from the store."""

from pathlib import Path

from msgspec import Struct

from rayflake_make.recipe import Supplies
from rayflake_make.spill import Spill, write_tree
from rayflake_make.wheel.install import Wheel, wheel_entries


class Spec(Struct):
    wheel: Wheel
    release: str
    # By need.
    paths: dict[str, Path]


def build(spec: Spec, out: Path) -> None:
    supplies = Supplies(Path.cwd(), lambda needs: [spec.paths[each] for each in needs])
    entries = wheel_entries(spec.wheel, spec.release, supplies, Spill(Path.cwd()))
    write_tree({path.removeprefix("/usr/"): entry for path, entry in entries.items()}, out)
