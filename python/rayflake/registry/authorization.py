"""Logging in to a registry. One token serves every thread, and has every scope that was ever asked for."""

import base64
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from msgspec import Struct

from rayflake.documents import BadDocument, decode
from rayflake.registry.faults import RegistryError
from rayflake.registry.logins import Login, login_files, login_in

# A wrong password is not tried again for each blob, which could lock the account.
_REFUSAL_SECONDS = 10


class TokenRequest(NamedTuple):
    method: str
    url: str
    body: bytes | None
    headers: Mapping[str, str]


class _Grant(Struct):
    token: str | None = None
    access_token: str | None = None


def with_query(url: str, *pairs: tuple[str, str]) -> str:
    return f"{url}{'&' if '?' in url else '?'}{urlencode(pairs)}"


def bearer_challenge(header: str) -> dict[str, str] | None:
    """Its parameters. A registry may offer other schemes before it or after."""
    found = re.search(r'(?i)(?:^|,)\s*Bearer\s+((?:\w+=(?:"[^"]*"|[^\s,"]*)[\s,]*)*)', header)
    pairs = re.findall(r'(\w+)=(?:"([^"]*)"|([^\s,"]*))', found[1]) if found else None
    return None if pairs is None else {name.lower(): quoted or bare for name, quoted, bare in pairs}


def _basic(login: Login | None) -> str:
    return f"Basic {base64.b64encode(f'{login.user}:{login.password}'.encode()).decode()}" if login else ""


class Authorization:
    def __init__(self, registry: str, path: str, actions: str, fetch: Callable[[TokenRequest], bytes]) -> None:
        self._registry, self._path, self._fetch = registry, path, fetch
        # Some registries answer a token that allows too little with no new challenge.
        self._scopes = {f"repository:{path}:{actions}"}
        self._lock = threading.Lock()
        # The one whose login last served comes first.
        self._files = login_files()
        self._challenge: Mapping[str, str] | None = None
        self._login_of: dict[str, Login] = {}
        self._refusal: tuple[RegistryError, float] | None = None
        self.header = ""

    def add_scope(self, scope: str) -> None:
        with self._lock:
            if scope not in self._scopes:
                self._scopes.add(scope)
                self.header = ""

    def drop_scope(self, scope: str) -> None:
        with self._lock:
            self._scopes.discard(scope)
            self._refusal = None

    def _token_for(self, challenge: Mapping[str, str], login: Login | None) -> str:
        realm, service, scopes = (
            challenge.get("realm", ""),
            ("service", challenge.get("service", "")),
            sorted(self._scopes),
        )
        if login and login.user == "<token>":
            form = {"grant_type": "refresh_token", "refresh_token": login.password, "client_id": "rayflake"}
            body = urlencode([service, *form.items(), ("scope", " ".join(scopes))]).encode()
            request = TokenRequest("POST", realm, body, {"Content-Type": "application/x-www-form-urlencoded"})
        else:
            url = with_query(realm, service, *(("scope", scope) for scope in scopes))
            request = TokenRequest("GET", url, None, {"Authorization": _basic(login)} if login else {})
        try:
            grant = decode(self._fetch(request), _Grant)
        except BadDocument as error:
            raise RegistryError(f"{request.method} {realm} gave no token: {error}") from None
        return f"Bearer {grant.token or grant.access_token}"

    def _logins(self, tried: list[Login]) -> Iterator[Login]:
        """Read anew each time: a helper's login may have expired during a long build."""
        for file in [each for each in self._files if each not in {login.file for login in tried}]:
            if (login := login_in(file, self._registry, self._path)) and _basic(login) not in map(_basic, tried):
                yield login

    def _use(self, login: Login | None) -> None:
        self.header = _basic(login) if self._challenge is None else self._token_for(self._challenge, login)
        if login:
            self._login_of[self.header] = login
            self._files.sort(key=lambda file: file != login.file)

    def _log_in(self, tried: list[Login]) -> bool:
        """With the first login for which there is a token. Whether there was any left to try."""
        refusal = None
        for login in self._logins(tried):
            try:
                self._use(login)
                return True
            except RegistryError as error:
                if not error.is_refusal:
                    raise
                tried.append(login)
                refusal = error
        if refusal:
            raise refusal
        return False

    def try_another(self, refused: str, tried: list[Login]) -> bool:
        """After a 401 or a 403 to a login: podman's may be stale, and Docker's fresh. `tried` is one request's own."""
        with self._lock:
            if refused not in self._login_of:
                return False
            tried.append(self._login_of[refused])
            if self.header in self._login_of and self._login_of[self.header] not in tried:
                return True
            try:
                return self._log_in(tried)
            except RegistryError:
                return False

    def renew(self, header: str, refused: str) -> None:
        """After a 401 with that challenge, to a request that had the header `refused`."""
        challenge = bearer_challenge(header)
        asked = set((challenge or {}).get("scope", "").split())
        with self._lock:
            self.stop_if_refused()
            if self.header not in (refused, "") and asked <= self._scopes:
                return
            self._challenge, self._scopes = challenge, self._scopes | asked
            try:
                if not self._log_in([]):
                    self._use(None)
            except RegistryError as error:
                self.note_refusal(error)
                raise

    def note_refusal(self, error: RegistryError) -> None:
        if error.status == 401:
            self._refusal = error, time.monotonic() + _REFUSAL_SECONDS

    def stop_if_refused(self) -> None:
        if self._refusal and time.monotonic() < self._refusal[1]:
            raise self._refusal[0]
