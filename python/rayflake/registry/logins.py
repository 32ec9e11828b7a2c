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

from msgspec import Struct, to_builtins

from rayflake.documents import BadDocument, decode
from rayflake_core.errors import UserError

HUB = "docker.io"
# Docker files Docker Hub's login under this key, and every other under the registry's name.
_HUB_KEY = f"https://index.{HUB}/v1/"
_HELPER_SECONDS = 120


class _Login(Struct, omit_defaults=True):
    # USER:PASSWORD, in base64.
    auth: str | None = None
    identitytoken: str | None = None


class _Config(Struct, rename="camel"):
    creds_store: str | None = None
    cred_helpers: dict[str, str] | None = None
    auths: dict[str, _Login] | None = None

    @property
    def helpers(self) -> dict[str, str]:
        return {_registry_of(key): helper for key, helper in (self.cred_helpers or {}).items()}

    @property
    def logins(self) -> dict[str, _Login]:
        return {_registry_of(key): login for key, login in (self.auths or {}).items() if login.auth}


class _HelpersAnswer(Struct, rename="pascal"):
    username: str
    secret: str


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
        Path(folder, "config.json").write_text(json.dumps({"auths": {registry: to_builtins(login)}}))
        yield {"DOCKER_CONFIG": folder}


def _registry_of(key: str) -> str:
    host = key.rpartition("://")[2].partition("/")[0]
    return HUB if host in (f"index.{HUB}", f"registry-1.{HUB}") else host


def _docker_file() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")  # noqa: PTH111


def _read(path: Path) -> _Config:
    try:
        return decode(path.read_bytes().strip() or b"{}", _Config)
    except OSError:
        return _Config()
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
        login = None if registry in config.helpers else config.logins.get(registry)
        if login is None and (helper := config.helpers.get(registry) or config.creds_store):
            login = _ask(helper, registry)
        if login and login.identitytoken:
            return "<token>", login.identitytoken
        if login and login.auth:
            user, _, password = base64.b64decode(login.auth).decode().partition(":")
            return user, password
    return None


def _store_for(registry: str) -> str | None:
    """None where skopeo finds by itself all that Docker has."""
    config = _read(_docker_file())
    if registry in config.logins or registry in config.helpers:
        return None
    return config.creds_store or None


def _ask(store: str, registry: str) -> _Login | None:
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
        login = decode(answer.stdout, _HelpersAnswer)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        print(f"rayflake: warning: {helper}, Docker's credsStore, gave no login: {error}", file=sys.stderr)
        return None
    user, secret = login.username, login.secret
    if user == "<token>":
        return _Login(base64.b64encode(b"<token>:").decode(), identitytoken=secret)
    return _Login(base64.b64encode(f"{user}:{secret}".encode()).decode()) if secret else None
