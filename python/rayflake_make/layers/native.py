"""A layer of conda packages."""

from pathlib import Path

from rayflake_core.trees import covered_by
from rayflake_make.bytecode import PYTHON, bytecode_of
from rayflake_make.conda.activation import activated_variables
from rayflake_make.conda.unpack import Conda, conda_entries
from rayflake_make.contents import Contents
from rayflake_make.recipe import Recipe, Supplies
from rayflake_make.spill import Spill
from rayflake_make.unused import unused_in_native


class NativeLayer(Recipe, frozen=True, kw_only=True):
    packages: tuple[Conda, ...]
    # Whether the image gets the variables that their scripts set.
    activates: bool = False
    # The release of Python whose library it holds.
    compiles: str | None = None

    @property
    def needs(self) -> list[str]:
        return [f"conda:{package.name}" for package in self.packages] + [PYTHON] * bool(self.compiles)

    def make(self, supplies: Supplies, out: Path) -> None:
        contents, spill = Contents(), Spill(supplies.scratch)
        for package, archive in zip(self.packages, supplies.paths(self.needs), strict=False):
            entries = conda_entries(package, archive, "/usr", spill, covered_by(unused_in_native(package.name)))
            contents.add({f"/usr/{name}": entry for name, entry in entries.items()}, f"conda:{package.name}")
        if release := self.compiles:
            library = f"/usr/lib/python{release}"
            contents.add(bytecode_of(contents.entries, library, supplies.path(PYTHON), release, spill), "rayflake")
        variables = activated_variables(contents.entries, supplies) if self.activates else {}
        contents.write(self, out, environment=variables)
