"""The logins that Docker and podman have."""

import base64
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from rayflake.documents import BadDocument, decode
from rayflake_core.errors import UserError

HUB = "docker.io"
# Docker files Docker Hub's login under this key, and every other under the registry's name.
_HUB_KEY = f"https://index.{HUB}/v1/"
_HELPER_SECONDS = 120


class Login(NamedTuple):
    user: str
    password: str
    file: Path


class _Login(Struct):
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

    def login_for(self, registry: str, path: str) -> _Login | None:
        """podman may have one for each namespace of a registry."""
        logins = {_place_of(key): each for key, each in (self.auths or {}).items() if each.auth or each.identitytoken}
        fitting = [place for place in logins if f"{registry}/{path}/".startswith(f"{place}/")]
        return logins[max(fitting, key=len)] if fitting else None


class _HelpersAnswer(Struct, rename="pascal"):
    username: str
    secret: str


def _registry_of(key: str) -> str:
    host = key.rpartition("://")[2].partition("/")[0]
    return HUB if host in (f"index.{HUB}", f"registry-1.{HUB}") else host


def _place_of(key: str) -> str:
    """Docker's keys may be addresses, whose paths mean nothing."""
    return _registry_of(key) + ("" if "://" in key else "".join(key.partition("/")[1:]))


def _docker_file() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")  # noqa: PTH111


def _read(path: Path) -> _Config:
    try:
        return decode(path.read_bytes().strip() or b"{}", _Config)
    except OSError:
        return _Config()
    except BadDocument as error:
        raise UserError(f"{path} is damaged ({error}). Mend it, or remove it and run `docker login`.") from None


def login_files() -> list[Path]:
    """Those that podman reads, in its order."""
    running = os.environ.get("XDG_RUNTIME_DIR")
    podman = f"{running}/containers/auth.json" if running else f"/run/containers/{os.getuid()}/auth.json"
    settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")  # noqa: PTH111
    first = Path(os.environ.get("REGISTRY_AUTH_FILE") or podman)
    return [first, Path(settings, "containers/auth.json"), _docker_file()]


def login_in(file: Path, registry: str, path: str) -> Login | None:
    registry, config = _registry_of(registry), _read(file)
    login = None if registry in config.helpers else config.login_for(registry, path)
    if login is None and (helper := config.helpers.get(registry) or config.creds_store):
        login = _ask(helper, registry)
    if login and login.identitytoken:
        return Login("<token>", login.identitytoken, file)
    if login and login.auth:
        try:
            user, _, password = base64.b64decode(login.auth).decode(errors="replace").partition(":")
        except ValueError:
            raise UserError(
                f"in {file}, the `auth` of {registry} is not USER:PASSWORD in base64. Mend it, or run `docker login`."
            ) from None
        return Login(user, password, file)
    return None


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
