"""The upgraded locks of a project, as a draft."""

from dataclasses import dataclass, field
from pathlib import Path

from rayflake.locks.names import POETRY
from rayflake.locks.record import FILE_NAME
from rayflake.model.package import by_name
from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.model.target import Target
from rayflake.template import is_made_from
from rayflake.upgrade.draft import Draft
from rayflake.upgrade.native_pins import NativePinning
from rayflake.upgrade.pins import Pinning


@dataclass
class Proposal:
    draft: Draft
    from_template: bool
    moves_something: bool = False
    # Lines for people.
    not_taken: list[str] = field(default_factory=list)
    moved_back: list[str] = field(default_factory=list)

    def take(self, pinning: Pinning, file: str) -> None:
        best = pinning.best()
        self.draft.write(file, best.lock)
        self.not_taken += pinning.not_taken(best.pins)
        self.moved_back += pinning.moved_back(best.pins)
        self.moves_something |= any(
            pinning.version_in(best.pins, name) != pinning.version_in(pinning.old, name)
            for name in best.pins | pinning.old
        )


def propose(project: Project, plan: Plan, template: Path, scratch: Path) -> Proposal:
    """`plan` is that of the project as it is."""
    target = Target(by_name(plan.native)["python"].version, plan.target.glibc)
    is_poetrys = plan.lock == POETRY
    draft = Draft(project, [FILE_NAME, POETRY] if is_poetrys else [FILE_NAME], scratch)
    proposal = Proposal(draft, from_template=is_poetrys and is_made_from(template, project))
    if proposal.from_template:
        # Imported late: Poetry is slow to load, and other projects don't need it.
        from rayflake.upgrade.python_pins import PythonPinning

        proposal.take(PythonPinning(draft.project, target, (template / POETRY).read_bytes()), POETRY)
    native = NativePinning(draft, target)
    # A moved Python pin needs this step too: it records what builds a source package.
    if proposal.moves_something or not native.is_done():
        proposal.take(native, FILE_NAME)
    return proposal
