"""Renewing poetry.lock, through Poetry itself. Its library doesn't need the image's Python, as its command would."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cleo.formatters.formatter import Formatter
from cleo.io.null_io import NullIO
from poetry.core.packages.dependency import Dependency
from poetry.factory import Factory
from poetry.inspection.info import PackageInfo, PackageInfoError, get_pep517_metadata
from poetry.installation.installer import Installer
from poetry.packages.locker import Locker
from poetry.poetry import Poetry
from poetry.repositories.installed_repository import InstalledRepository
from poetry.utils.authenticator import Authenticator
from poetry.utils.env import NullEnv

from rayflake.locks.names import POETRY
from rayflake.locks.poetry.folders import states_its_needs
from rayflake.locks.uv.sources import refuse_ignored_sources
from rayflake.model.project import Project
from rayflake_core.errors import UserError, redact


def _refusal(project: Project, error: Exception) -> UserError:
    reason = redact(Formatter().remove_format(str(error))).strip()
    return UserError(f"Poetry could not lock {project.file}:\n{reason}")


@contextmanager
def _passing_lock(project: Project, content: bytes | None) -> Iterator[Path]:
    """In the project's folder, since the paths in a lock are relative to where it lies."""
    draft = project.folder / f".{POETRY}.{os.getpid()}.draft"
    try:
        if content is not None:
            draft.write_bytes(content)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _load(project: Project) -> Poetry:
    if not project.file.is_file():
        # Poetry would go on to the folders above.
        raise UserError(f"{project.file} does not exist, and Poetry can't lock without it. Put it back.")
    try:
        poetry = Factory().create_poetry(project.folder, disable_plugins=True)
        # The lock of an upgrade's draft lies outside the folder.
        return poetry.set_locker(Locker(project.path(POETRY), poetry.pyproject.data))
    except Exception as error:  # Poetry's exceptions share no base class
        raise _refusal(project, error) from None


def _is_current(poetry: Poetry) -> bool:
    locker = poetry.locker
    if not (locker.is_locked_groups_and_markers() and locker.is_fresh()):
        return False
    # A wheel or a folder may have changed under its name.
    sources = (entry.get("source", {}).get("type") for entry in locker.lock_data.get("package", []))
    return not any(source in ("file", "directory") for source in sources)


def renewed(project: Project, update: Collection[str]) -> bytes:
    """The lock as it should be, with only `update` and what that forces moved. The file is not touched."""
    lock = project.path(POETRY)
    poetry = _load(project)
    if not update and _is_current(poetry):
        return lock.read_bytes()
    return _solved(project, poetry, lock.read_bytes() if lock.exists() else None, update)


def solved_from(project: Project, pins: bytes) -> bytes:
    """The project's lock, with the versions of the lock `pins` where they fit. Of two that fit, the higher wins."""
    return _solved(project, _load(project), pins, ())


def _renew_metadata(project: Project, poetry: Poetry, locker: Locker) -> None:
    """Poetry believes the egg-info that it finds in a folder, however old. Asking the backend writes that anew."""
    sources = (entry.get("source", {}) for entry in (locker.lock_data.get("package", []) if locker.is_locked() else ()))
    paths = [source["url"] for source in sources if source.get("type") == "directory"]
    paths += (each.source_url for each in poetry.package.all_requires if each.is_directory())
    for folder in sorted({(project.folder / path).resolve() for path in paths}):
        if not states_its_needs(folder) and PackageInfo.from_metadata_directory(folder):
            # A setup.py may run only in its author's environment, and that egg-info is then all there is.
            with suppress(PackageInfoError):
                get_pep517_metadata(folder)


def _solved(project: Project, poetry: Poetry, pins: bytes | None, update: Collection[str]) -> bytes:
    from_elsewhere = [each.name for each in poetry.package.all_requires if each.source_type or each.source_name]
    refuse_ignored_sources(project, "Poetry", kept=from_elsewhere)
    print("Resolving the Python packages", file=sys.stderr)
    try:
        with _passing_lock(project, pins) as draft:
            locker = Locker(draft, poetry.pyproject.data)
            _renew_metadata(project, poetry, locker)
            installer = Installer(
                NullIO(), NullEnv(), poetry.package, locker, poetry.pool, poetry.config, installed=InstalledRepository()
            )
            if update:
                installer.whitelist(update).update(True).execute_operations(False)
            else:
                installer.lock(update=False)
            installer.run()
            return draft.read_bytes()
    except Exception as error:  # Poetry's exceptions share no base class
        raise _refusal(project, error) from None


def dependencies_of(project: Project) -> list[Dependency]:
    """Of every group."""
    return _load(project).package.all_requires


def access_to(project: Project, addresses: Collection[str]) -> dict[str, dict[str, Any]]:
    """The password and certificates that Poetry would use for each address."""
    authenticator = Authenticator(_load(project).config, disable_cache=True)
    access: dict[str, dict[str, Any]] = {}
    for address in addresses:
        login = authenticator.get_credentials_for_url(address)
        certificates = authenticator.get_certs_for_url(address)
        access[address] = {"url": address, "username": login.username, "password": login.password}
        if certificates.cert or not certificates.verify:
            access[address]["verify"] = str(certificates.cert) if certificates.cert else False
        if certificates.client_cert:
            access[address]["client_cert"] = str(certificates.client_cert)
    return access
