"""Renewing a project's locks together: where one cannot be solved, all stay as they were."""

import dataclasses
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from rayflake.files import write_atomically
from rayflake.locks.additions import Resolver
from rayflake.locks.backends import lock_backends
from rayflake.locks.build_tools import BuildTools
from rayflake.locks.changes import Pins, changes, pins_in
from rayflake.locks.choose import choose_lock, locks_in, open_lock, path_of, pythons_for
from rayflake.locks.crates import RUST, compiles_rust
from rayflake.locks.downloads import Downloads
from rayflake.locks.names import POETRY, PYLOCK, UV, kind_of
from rayflake.locks.native.names import other_pythons
from rayflake.locks.native.solve import has_base_packages, solve
from rayflake.locks.pip.lock import RequirementsLock
from rayflake.locks.pip.resolve import RequirementsResolver
from rayflake.locks.poetry.lock import PoetryLock
from rayflake.locks.pythons import choose_glibc
from rayflake.locks.record import FILE_NAME, Record, record_of, whole_record, with_record, write_record
from rayflake.locks.selection import Lock
from rayflake.locks.stock import stock_native
from rayflake.locks.targets import Select, choose_python, likely_target, needs_newest_glibc
from rayflake.locks.uv.lock import renew
from rayflake.locks.workbench import held_versions, lock_workbench
from rayflake.model.package import NativePackage, by_name
from rayflake.model.project import Project, variants_of
from rayflake.model.reading import suggest
from rayflake.model.target import GLIBC_PACKAGE, GLIBCS, PYTHONS, Target
from rayflake_core.cpu import CPU
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


@dataclasses.dataclass(frozen=True)
class Update:
    names: Sequence[str] = ()
    all_pins: bool = False

    def among(self, names: Iterable[str]) -> set[str]:
        wanted = set(map(normalize_name, self.names))
        return {name for name in names if self.all_pins or normalize_name(name) in wanted}


@contextmanager
def restored_on_failure(paths: Iterable[Path]) -> Iterator[None]:
    before = {path: path.read_bytes() if path.exists() else None for path in paths}
    try:
        yield
    except BaseException:
        for path, content in before.items():
            if content is None:
                path.unlink(missing_ok=True)
            else:
                _write_if_changed(path, content)
        raise


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)


def _renew_python_lock(project: Project, name: str, update: Update, pins: Pins) -> None:
    moving = update.among(dict(pins))
    if name == POETRY:
        # Imported late: Poetry is slow to load, and other projects don't need it.
        from rayflake.locks.poetry.tool import renewed

        _write_if_changed(project.path(name), renewed(project, moving))
    elif name == UV:
        renew(project, moving, update_all=update.all_pins)
    elif kind_of(name) == PYLOCK and update.names and moving:
        raise UserError(f"--update: rayflake leaves {project.path(name)} alone. Renew it with the tool that made it.")


def _choose_target(project: Project, lock: Lock, select: Select, old: Record) -> tuple[str, str]:
    """The Python's release, and the glibc."""
    pythons, glibc = pythons_for(project, lock, old), choose_glibc(project, old.release_of(GLIBC_PACKAGE))
    widest = project.settings.glibc or GLIBCS[-1]
    candidates = [likely_target(python, widest, lock.pythons) for python in pythons]
    python = choose_python(candidates, select, keep_first=pythons[0] == old.release_of("python"))
    if glibc != widest and (needy := needs_newest_glibc(select, likely_target(python, glibc, lock.pythons))):
        needs = f"The image then needs an {CPU.level} processor."
        print(f"Choosing glibc {widest}, which the wheel of {needy} needs. {needs}", file=sys.stderr)
        return python, widest
    return python, glibc


def _native_packages(
    project: Project, old: Record, patches: list[str], glibc: str, update: Update
) -> tuple[NativePackage, ...]:
    """`patches` are the releases of the project's Python that it allows."""
    python, specs = patches[0].rpartition(".")[0], project.settings.native_packages
    same_target = (old.release_of("python"), old.release_of(GLIBC_PACKAGE)) == (python, glibc)
    # A project starts from the stock pins, so that it shares the stock layers.
    stock, kept = stock_native(python, glibc), by_name(old.packages if same_target or specs else ())
    is_solved = sorted(specs) == sorted(old.specs if same_target else ())
    if not same_target:
        pinned = kept | stock
    elif has_base_packages(kept):
        pinned = kept
    else:
        pinned = stock | kept
        # The stock pins themselves lack a package that was just added to the list.
        is_solved = is_solved and pinned == stock and has_base_packages(stock)
    if is_solved and not update.among(pinned) and pinned["python"].version in patches:
        return tuple(pinned.values())
    print(*other_pythons(specs, python), "Resolving the native packages", sep="\n", file=sys.stderr)
    return tuple(solve(project, f">={patches[0]},<={patches[-1]}", glibc, list(pinned.values()), update.among(pinned)))


