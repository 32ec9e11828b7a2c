"""The passwords and certificates that the project's own tool would use for a download. None reaches the store."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from rayflake.project.locks.choose import POETRY, REQUIREMENTS, kind_of
from rayflake.project.locks.uv import workspace_root
from rayflake.project.locks.uv_tool import settings_in
from rayflake.project.settings import Project, Table, read_toml

Login = tuple[str, str | None, str | None]

_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")


def _users_file(variable: str, default: str, name: str) -> Table:
    file = Path(os.environ.get(variable) or Path.home() / default, name)
    return read_toml(file) if file.is_file() else {}


def _logins(project: Project, lock: str) -> Iterator[Login]:
    """Each address that uv or the requirements know, with its user and password."""
    addresses = re.findall(r"https?://\S+", " ".join(os.environ.get(name, "") for name in _INDEX_VARIABLES))
    for settings in (settings_in(workspace_root(project)), _users_file("XDG_CONFIG_HOME", ".config", "uv/uv.toml")):
        addresses += re.findall(r"https?://[^\s'\"]+", str(settings))
        for index in settings.get("index", []):
            prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', index.get('name', '').upper())}"
            yield index["url"], os.environ.get(f"{prefix}_USERNAME"), os.environ.get(f"{prefix}_PASSWORD")
    if kind_of(lock) == REQUIREMENTS:
        from rayflake.project.locks.requirements_file import read_requirements

        addresses += read_requirements(project.folder / lock, project.folder).addresses
    for parts in map(urlsplit, addresses):
        yield parts.geturl(), parts.username and unquote(parts.username), parts.password and unquote(parts.password)
    stored = _users_file("XDG_DATA_HOME", ".local/share", "uv/credentials/credentials.toml")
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
    addresses = [artifact.get("index") or artifact["url"] for artifact in private]
    if not private:
        return
    if lock == POETRY:
        # Poetry is slow to import, and most builds don't need it.
        from rayflake.project.locks.poetry_tool import access_to

        access = access_to(project, set(addresses))
    else:
        logins = list(_logins(project, lock))
        access = {address: login_for(address, logins) for address in addresses}
    for artifact, address in zip(private, addresses, strict=True):
        artifact["access"] = access[address]
