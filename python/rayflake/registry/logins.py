"""The logins that Docker and podman have. skopeo finds them itself, but for those behind Docker's `credsStore`."""

import base64
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rayflake.documents import BadDocument, Each, read_json
from rayflake_core.errors import UserError

_CONFIG = {"credsStore?": str, "credHelpers?": Each(str), "auths?": Each({"auth?": str})}
HUB = "docker.io"
# Docker files Docker Hub's login under this key, and every other under the registry's name.
_HUB_KEY = f"https://index.{HUB}/v1/"
_HELPER_SECONDS = 120


@contextmanager
def login_environment(registry: str | None) -> Iterator[dict[str, str]]:
    """Variables for skopeo. They replace Docker's file alone, so that a `podman login` still comes first."""
    registry = _registry_of(registry or HUB)
    store = _store_for(registry)
    login = _ask(store, registry) if store else None
    if login is None:
        yield {}
        return
    # A folder that only the user can enter. On a command line, anyone could read the password.
    with tempfile.TemporaryDirectory(prefix="rayflake-login-") as folder:
        Path(folder, "config.json").write_text(json.dumps({"auths": {registry: login}}))
        yield {"DOCKER_CONFIG": folder}


def _registry_of(key: str) -> str:
    host = key.rpartition("://")[2].partition("/")[0]
    return HUB if host in (f"index.{HUB}", f"registry-1.{HUB}") else host


def _docker_file() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")  # noqa: PTH111


def _read(path: Path) -> Any:
    try:
        return read_json(path.read_bytes().strip() or b"{}", _CONFIG)
    except OSError:
        return {}
    except BadDocument as error:
        raise UserError(f"{path} is damaged ({error}). Mend it, or remove it and run `docker login`.") from None


def login_for(registry: str) -> tuple[str, str] | None:
    """The user and password that skopeo would use, from the same files in the same order."""
    running = os.environ.get("XDG_RUNTIME_DIR")
    podman = f"{running}/containers/auth.json" if running else f"/run/containers/{os.getuid()}/auth.json"
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")  # noqa: PTH111
    files: list[str | Path] = [
        os.environ.get("REGISTRY_AUTH_FILE") or podman,
        f"{settings}/containers/auth.json",
        _docker_file(),
    ]
    for config in (_read(Path(file)) for file in files):
        helpers = {_registry_of(key): helper for key, helper in (config.get("credHelpers") or {}).items()}
        stored = {_registry_of(key): login for key, login in (config.get("auths") or {}).items() if login.get("auth")}
        login = None if registry in helpers else stored.get(registry)
        if login is None and (helper := helpers.get(registry) or config.get("credsStore")):
            login = _ask(helper, registry)
        if login and login.get("identitytoken"):
            return "<token>", login["identitytoken"]
        if login:
            user, _, password = base64.b64decode(login["auth"]).decode().partition(":")
            return user, password
    return None


def _store_for(registry: str) -> str | None:
    """None where skopeo finds by itself all that Docker has."""
    config = _read(_docker_file())
    in_file = [key for key, login in (config.get("auths") or {}).items() if login.get("auth")]
    if registry in map(_registry_of, [*in_file, *(config.get("credHelpers") or {})]):
        return None
    return config.get("credsStore") or None


def _ask(store: str, registry: str) -> dict[str, str] | None:
    """A store that fails is no reason to stop: the registry may need no login."""
    helper = f"docker-credential-{store}"
    key = _HUB_KEY if registry == HUB else registry
    try:
        answer = subprocess.run([helper, "get"], input=key.encode(), capture_output=True, timeout=_HELPER_SECONDS)
        if answer.returncode:
            said = (answer.stdout + answer.stderr).decode(errors="replace").strip()
            if "credentials not found" in said:
                return None
            raise subprocess.SubprocessError(said)
        login = read_json(answer.stdout, {"Username": str, "Secret": str})
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"rayflake: warning: {helper}, Docker's credsStore, gave no login: {error}", file=sys.stderr)
        return None
    user, secret = login["Username"], login["Secret"]
    if user == "<token>":
        return {"auth": base64.b64encode(b"<token>:").decode(), "identitytoken": secret}
    return {"auth": base64.b64encode(f"{user}:{secret}".encode()).decode()} if secret else None
