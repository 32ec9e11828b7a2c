"""One request to a registry: its login, its redirects and its time limit, and its failure in the registry's words."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from urllib.parse import urljoin, urlsplit

import urllib3
from msgspec import Struct
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, InvalidHeader, NewConnectionError, SSLError

from rayflake.documents import BadDocument, decode
from rayflake.registry.authorization import Authorization, TokenRequest
from rayflake.registry.faults import FEW_TRIES, MANY_TRIES, USUAL_TRIES, RegistryError
from rayflake.registry.logins import HUB, Login
from rayflake.registry.reference import Reference
from rayflake.registry.routes import is_marked_insecure, pool_for
from rayflake_core.audit.finding import printable
from rayflake_core.command_line import VERSION

# The longest silence that a request waits through.
SECONDS = 30.0
LARGEST_DOCUMENT = 2**24
_MOST_REDIRECTS = 10
_LONGEST_QUOTE = 500
_BUSY = (408, 500, 502, 503, 504)

# A stream is given as what opens it, since a request may be sent again with a login.
Body = bytes | Callable[[], Iterable[bytes]] | None


class _Complaint(Struct):
    code: str = ""
    message: str = ""
    detail: object = None


class _Complaints(Struct):
    errors: list[_Complaint]


def _named(method: str, url: str) -> str:
    """A query may hold a signature."""
    return f"{method} {url.partition('?')[0]}"


def _words_in(body: bytes) -> str:
    try:
        said = [
            ": ".join(map(str, filter(None, (e.code, e.message, e.detail)))) for e in decode(body, _Complaints).errors
        ]
    except BadDocument:
        said = [body.decode(errors="replace")]
    return printable(" ".join("; ".join(said).split())[:_LONGEST_QUOTE])


def _pause_asked_by(response: BaseHTTPResponse) -> float | None:
    with suppress(InvalidHeader):
        return urllib3.Retry().get_retry_after(response)
    return None


class Connection:
    def __init__(self, reference: Reference, *, to_push: bool) -> None:
        self._reference, self.registry = reference, reference.registry or HUB
        is_official = self.registry == HUB and "/" not in reference.path
        self.path = f"library/{reference.path}" if is_official else reference.path
        self._server = f"registry-1.{HUB}" if self.registry == HUB else self.registry
        self._is_insecure = reference.is_on_loopback or is_marked_insecure(reference)
        self._pools: dict[tuple[str, str], urllib3.PoolManager] = {}
        self.authorization = Authorization(
            self.registry, self.path, "pull,push" if to_push else "pull", self._token_from
        )
        self._has_answered = False

    @cached_property
    def _address(self) -> str:
        schemes = ["http", "https"] if self._reference.is_on_loopback else ["https", "http"]
        failures = []
        for scheme in schemes if self._is_insecure else ():
            try:
                with self._sent("GET", f"{scheme}://{self._server}/v2/", None, {}) as response:
                    # That is how a server that wants TLS answers plain HTTP.
                    if response.status != 400 or scheme == schemes[-1]:
                        return f"{scheme}://{self._server}/v2/{self.path}/"
            except RegistryError as error:
                failures.append(error)
        if failures:
            raise max(failures, key=lambda error: error.tries)
        return f"https://{self._server}/v2/{self.path}/"

    @contextmanager
    def _sent(
        self, method: str, url: str, body: Body, headers: Mapping[str, str], seconds: float = 0
    ) -> Iterator[BaseHTTPResponse]:
        try:
            scheme, server = urlsplit(url)[:2]
            if (scheme, server) not in self._pools:
                verifies = not (self._is_insecure and server == self._server)
                self._pools[scheme, server] = pool_for(scheme, server, self.registry, verifies=verifies)
            response = self._pools[scheme, server].request(
                method,
                url,
                body=body() if callable(body) else body,
                headers={"User-Agent": f"rayflake/{VERSION}", **headers},
                timeout=urllib3.Timeout(connect=SECONDS, read=SECONDS + seconds),
                retries=False,
                redirect=False,
                preload_content=False,
                decode_content=False,
            )
            self._has_answered = True
            try:
                yield response
                # Only a connection whose answer was read to its end can serve again.
                response.read(2**16)
            finally:
                response.close()
                response.release_conn()
        except (HTTPError, ValueError) as error:
            raise self._failure(_named(method, url), error) from None

    def _failure(self, request: str, error: Exception) -> RegistryError:
        if isinstance(error, NewConnectionError):
            cause = error.__cause__ or error
            return RegistryError(f"{request} failed: {cause}", tries=USUAL_TRIES if self._has_answered else FEW_TRIES)
        if isinstance(error, urllib3.exceptions.TimeoutError) or "timed out" in str(error):
            return RegistryError(f"{request} got no answer in time", tries=FEW_TRIES)
        if isinstance(error, SSLError) and not self._has_answered:
            fix = f"If its authority is your own, put that in /etc/containers/certs.d/{self.registry}/ca.crt"
            return RegistryError(f"{request} failed: {error}. {fix}")
        cause = error.args[-1] if error.args else error
        return RegistryError(f"{request} failed: {cause}", tries=USUAL_TRIES if isinstance(error, HTTPError) else 1)

    def _refusal(self, request: str, response: BaseHTTPResponse) -> RegistryError:
        status, words = response.status, _words_in(response.read(2**16))
        text = f"{request} was answered with {status} {response.reason}" + (f": {words}" if words else "")
        if status in (401, 403):
            registry = f" {self._reference.registry}" if self._reference.registry else ""
            text += f"\nRun `docker login{registry}` or `podman login{registry}`, as a user who may use {self.path}"
        tries = MANY_TRIES if status == 429 else USUAL_TRIES if status in _BUSY else 1
        return RegistryError(text, status=status, tries=tries, pause=_pause_asked_by(response))

    def _token_from(self, request: TokenRequest) -> bytes:
        method, url, body, headers = request
        for _ in range(_MOST_REDIRECTS):
            is_safe = urlsplit(url).scheme in ("https", urlsplit(self._address).scheme)
            if not is_safe or urlsplit(url).hostname != urlsplit(request.url).hostname:
                break
            with self._sent(method, url, body, headers) as response:
                if response.status == 200:
                    return response.read(LARGEST_DOCUMENT)
                if not (elsewhere := response.get_redirect_location()):
                    raise self._refusal(_named(method, url), response)
            url = urljoin(url, elsewhere)
        raise RegistryError(f"{self._reference.name} asks for a login at an address that is not safe")

    def _url_of(self, place: str, start: str) -> str:
        url = urljoin(start, place)
        # Behind a proxy that ends TLS, a registry may not know its own scheme.
        is_downgrade = self._address.startswith("https:") and url.startswith(f"http://{self._server}/")
        return url.replace("http:", "https:", 1) if is_downgrade else url

    @contextmanager
    def ask(
        self,
        method: str,
        place: str,
        body: Body = None,
        headers: Mapping[str, str] | None = None,
        *,
        accept: Collection[int] = (),
        more_seconds: float = 0,
    ) -> Iterator[BaseHTTPResponse]:
        """One try. It yields a success, or an answer with a status that is to be `accept`ed."""
        url, has_logged_in = self._url_of(place, self._address), False
        tried: list[Login] = []
        denial: RegistryError | None = None
        self.authorization.stop_if_refused()
        for _ in range(_MOST_REDIRECTS):
            # A login goes to the registry alone, and not to the storage that it redirects to.
            is_registry = _origin_of(url) == _origin_of(self._address)
            sent = self.authorization.header if is_registry else ""
            login = {"Authorization": sent} if sent else {}
            with self._sent(method, url, body, {**(headers or {}), **login}, more_seconds) as response:
                if response.status < 300 or response.status in accept:
                    yield response
                    return
                if elsewhere := response.get_redirect_location():
                    # With the same method: a presigned address is signed for one.
                    url = self._url_of(elsewhere, url)
                elif response.status == 401 and is_registry and not has_logged_in:
                    self.authorization.renew(response.headers.get("WWW-Authenticate", ""), sent)
                    has_logged_in = True
                else:
                    refusal = self._refusal(_named(method, url), response)
                    if response.status in (401, 403) and self.authorization.try_another(sent, tried):
                        denial = denial or (refusal if response.status == 403 else None)
                        continue
                    # A good login that lacks one right must not be blamed for a stale one that was tried after it.
                    if denial and response.status == 401:
                        raise denial
                    if sent.startswith("Basic"):
                        self.authorization.note_refusal(refusal)
                    raise refusal
        raise RegistryError(f"{_named(method, url)} is redirected without end")


def _origin_of(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
