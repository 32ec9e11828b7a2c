"""A layer of wheels. Each is a frame of its own, so that a changed layer takes its other wheels from an earlier one."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from rayflake_core.audit.summary import Summary, joined, summarize
from rayflake_core.layers.layout import write_record
from rayflake_core.layers.tar import END_OF_TAR, Entry, folders_above, member_chunks, members_of
from rayflake_make.blob import Blob
from rayflake_make.bytecode import PYTHON
from rayflake_make.contents import Contents, write_documents
from rayflake_make.recipe import PYTHON_ROOT, Made, Recipe, Supplies
from rayflake_make.spill import Spill
from rayflake_make.wheel.declarations import declarations_in
from rayflake_make.wheel.install import Wheel, wheel_entries

_WORKBENCH = "rayflake_make/data/workbench.py"


class Frame(msgspec.Struct, frozen=True):
    """frames.json has one for each wheel that another layer may take, by the wheel's key."""

    start: int
    end: int
    paths: list[str]
    # Those that it lacks, since a later wheel has them too.
    lost: list[str]
    summary: Summary
    declared: dict[str, Any]


class _Row:
    """Wheels go in last first, so that each knows which of its files lose. podman refuses a path that comes twice."""

    def __init__(self, blob: Blob) -> None:
        self._blob, self._files, self._folders = blob, set[str](), set[str]()

    def lost_among(self, paths: list[str]) -> list[str]:
        blocked = tuple(f"{path}/" for path in folders_above(paths) & self._files)
        return [path for path in paths if path in self._files or path in self._folders or path.startswith(blocked)]

    def _make_room(self, paths: Iterable[str]) -> None:
        self._files.update(paths := list(paths))
        if new := folders_above(paths) - self._folders:
            members = members_of(dict.fromkeys(new, Entry()))
            self._blob.add(member_chunks(each for each in members if f"/{each[0].name}" in new))
            self._folders |= new

    def add(self, contents: Contents, declared: dict[str, Any]) -> Frame:
        lost = self.lost_among(paths := sorted(contents.entries))
        kept = {path: contents.entries[path] for path in set(paths).difference(lost)}
        self._make_room(kept)
        place = self._blob.add(member_chunks(each for each in members_of(kept) if each[1] is not None))
        return Frame(place.start, place.stop, paths, lost, summarize(contents.claims, set(lost)), declared)

    def copy(self, frame: Frame, blob: Path) -> Frame:
        self._make_room(set(frame.paths).difference(frame.lost))
        with blob.open("rb") as file:
            place = self._blob.copy(file, range(frame.start, frame.end))
        return msgspec.structs.replace(frame, start=place.start, end=place.stop)


class WheelLayer(Recipe, frozen=True, kw_only=True):
    # With its patch release, which bytecode depends on.
    python: str
    wheels: tuple[Wheel, ...]
    starts_workbench: bool = False

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys([PYTHON, *(need for wheel in self.wheels for need in wheel.needs)]))

    @property
    def data(self) -> list[str]:
        return super().data + [_WORKBENCH] * self.starts_workbench

    def _install(self, wheel: Wheel, contents: Contents, supplies: Supplies, spill: Spill) -> dict[str, Any]:
        entries = wheel_entries(wheel, self.python.rpartition(".")[0], supplies, spill)
        contents.add(entries, f"pypi:{wheel.name}")
        return declarations_in(entries)

    def _with_launcher(self, contents: Contents) -> Contents:
        launcher = {"/usr/bin/rayflake-workbench": Entry(PYTHON_ROOT / _WORKBENCH)}
        return contents.add(launcher if self.starts_workbench else {}, "rayflake")

    def _make_whole(self, supplies: Supplies, out: Path) -> None:
        supplies.paths(self.needs)
        contents, spill = Contents(), Spill(supplies.scratch)
        declared = {wheel.name: self._install(wheel, contents, supplies, spill) for wheel in self.wheels}
        self._with_launcher(contents).write(self, out, declared)
        write_documents(out, frames={})

    def _keys(self, version: str) -> dict[str, str]:
        """By name. A recipe doesn't say what a patch or a build gives, and a lone wheel has the layer's key."""
        return {
            wheel.name: hashlib.sha256(msgspec.json.encode([version, self.packing, self.python, wheel])).hexdigest()
            for wheel in self.wheels
            if wheel.sha256 and not wheel.patches and len(self.wheels) > 1
        }

    def make(self, supplies: Supplies, out: Path) -> None:
        if self.packing.lazy or self.packing.long_window:
            return self._make_whole(supplies, out)
        keys = self._keys(supplies.version)
        earlier = _earlier_frames(set(keys.values()), supplies.earlier)
        new = [wheel for wheel in self.wheels if keys.get(wheel.name) not in earlier]
        supplies.paths([need for wheel in new for need in wheel.needs] + [PYTHON] * bool(new))
        frames: dict[str, Frame] = {}
        with (out / "layer").open("wb") as file:
            row = _Row(blob := Blob(file, self.packing))
            summaries = [row.add(self._with_launcher(Contents()), {}).summary] if self.starts_workbench else []
            for wheel in reversed(self.wheels):
                frame, layer = earlier.get(keys.get(wheel.name, ""), (None, None))
                if frame and layer and frame.lost == row.lost_among(frame.paths):
                    frames[wheel.name] = row.copy(frame, layer.blob())
                    continue
                with Spill(supplies.scratch) as spill:
                    declared = self._install(wheel, contents := Contents(), supplies, spill)
                    frames[wheel.name] = row.add(contents, declared)
            blob.add([END_OF_TAR])
        write_record(self.name, out, self.packing.compression, blob.diff_id)
        return write_documents(
            out,
            summary=joined([frames[wheel.name].summary for wheel in self.wheels] + summaries),
            declared={wheel.name: frames[wheel.name].declared for wheel in self.wheels},
            frames={key: msgspec.structs.asdict(frames[name]) for name, key in keys.items()},
        )


def _earlier_frames(keys: set[str], layers: Iterable[Made]) -> dict[str, tuple[Frame, Made]]:
    """It looks no further once a single wheel is left, which is most often the one that is new."""
    found: dict[str, tuple[Frame, Made]] = {}
    for layer in layers if keys else ():
        listed = layer.document("frames.json")
        found |= {key: (Frame(**listed[key]), layer) for key in keys & listed.keys() - found.keys()}
        if len(keys) - len(found) <= 1 and found:
            break
    return found
