"""Knowing a project's locks and settings again by their digest, so that a build need not plan them anew."""

import time
from typing import TYPE_CHECKING

import msgspec

from rayflake.documents import BadDocument, decode
from rayflake.files import write_atomically
from rayflake.image.state import key_of
from rayflake.image.versions import own_version
from rayflake.model.project import Project, state_folder
from rayflake.plan.outline import Outline
from rayflake.plan.witnesses import digest_of_files, files_for, further_witnesses, usual_witnesses

if TYPE_CHECKING:
    from rayflake.plan.planner import Planning

_FILE = "outline.json"
# A file's time may be this much behind the clock.
_TICK_NS = 20_000_000


class Known(msgspec.Struct, frozen=True):
    key: str
    # The files that the key doesn't cover, and their digest.
    further: tuple[str, ...]
    digest: str
    outline: Outline


class Recognition:
    def __init__(self, project: Project) -> None:
        self._project, self._begun = project, time.time_ns() - _TICK_NS
        self._usual = usual_witnesses(project)
        # What was read of them counts too, since they may have changed after that.
        read = [
            project.pyproject,
            project.settings.variant,
            project.workspace.uv_table,
            project.workspace.requires_python,
        ]
        self.key = key_of(own_version(), "outline", read, digest_of_files(project, self._usual))

    def in_document(self, content: bytes) -> Known | None:
        """None unless it is of the project as it is now."""
        try:
            known = decode(content, Known)
        except BadDocument:
            return None
        fits = known.key == self.key and known.digest == digest_of_files(self._project, known.further)
        return known if fits else None

    def in_project(self) -> Known | None:
        try:
            return self.in_document((self._project.state / _FILE).read_bytes())
        except OSError:
            return None

    def record(self, planning: "Planning", outline: Outline) -> Known | None:
        """None for a plan that must be made each time, or whose files may have changed while it was made."""
        project, places = self._project, planning.lock.places
        # Whether a step with the network is locked depends on its files, and on those of the steps before it.
        steps = project.settings.step
        has_moving_step = any(step.files and any(each.network for each in steps[at:]) for at, step in enumerate(steps))
        if places is None or has_moving_step or project.drafts:
            return None
        paths = [str(each.path) for each in outline.local] + list(planning.own_as_locked)
        further = further_witnesses(project, [*places, *(project.folder / path for path in paths)])
        known = Known(self.key, tuple(further), digest_of_files(project, further), outline)
        if any(file.stat().st_ctime_ns >= self._begun for file in files_for(project, self._usual + further).values()):
            return None
        write_atomically(state_folder(project) / _FILE, msgspec.json.encode(known))
        return known
