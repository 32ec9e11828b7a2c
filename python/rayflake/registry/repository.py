"""The few requests to a registry that skopeo has no command for: single blobs, mounts, and a cache's manifests."""

import base64
import hashlib
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin, urlsplit
from urllib.request import HTTPSHandler, OpenerDirector, Request, build_opener

from msgspec import Struct

from rayflake.documents import decode
from rayflake.registry.logins import HUB, login_for
from rayflake.registry.reference import Reference

_ATTEMPTS = 3
_SECONDS = 60
_LARGEST_DOCUMENT = 2**24
_CERTIFICATE_FOLDERS = ("~/.config/containers/certs.d", "/etc/containers/certs.d", "/etc/docker/certs.d")


class _Grant(Struct):
    token: str | None = None
    access_token: str | None = None


class _TagList(Struct):
    tags: list[str] | None = None


class RegistryError(Exception):
    """The registry could not be asked, or refused. It is never a reason to stop a build."""


class Repository:
    def __init__(self, reference: Reference) -> None:
        self.name, self._reference = reference.name, reference
        self.registry = reference.registry or HUB
        is_official = self.registry == HUB and "/" not in reference.path
        self.path = f"library/{reference.path}" if is_official else reference.path
        self._authorization = ""

    @cached_property
    def _opener(self) -> OpenerDirector:
        context = ssl.create_default_context()
        for folder in (Path(each, self.registry).expanduser() for each in _CERTIFICATE_FOLDERS):
            for authority in folder.glob("*.crt"):
                context.load_verify_locations(authority)
            for certificate in folder.glob("*.cert"):
                context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        return build_opener(HTTPSHandler(context=context))

    @cached_property
    def _address(self) -> str:
        host = f"registry-1.{HUB}" if self.registry == HUB else self.registry
        return f"{'http' if self._reference.is_on_loopback else 'https'}://{host}/v2/{self.path}/"

    @cached_property
    def _login(self) -> tuple[str, str] | None:
        return login_for(self.registry)

    def _answer_challenge(self, challenge: str, more_scopes: list[str]) -> str:
        basic = f"Basic {base64.b64encode(':'.join(self._login).encode()).decode()}" if self._login else ""
        if not challenge.lower().startswith("bearer"):
            return basic
        given = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        scopes = [*given.get("scope", f"repository:{self.path}:pull").split(), *more_scopes]
        realm, service = given.get("realm", ""), [("service", given.get("service", ""))]
        if urlsplit(realm).scheme not in ("https", urlsplit(self._address).scheme):
            raise RegistryError(f"{self.name} asks for a login at an address that is not safe")
        if self._login and self._login[0] == "<token>":
            form = {"grant_type": "refresh_token", "refresh_token": self._login[1], "client_id": "rayflake"}
            request = Request(realm, urlencode([*service, *form.items(), ("scope", " ".join(scopes))]).encode())
        else:
            request = Request(f"{realm}?{urlencode(service + [('scope', scope) for scope in scopes])}")
            if basic:
                request.add_unredirected_header("Authorization", basic)
        with self._opener.open(request, timeout=_SECONDS) as response:
            grant = decode(response.read(_LARGEST_DOCUMENT), _Grant)
        return f"Bearer {grant.token or grant.access_token}"

    def _open(self, request: Request, more_scopes: list[str]) -> HTTPResponse | None:
        challenged = False
        for attempt in range(1, _ATTEMPTS + 2):
            # A login goes to the registry alone, and not to the storage that it redirects to.
            if self._authorization and urlsplit(request.full_url)[:2] == urlsplit(self._address)[:2]:
                request.add_unredirected_header("Authorization", self._authorization)
            try:
                response: HTTPResponse = self._opener.open(request, timeout=_SECONDS)
            except HTTPError as error:
                error.close()
                if error.code == 404:
                    return None
                if error.code == 401 and not challenged:
                    challenged = True
                    self._authorization = self._answer_challenge(error.headers.get("WWW-Authenticate", ""), more_scopes)
                elif (error.code == 429 or error.code >= 500) and attempt < _ATTEMPTS:
                    time.sleep(attempt / 2)
                else:
                    raise
            else:
                return response
        return None

    @contextmanager
    def _ask(
        self, method: str, place: str, data: bytes | None = None, scopes: list[str] | None = None, **headers: str
    ) -> Iterator[HTTPResponse | None]:
        """Yields None for what the registry doesn't have."""
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        try:
            response = self._open(Request(urljoin(self._address, place), data, named, method=method), scopes or [])
            try:
                yield response
            finally:
                if response:
                    response.close()
        except (OSError, HTTPException, ValueError) as error:
            raise RegistryError(f"{self.name} answered a request with: {error}") from None

    def tags(self) -> list[str]:
        tags: list[str] = []
        place, seen = "tags/list?n=1000", set()
        while place and place not in seen:
            seen.add(place)
            with self._ask("GET", place) as response:
                if response is None:
                    break
                tags += decode(response.read(_LARGEST_DOCUMENT), _TagList).tags or []
                following = re.match(r"\s*<([^>]+)>", response.headers.get("Link", ""))
            place = following[1] if following else ""
        return tags

    def manifest(self, tag: str) -> bytes | None:
        with self._ask("GET", f"manifests/{tag}", Accept="application/vnd.oci.image.manifest.v1+json") as response:
            return response.read(_LARGEST_DOCUMENT) if response else None

    def has_blob(self, digest: str, size: int) -> bool:
        with self._ask("HEAD", f"blobs/{digest}") as response:
            return response is not None and response.headers.get("Content-Length", str(size)) == str(size)

    def blob(self, digest: str, largest: int) -> bytes | None:
        """None too for one that is not what its digest says."""
        with self._ask("GET", f"blobs/{digest}") as response:
            content = response.read(largest) if response else b""
        return content if digest == f"sha256:{hashlib.sha256(content).hexdigest()}" else None

    def download(self, digest: str, size: int, file: Path) -> bool:
        found = hashlib.sha256()
        with self._ask("GET", f"blobs/{digest}") as response, file.open("wb") as output:
            while response and output.tell() <= size and (chunk := response.read(2**20)):
                found.update(chunk)
                output.write(chunk)
        return digest == f"sha256:{found.hexdigest()}"

    def mount(self, digest: str, source: "Repository") -> bool:
        """Has the registry give this repository a blob of another."""
        if source.registry != self.registry:
            return False
        place = f"blobs/uploads/?{urlencode({'mount': digest, 'from': source.path})}"
        scopes = [f"repository:{self.path}:pull,push", f"repository:{source.path}:pull"]
        with self._ask("POST", place, b"", scopes) as response:
            return response is not None and response.status == 201

    def upload(self, content: bytes) -> None:
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        if self.has_blob(digest, len(content)):
            return
        with self._ask("POST", "blobs/uploads/", b"") as started:
            place = started.headers.get("Location", "") if started else ""
        place += f"{'&' if '?' in place else '?'}{urlencode({'digest': digest})}"
        self._put(place, content, "application/octet-stream")

    def put_manifest(self, tag: str, content: bytes, media_type: str) -> None:
        self._put(f"manifests/{tag}", content, media_type)

    def _put(self, place: str, content: bytes, media_type: str) -> None:
        with self._ask("PUT", place, content, Content_Type=media_type) as response:
            if response is None:
                raise RegistryError(f"{self.name} does not exist")
