"""Renewing a project's locks together: where one cannot be solved, all stay as they were."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from rayflake.files import write_atomically
from rayflake.project.locks import conda_solve, poetry, uv
from rayflake.project.locks.backends import BackendLocker
from rayflake.project.locks.choose import POETRY, PYLOCK, UV, choose_lock, kind_of, locks_in, open_lock, pin_files
from rayflake.project.locks.package import RESTORE, Lock, NoUsableFileError, Package, Selection, by_name, is_source
from rayflake.project.locks.pylock import declared_pythons, python_range
from rayflake.project.locks.record import FILE_NAME, FORMAT_VERSION, Record, choices_digest, record_of
from rayflake.project.locks.requirements import RequirementsLock
from rayflake.project.locks.stock import stock_native
from rayflake.project.locks.workbench import lock_workbench
from rayflake.project.plan import make_plan
from rayflake.project.settings import Project, Table, read_text, read_toml, suggest
from rayflake.project.target import GLIBC_PACKAGE, GLIBCS, PYTHONS, Target, choose_glibc, choose_python
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


@dataclass(frozen=True)
class Update:
    names: Sequence[str] = ()
    all_pins: bool = False

    def among(self, packages: Iterable[Package]) -> set[str]:
        wanted = set(map(normalize_name, self.names))
        return {each["name"] for each in packages if self.all_pins or normalize_name(each["name"]) in wanted}


def _lock_path(project: Project, name: str) -> Path:
    return (uv.workspace_root(project) if name == UV else project.folder) / name


def _python_pins(project: Project, name: str, record: Record) -> list[Package]:
    """Names and versions, of every group."""
    path = _lock_path(project, name)
    if name == POETRY and path.exists():
        return list(poetry.parse(read_text(path, if_missing=""), path).get("package", []))
    if kind_of(name) in (UV, PYLOCK) and path.exists():
        entries = read_toml(path, if_broken=RESTORE).get("package" if name == UV else "packages", [])
        return [each for each in entries if "name" in each]
    return list((record.python or {}).get("packages", []))


def _changes(kind: str, before: list[Package], after: list[Package]) -> list[str]:
    def versions(packages: list[Package]) -> dict[str, str]:
        found: dict[str, list[str]] = {}
        for package in packages:
            build = package["build"] if kind == "native" else ""
            found.setdefault(package["name"], []).append(f"{package.get('version') or 'dynamic'} {build}".strip())
        return {name: ", ".join(sorted(each)) for name, each in found.items()}

    old, new = versions(before), versions(after)
    return [
        f"{name} ({kind}): {old.get(name, 'absent')} -> {new.get(name, 'absent')}"
        for name in sorted(old | new)
        if old.get(name) != new.get(name)
    ]


@contextmanager
def _restored_on_failure(paths: Iterable[Path]) -> Iterator[None]:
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


def _renew_python_lock(project: Project, name: str, update: Update, pins: list[Package]) -> None:
    if name == POETRY:
        # Imported late: Poetry is slow to load, and other projects don't need it.
        from rayflake.project.locks.poetry_tool import renewed

        _write_if_changed(project.folder / name, renewed(project, update.among(pins)))
    elif name == UV:
        root = uv.workspace_root(project)
        stated = declared_pythons(Project(root, read_toml(root / "pyproject.toml")))
        allowed = python_range([declared_pythons(project), stated], project.file)
        python = choose_python(project, allowed, pin_files(project, name))
        uv.renew(project, allowed.patches_of(python), update.among(pins), update_all=update.all_pins)
    elif kind_of(name) == PYLOCK and update.names and update.among(pins):
        raise UserError(
            f"--update: rayflake leaves {project.folder / name} alone. Renew it with the tool that made it."
        )


def _native_packages(project: Project, old: Record, patches: list[str], glibc: str, update: Update) -> list[Package]:
    """`patches` are the releases of the project's Python that it allows."""
    python, specs = patches[0].rpartition(".")[0], project.settings["native-packages"]
    same_target = (old.release_of("python"), old.release_of(GLIBC_PACKAGE)) == (python, glibc)
    # A project starts from the stock pins, so that it shares the stock layers.
    stock = stock_native(python, glibc)
    pinned = old.packages if same_target else list((by_name(old.packages if specs else []) | stock).values())
    is_solved = sorted(specs) == sorted(old.specs if same_target else [])
    if (
        is_solved
        and not update.among(pinned)
        and by_name(pinned)["python"]["version"] in patches
        and not conda_solve.lacks_base_packages(pinned, conda_solve.limited_by(project))
    ):
        return pinned
    print("Resolving the native packages", file=sys.stderr)
    return conda_solve.solve(project, f">={patches[0]},<={patches[-1]}", glibc, pinned, update.among(pinned))


def _needs_newer_glibc(lock: Lock, target: Target, *, keep_sources: bool) -> str | None:
    """The name of a package that has a wheel only for the newest glibc."""
    newer = by_name(lock.select(replace(target, glibc=GLIBCS[-1])).packages)
    try:
        sources = [each["name"] for each in lock.select(target).packages if is_source(each)]
    except NoUsableFileError as lacking:
        return lacking.name
    return None if keep_sources else next((name for name in sources if not is_source(newer[name])), None)


