"""Has a recipe's maker make its layer, from what Nix has built."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from rayflake_make.recipe import Supplies


class Spec(msgspec.Struct):
    # The module and the class, and the recipe as JSON.
    maker: str
    kind: str
    recipe: str
    # By need.
    paths: dict[str, Path]
    below: list[Path]
    shell: Path | None


@dataclass(frozen=True)
class _InStore:
    folder: Path

    @property
    def is_layer(self) -> bool:
        return self.blob().exists()

    def document(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())

    def blob(self) -> Path:
        return self.folder / "layer"


def build(spec: Spec, out: Path) -> None:
    recipe = msgspec.json.decode(spec.recipe, type=getattr(importlib.import_module(spec.maker), spec.kind))
    below = list(map(_InStore, spec.below))
    out.mkdir()
    recipe.make(Supplies(Path.cwd(), lambda needs: [spec.paths[each] for each in needs], below, shell=spec.shell), out)
