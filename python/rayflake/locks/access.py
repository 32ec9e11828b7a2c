"""The passwords and certificates that the project's own tool would use for a download. None reaches the store."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rayflake.locks.names import POETRY, REQUIREMENTS, kind_of
from rayflake.locks.pip.indexes import UV_INDEX_VARIABLES, users_uv_settings
from rayflake.locks.pip.requirements_file import read_requirements
from rayflake.model.project import Project
from rayflake.model.reading import only, toml_if_there
from rayflake_core.variables import expand

Login = tuple[str, str | None, str | None]

_INDEX_VARIABLES = (*UV_INDEX_VARIABLES, "PIP_EXTRA_INDEX_URL")
_ADDRESS = re.compile(r"https?://[^\s'\"]+")


def _logins(project: Project, lock: str) -> Iterator[Login]:
    """Each address that uv or the requirements know, with its user and password."""
    addresses = _ADDRESS.findall(" ".join(os.environ.get(name, "") for name in _INDEX_VARIABLES))
    # A dependency's own address may have a login, which uv leaves out of its lock.
    addresses += _ADDRESS.findall(str(only(project.pyproject, "project", "dependency-groups")))
    for settings in (project.workspace.uv_table, *users_uv_settings()):
        addresses += _ADDRESS.findall(str(settings))
        for index in settings.get("index", []):
            prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', index.get('name', '').upper())}"
            yield index["url"], os.environ.get(f"{prefix}_USERNAME"), os.environ.get(f"{prefix}_PASSWORD")
    if kind_of(lock) == REQUIREMENTS:
        addresses += read_requirements(project.folder / lock, project.folder).addresses
    for parts in map(urlsplit, addresses):
        yield parts.geturl(), parts.username and unquote(parts.username), parts.password and unquote(parts.password)
    stored = toml_if_there(
        Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "uv/credentials/credentials.toml")
    )
    for each in stored.get("credential", []):
        yield each.get("service", ""), each.get("username"), each.get("password")


def login_for(address: str, logins: list[Login]) -> dict[str, Any]:
    """Of the logins for the address's own server, the one whose path shares most with it."""

    def server(url: str) -> tuple[str, str]:
        return urlsplit(url).scheme, urlsplit(url).netloc.rpartition("@")[2].lower()

    def shared(login: Login) -> int:
        return len(posixpath.commonpath([urlsplit(url).path or "/" for url in (login[0], address)]))

    fitting = [login for login in logins if server(login[0]) == server(address) and any(login[1:])]
    if not fitting:
        return {}
    _, username, password = max(fitting, key=shared)
    return {"url": address, "username": username, "password": password or ""}


def add_access(project: Project, lock: str, artifacts: list[dict[str, Any]]) -> None:
    private = [artifact for artifact in artifacts if artifact.get("index") or artifact["kind"] == "url"]
    addresses = [expand(artifact.get("index") or artifact["url"]) for artifact in private]
    if not private:
        return
    if lock == POETRY:
        # Poetry is slow to import, and most builds don't need it.
        from rayflake.locks.poetry.tool import access_to

        access = access_to(project, set(addresses))
    else:
        logins = list(_logins(project, lock))
        access = {address: login_for(address, logins) for address in addresses}
    for artifact, address in zip(private, addresses, strict=True):
        artifact["access"] = access[address]