def _for_nix(project: Project, name: str, lock: Lock, selection: Selection, target: Target) -> Table:
    """What `lib.mkImage` reads in place of a lock that isn't Poetry's, with what shows that this is still current."""
    files = lock.requirements.files + lock.declaring_files() if isinstance(lock, RequirementsLock) else [lock.path]
    files = (
        files + pin_files(project, name) + [project.folder / own["path"] / "pyproject.toml" for own in selection.own]
    )
    hashes = {
        os.path.relpath(file, project.folder): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in files
        if file.is_file() and file != project.file
    }
    recorded: Table = {"lock": name, "files": dict(sorted(hashes.items())), "choices": choices_digest(project)}
    if isinstance(lock, RequirementsLock):
        recorded["requirements"] = lock.digest(target.python)
    return recorded | {"packages": selection.packages, "own": selection.own}


def _renewed_record(project: Project, name: str, old: Record, update: Update) -> Record:
    # The reader fills packages in from `record`, which starts with nothing but the old selection.
    record = Record(specs=project.settings["native-packages"], python=old.python)
    lock = open_lock(project, name, record)
    python = choose_python(project, lock.pythons, pin_files(project, name))
    patches = lock.pythons.patches_of(python)
    glibc = choose_glibc(project, old.release_of(GLIBC_PACKAGE))
    record.packages = _native_packages(project, old, patches, glibc, update)
    target = Target(by_name(record.packages)["python"]["version"], glibc)
    may_change_glibc = not project.settings["glibc"] and glibc != GLIBCS[-1]

    if isinstance(lock, RequirementsLock):
        moving = update.among(lock.packages)
        if moving or lock.declaring_files() or not lock.is_current(python) or old.release_of(GLIBC_PACKAGE) != glibc:
            pinned = [package for package in lock.packages if package["name"] not in moving]
            # For the newest glibc, as on an ordinary Linux. The older one is kept where it serves too.
            lock.resolve(replace(target, glibc=GLIBCS[-1]) if may_change_glibc else target, pinned)
    keep_sources = name == POETRY and bool(old.packages)
    if may_change_glibc and (needy := _needs_newer_glibc(lock, target, keep_sources=keep_sources)):
        print(
            f"Choosing glibc {GLIBCS[-1]}, which the wheel of {needy} needs. "
            "The image then needs an x86-64-v3 processor.",
            file=sys.stderr,
        )
        record.packages = _native_packages(project, replace(old, packages=record.packages), patches, GLIBCS[-1], update)
        target = Target(by_name(record.packages)["python"]["version"], GLIBCS[-1])

    with tempfile.TemporaryDirectory() as scratch:
        locker = BackendLocker(project, name, old, record, Path(scratch))
        locker.lock_hashes(lock.select(target).packages)
        if isinstance(lock, poetry.PoetryLock):
            # `lib.mkPoetryEnv` may ask for any group.
            locker.lock_hashes(lock.git_packages(target))
        locker.lock_backends(lock.select(target), target, update=update.all_pins)
        if project.settings["workbench"]:
            moving = update.among(old.workbench_packages)
            record.workbench = lock_workbench(
                locker.resolver, record, old.workbench, lock.select(target), target, moving
            )
    selection = lock.select(target)
    if isinstance(lock, RequirementsLock):
        lock.check_hashes(selection.packages)
    record.python = None if name == POETRY else _for_nix(project, name, lock, selection, target)
    record.lock = name if name == POETRY and len(locks_in(project)) > 1 else None
    return record


def _check_update(project: Project, update: Update, known: list[Package]) -> None:
    for name in update.names:
        if not Update([name]).among(known):
            names = {package["name"] for package in known}
            raise UserError(f"--update: neither lock in {project.folder} has `{name}`. {suggest(name, names)}")


def renew_locks(project: Project, update: Update) -> list[str]:
    """Returns a line for each pin that moved."""
    old = record_of(project)
    name = choose_lock(project, old)
    old_python = _python_pins(project, name, old)
    native = old.packages or list(stock_native(PYTHONS[0], GLIBCS[0]).values())
    _check_update(project, update, old_python + old.workbench_packages + native)

    path = project.folder / FILE_NAME
    with _restored_on_failure([path, *([_lock_path(project, name)] if name in (POETRY, UV) else [])]):
        _renew_python_lock(project, name, update, old_python)
        record = _renewed_record(project, name, old, update)
        # A file of an older format stays as it is until there is something to add.
        if record != replace(old, version=FORMAT_VERSION):
            write_atomically(path, record.render())
    old_native = old.packages or list(stock_native(str(record.release_of("python")), GLIBCS[0]).values())
    moved = _changes("Python", old_python, _python_pins(project, name, record))
    moved += _changes("workbench", old.workbench_packages, record.workbench_packages)
    return moved + _changes("native", old_native, record.packages)


def check_locks(project: Project) -> None:
    """Raises the reason why `rayflake lock` is due, if it is. It writes nothing."""
    plan, record = make_plan(project), record_of(project)
    path, name = project.folder / FILE_NAME, plan["lock"]
    if record.packages and conda_solve.lacks_base_packages(record.packages, conda_solve.limited_by(project)):
        raise UserError(f"{path} lacks native packages that this rayflake puts in every image. Run `rayflake lock`.")
    if name == POETRY or not record.packages:
        return
    lock = open_lock(project, name, record)
    target = Target(by_name(record.packages)["python"]["version"], plan["target"]["glibc"])
    if record.python != _for_nix(project, name, lock, lock.select(target), target):
        raise UserError(f"{path} is stale: {name} or the settings changed since it was written. Run `rayflake lock`.")
