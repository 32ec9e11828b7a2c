"""Asking the project's own tool whether its lock still holds, where a package's code computes its dependencies.

That runs the code, and may need the index, so a plan never does it.
"""

from rayflake.locks.names import RECORD
from rayflake.locks.pip.lock import RequirementsLock
from rayflake.locks.pip.resolve import RequirementsResolver
from rayflake.locks.poetry.lock import PoetryLock, parse
from rayflake.locks.selection import RUN_LOCK, Lock
from rayflake.locks.uv.lock import UvLock, would_change
from rayflake.model.package import by_name
from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.model.reading import only
from rayflake.model.target import Target
from rayflake_core.errors import UserError


def _poetrys_would_change(project: Project, lock: PoetryLock) -> bool:
    from rayflake.locks.poetry.folders import states_its_needs
    from rayflake.locks.poetry.tool import renewed

    if all(map(states_its_needs, lock.places[1:])):
        return False
    before, after = (
        [only(each, "name", "version", "groups", "markers") for each in parse(text.decode(), lock.path)["package"]]
        for text in (lock.path.read_bytes(), renewed(project, ()))
    )
    return before != after


def _would_change(project: Project, lock: Lock, plan: Plan) -> bool:
    if isinstance(lock, UvLock):
        return not lock.is_surely_current and would_change(project, lock)
    if isinstance(lock, PoetryLock):
        return _poetrys_would_change(project, lock)
    assert isinstance(lock, RequirementsLock)
    target = Target(by_name(plan.native)["python"].version, plan.target.glibc)
    resolved = RequirementsResolver(project, lock, (), plan.target.glibc).packages_for(target)
    return {(each.name, each.version) for each in resolved} != {(each.name, each.version) for each in lock.packages}


def recheck(project: Project, lock: Lock, plan: Plan) -> None:
    computing = {*(plan.needs.extras if plan.needs else ()), *(lock.computing() if isinstance(lock, UvLock) else ())}
    if not computing:
        return
    names, path = (
        ", ".join(sorted(computing)),
        project.path(RECORD) if isinstance(lock, RequirementsLock) else lock.path,
    )
    try:
        is_stale = _would_change(project, lock, plan)
    except UserError as error:
        raise UserError(f"cannot tell whether {path.name} has what {names} needs now.\n{error}") from None
    if is_stale:
        raise UserError(f"{path} is stale: the dependencies of {names} have changed. {RUN_LOCK}")
