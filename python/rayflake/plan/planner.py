"""The one planner. It downloads nothing, writes nothing, and runs none of the project's code."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from msgspec import structs

from rayflake.locks.build_tools import BuildTools
from rayflake.locks.choose import choose_lock, open_lock, pythons_for
from rayflake.locks.local_paths import require_path
from rayflake.locks.pythons import choose_glibc
from rayflake.locks.record import FILE_NAME, record_of
from rayflake.locks.selection import RUN_LOCK, Lock, NoUsableFileError, Selection
from rayflake.locks.stock import stock_native, stock_tools
from rayflake.locks.workbench import held_versions, is_current
from rayflake.model.package import NativePackage, Package, by_name
from rayflake.model.plan import ImageUser, Plan, PlannedNative, PlannedPackage, Platform
from rayflake.model.project import Project
from rayflake.model.reading import digest_of
from rayflake.model.target import GLIBC_PACKAGE, GLIBCS, Target, release_of
from rayflake.plan.builds import planned, planned_own
from rayflake.plan.built_against import BuiltAgainst
from rayflake.plan.computed_needs import computed_needs
from rayflake.plan.cuda_compiler import LAYER, compiler_for
from rayflake.plan.layers import WORKBENCH, in_order, native_layer, wheel_layer
from rayflake.plan.problems import (
    extensions_without_kernels,
    native_change,
    unknown_names,
    unlocked_rust,
    unlocked_steps,
    unrecorded,
)
from rayflake.plan.steps import planned_steps
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


@dataclass(frozen=True)
class Planning:
    """A plan as far as it can be made. It can be built only if there are no problems."""

    plan: Plan
    lock: Lock
    problems: tuple[str, ...]
    # Those that `rayflake lock` mends by running a step.
    unlocked_steps: tuple[str, ...]
    own_as_locked: tuple[str, ...]

    def checked(self, *, but_for_steps: bool = False) -> Plan:
        if problems := self.problems or (() if but_for_steps else self.unlocked_steps):
            raise UserError("\n".join(problems))
        return self.plan


def _cuda_of(packages: Iterable[Package]) -> str | None:
    runtimes = (package for package in packages if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?", package.name))
    return next((release_of(str(package.version)) for package in runtimes), None)


class _Planner:
    def __init__(self, project: Project) -> None:
        self.project, self.record = project, record_of(project)
        self.lock = open_lock(project, choose_lock(project, self.record), self.record)
        self.own_as_locked: tuple[str, ...] = ()
        self.problems = [self.lock.stale] if self.lock.stale else []

    def _native_for(self, python: str, glibc: str) -> dict[str, NativePackage]:
        if change := native_change(self.project, self.record, python, glibc):
            self.problems.append(change)
            return stock_native(python, glibc)
        native, allowed = by_name(self.record.packages) or stock_native(python, glibc), self.lock.pythons
        if not allowed.allows(version := native["python"].version):
            self.problems.append(
                f"{allowed.file}: the project is for Python {allowed.text}, and the image has {version}. "
                "Run `rayflake lock`, which looks for a release that fits."
            )
        return native

    def _select(self, target: Target) -> tuple[Selection, Target]:
        project, lock = self.project, self.lock
        try:
            return lock.select(target), target
        except NoUsableFileError as lacking:
            newest = replace(target, glibc=GLIBCS[-1])
            # Raises the error of a package that no glibc helps.
            selection = lock.select(newest)
            fix = (
                f"Change `glibc` in {project.file}." if project.settings.glibc else "Run `rayflake lock` to choose it."
            )
            self.problems.append(f"{lock.path}: the wheel of {lacking.name} needs glibc {newest.glibc}. {fix}")
            return selection, newest

    def _workbench(self, selection: Selection, target: Target) -> list[Package]:
        """Those of its packages that the project lacks."""
        recorded, held = self.record.workbench, held_versions(self.record.packages, selection, target)
        if recorded and is_current(recorded, held, target):
            return [package for package in recorded.packages if package.name not in held]
        self.problems.append(
            f"{self.project.path(FILE_NAME)} is stale or missing: `workbench` is new, or a package that it shares with "
            f"the project has moved. {RUN_LOCK}"
        )
        return []

    def plan(self) -> Plan:
        project, record, settings = self.project, self.record, self.project.settings
        python, glibc = (
            pythons_for(project, self.lock, record)[0],
            choose_glibc(project, record.release_of(GLIBC_PACKAGE)),
        )
        native = self._native_for(python, glibc)
        selection, target = self._select(Target(native["python"].version, glibc))
        self.own_as_locked = tuple(own.locked_path for own in selection.own)
        for package in (each for each in selection.packages if each.path):
            require_path(project, package)
        selection = selection.with_each(partial(record.with_hash, project))
        builds = BuildTools(project, self.lock.name, selection, target, record.backends, record.rust)
        self.problems += unrecorded(builds)
        locked, base = by_name(selection.packages), stock_native(python, glibc)
        against = BuiltAgainst(settings, native, base)

        def in_layer(package: Package, layer: str | None = None) -> PlannedPackage:
            built = planned(package, builds, against)
            return structs.replace(built, layer=layer or wheel_layer(built))

        compiler = compiler_for(project, _cuda_of(selection.packages), locked, native)
        installed_native = tuple(
            PlannedNative(
                **structs.asdict(package),
                layer=LAYER if name in compiler.added else native_layer(package, is_base=name in base),
            )
            for name, package in sorted((native | compiler.gcc | compiler.added).items())
            # A Python package that the lock holds too comes from the lock alone.
            if name in base or normalize_name(name) not in locked or "python" not in package.depends
        )
        packages, stock = tuple(map(in_layer, selection.packages)), stock_tools(target, locked)
        workbench = self._workbench(selection, target) if settings.workbench else []
        tools = (
            *map(in_layer, stock.values()),
            *(in_layer(each, WORKBENCH) for each in workbench if each.name not in stock),
        )
        # The workbench's layer has its launcher, even where the project's lock has all its packages.
        layers = {each.layer for each in installed_native} | {str(each.layer) for each in packages + tools}
        pins = [[each.name, each.sha256] for each in installed_native] + [[each.name, each.sha256] for each in packages]
        return Plan(
            lock=self.lock.name,
            pins=f"sha256:{digest_of(pins)}",
            project=project.description,
            target=Platform(target.arch, python, target.glibc, _cuda_of(packages)),
            settings=settings,
            user=ImageUser(settings.image_user.ids, settings.image_user.home),
            layers=in_order(layers | ({WORKBENCH} if settings.workbench else set())),
            native=installed_native,
            packages=packages,
            tools=tools,
            own=tuple(planned_own(own, builds, against) for own in selection.own),
            steps=planned_steps(project, record, python),
            needs=computed_needs(project, self.lock.name, selection, target),
        )


def plan_as_far_as_possible(project: Project, *, is_image: bool = True) -> Planning:
    """Without `is_image`, the plan is for some of the project's groups, which the settings need not fit."""
    planner = _Planner(project)
    try:
        plan = planner.plan()
    except UserError:
        # That is the likelier cause, and it has the simpler fix.
        if planner.lock.stale:
            raise UserError(planner.lock.stale) from None
        raise
    # Whatever else seems wrong may be mended with a stale lock.
    problems = planner.problems[:1] if planner.lock.stale else planner.problems
    if is_image and not problems:
        problems += [*unknown_names(project, plan), *unlocked_rust(plan)]
    unlocked = tuple(unlocked_steps(project, plan)) if is_image else ()
    return Planning(
        plan, planner.lock, (*problems, *extensions_without_kernels(project, plan)), unlocked, planner.own_as_locked
    )


def make_plan(project: Project) -> Plan:
    return plan_as_far_as_possible(project).checked()
