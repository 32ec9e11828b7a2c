"""Choosing the Python and the glibc for which a project's packages have wheels."""

import sys
from collections.abc import Callable
from dataclasses import replace

from rayflake.locks.selection import NoUsableFileError, Selection, SettingError
from rayflake.locks.stock import stock_native
from rayflake.model.package import FromGit, Package, by_name
from rayflake.model.target import GLIBCS, PythonRange, Target
from rayflake_core.errors import UserError

Select = Callable[[Target], Selection]


def likely_target(python: str, glibc: str, allowed: PythonRange) -> Target:
    """Before the native packages are solved."""
    stock = stock_native(python, glibc)["python"].version
    return Target(stock if allowed.allows(stock) else allowed.patches_of(python)[-1], glibc)


def _archives(packages: tuple[Package, ...]) -> set[str]:
    """The source packages for which another target may have a wheel."""
    return {each.name for each in packages if each.is_source and each.file and not isinstance(each.origin, FromGit)}


def choose_python(candidates: list[Target], select: Select, *, keep_first: bool) -> str:
    """The first candidate for which no package is compiled that has a wheel for another, or else the fewest."""
    selections: dict[str, tuple[Package, ...]] = {}
    errors = []
    for target in candidates:
        try:
            selections[target.python] = packages = select(target).packages
        except SettingError:
            raise
        except UserError as error:
            errors.append(error)
            continue
        if (keep_first and not errors) or not _archives(packages):
            break
    if not selections:
        raise errors[0]
    with_wheels = {each.name for packages in selections.values() for each in packages if not each.is_source}
    compiled = {python: sorted(_archives(packages) & with_wheels) for python, packages in selections.items()}
    chosen, preferred = min(compiled, key=lambda python: len(compiled[python])), candidates[0].python
    if chosen != preferred:
        reason = (
            f"{', '.join(compiled[preferred])} would be compiled" if preferred in compiled else "it cannot be locked"
        )
        print(f"Choosing Python {chosen}: for {preferred}, {reason}.", file=sys.stderr)
    return chosen


def needs_newest_glibc(select: Select, target: Target) -> str | None:
    """The name of a package that has a wheel only for the newest glibc."""
    newest = by_name(select(replace(target, glibc=GLIBCS[-1])).packages)
    try:
        sources = sorted(_archives(select(target).packages))
    except NoUsableFileError as lacking:
        return lacking.name
    return next((name for name in sources if not newest[name].is_source), None)
