"""A layer with one of the parts that nix/pkgs compiles."""

from pathlib import Path

from rayflake_core.layers.sources import entries_in
from rayflake_make.contents import Contents
from rayflake_make.recipe import Recipe, Supplies


class EfaLayer(Recipe, frozen=True, kw_only=True):
    prefix: str

    @property
    def needs(self) -> list[str]:
        return [f"source:{self.name}"]

    def make(self, supplies: Supplies, out: Path) -> None:
        (need,) = self.needs
        Contents().add(entries_in(supplies.path(need), f"{self.prefix}/"), need).write(self, out)