def _rust_beside(
    project: Project, native: Sequence[NativePackage], old: Record, target: Target, update: Update
) -> tuple[NativePackage, ...]:
    """What compiles Rust, of which the image needs nothing."""
    held = by_name(native)
    if RUST in held:
        return ()
    if old.rust and not update.among([RUST]) and old.release_of(GLIBC_PACKAGE) == target.glibc:
        return old.rust
    print("Resolving Rust's compiler", file=sys.stderr)
    settings = replace(project.settings, native_packages=(*project.settings.native_packages, RUST))
    solved = solve(dataclasses.replace(project, settings=settings), target.python_version, target.glibc, native, ())
    return tuple(package for package in solved if package.name not in held)


def _renewed_record(project: Project, name: str, old: Record, update: Update, scratch: Path) -> Record:
    lock = open_lock(project, name, old)
    requirements = None
    if isinstance(lock, RequirementsLock):
        moving = update.among(by_name(lock.packages))
        requirements = RequirementsResolver(project, lock, moving, old.release_of(GLIBC_PACKAGE))
    select = (requirements or lock).select
    python, glibc = _choose_target(project, lock, select, old)
    native = _native_packages(project, old, lock.pythons.patches_of(python), glibc, update)
    target = Target(by_name(native)["python"].version, glibc)

    downloads = Downloads(project, name, old, set(map(normalize_name, update.names)), scratch)
    selection = select(target).with_each(downloads.with_hash)
    # `lib.mkPoetryEnv` may ask for any group.
    for package in lock.git_packages(target) if isinstance(lock, PoetryLock) else []:
        downloads.with_hash(package)
    resolver, tools = Resolver(project, lock, downloads.with_hash), BuildTools(project, name, selection, target, {})
    # Taken here: the hashes of what is resolved below stand with those packages.
    git, hashes = dict(downloads.git), dict(downloads.hashes)
    workbench = None
    if project.settings.workbench:
        held, moving = held_versions(native, selection, target), update.among(by_name(old.workbench_packages))
        workbench = lock_workbench(resolver, old.workbench, held, selection, target, moving)
    backends = lock_backends(tools, {} if update.all_pins else old.backends, resolver, downloads, by_name(native))
    built = BuildTools(project, name, selection, target, backends)
    has_rust = any(compiles_rust(by_name(built.of(package))) for package in selection.to_build)
    return Record(
        project.settings.native_packages,
        native,
        lock=name if name == old.lock or (name == POETRY and len(locks_in(project)) > 1) else None,
        git=git,
        hashes=hashes,
        backends=backends,
        rust=_rust_beside(project, native, old, target, update) if has_rust else (),
        requirements=requirements.recorded(target, downloads.with_hash) if requirements else None,
        workbench=workbench,
        steps={
            each.name: old.steps[each.name] for each in project.settings.step if each.network and each.name in old.steps
        },
    )


def renew_locks(project: Project, update: Update) -> list[str]:
    """Returns what moved, in lines for people."""
    old = record_of(project)
    name = choose_lock(project, old)
    before = pins_in(project, name, old)
    path = project.path(FILE_NAME)
    written = [path, path_of(project, name)] if name in (POETRY, UV) else [path]
    with restored_on_failure(written), tempfile.TemporaryDirectory() as scratch:
        _renew_python_lock(project, name, update, before["Python"])
        record = _renewed_record(project, name, old, update, Path(scratch))
        write_record(project, with_record(project, record))
    return changes(before, pins_in(project, name, record), record)


def _refuse_unknown_names(images: Sequence[Project], update: Update) -> None:
    known = set(stock_native(PYTHONS[0], GLIBCS[0]))
    for image in images if update.names else ():
        pins = pins_in(image, choose_lock(image, record := record_of(image)), record)
        known.update(name for each in pins.values() for name in dict(each))
        known.update(step.name for step in image.settings.step if step.network)
    for wanted in (each for each in update.names if not Update([each]).among(known)):
        raise UserError(f"--update: neither lock in {images[0].folder} has `{wanted}`. {suggest(wanted, known)}")


def renew_with_variants(project: Project, update: Update, lock_steps: Callable[[Project], list[str]]) -> list[str]:
    """A variant starts from the project's own pins, so that they share layers."""
    variants = variants_of(project)
    _refuse_unknown_names([project, *variants], update)
    locks = {path_of(each, name) for each in (project, *variants) for name in (POETRY, UV)}
    with restored_on_failure([project.path(FILE_NAME), *locks]):
        lines = renew_locks(project, update) + lock_steps(project)
        whole, names = whole_record(project), {each.settings.variant for each in variants}
        write_record(
            project, replace(whole, variants={name: each for name, each in whole.variants.items() if name in names})
        )
        for variant in variants:
            name = variant.settings.variant
            # One that shares the project's pins has moved with them.
            own_update = (
                update
                if name in whole.variants or choose_lock(variant, whole) != choose_lock(project, whole)
                else Update()
            )
            try:
                lines += (f"{name}: {line}" for line in renew_locks(variant, own_update) + lock_steps(variant))
            except UserError as error:
                raise UserError(f"in the variant {name}: {error}") from None
    return lines
