"""A step's layer. It records what the packages that the step installed say of themselves."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rayflake_core.layers.sources import content_of, target_of
from rayflake_core.layers.tar import Entry
from rayflake_make.archives import step_entries
from rayflake_make.contents import Contents, write_documents
from rayflake_make.recipe import Recipe, Supplies
from rayflake_make.spill import Spill
from rayflake_make.wheel.declarations import declarations_in

_METADATA = re.compile(r"(.*\.dist-info)/METADATA|(.*/(?:site|dist)-packages/[^/]*\.egg-info)(?:/PKG-INFO)?")


def declared_in(entries: Mapping[str, Entry]) -> dict[str, Any]:
    """By the path of each package's metadata, since a step may make several environments."""
    files = {path: each for path, each in entries.items() if each.source is not None and target_of(each.source) is None}
    declared = {}
    for found in filter(None, map(_METADATA.fullmatch, files)):
        folder = found[1] or found[2]
        record = content_of(files.get(f"{folder}/RECORD", Entry()).source or b"").decode("latin-1")
        jars = (posixpath.normpath(f"{folder}/../{jar}") for jar in re.findall(r"(?m)^(.*\.jar),", record))
        # Laid out as one installed wheel, with its Java archives.
        own = {"/usr/lib/python/site-packages/own.dist-info/METADATA": files[found[0]]}
        declared[folder] = declarations_in(own | {jar: files[jar] for jar in jars if jar in files})
    return declared


class StepLayer(Recipe, frozen=True, kw_only=True):
    step: str

    @property
    def needs(self) -> list[str]:
        return [f"step:{self.step}"]

    def make(self, supplies: Supplies, out: Path) -> None:
        (need,) = self.needs
        entries = step_entries(supplies.path(need), Spill(supplies.scratch))
        Contents().add(entries, need).write(self, out, declared_in(entries))
        # So that an edit can tell, with no summary, whether its files meet the step's.
        written = (path for path, each in entries.items() if each.source is not None and path.startswith("/workspace/"))
        write_documents(out, workspace=[path.removeprefix("/workspace/") for path in written])
