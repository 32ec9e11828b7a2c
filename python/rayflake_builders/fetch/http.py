"""Finding a file on the servers that may have it, and downloading the copy that has the locked hash."""

import hashlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from pip._internal.exceptions import PipError
from pip._internal.index.collector import IndexContent, parse_links
from pip._internal.models.link import Link
from pip._internal.network.utils import response_chunks
from pip._vendor.requests import RequestException
from pip._vendor.urllib3.exceptions import HTTPError

from rayflake_builders.conda.channel import channel_url
from rayflake_builders.fetch.session import Session, describe
from rayflake_core.errors import BuildError, redact

_Result = TypeVar("_Result")

_ATTEMPTS = 3
_ATTEMPTS_WHEN_BUSY = 6
_TOO_MANY_REQUESTS = 429
_FIX = (
    "Run the command again, or check the server's address, password and CA in pip's or your lock tool's settings. "
    "Nix alone sees none of those: before `nix build`, run `rayflake fetch`."
)


class _Failure(Exception):
    """One address gave nothing. Another may."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class Client:
    def __init__(self, access: dict[str, Any]) -> None:
        self._session = Session(access)

    def download(self, artifact: dict[str, Any], target: Path, fix: str = _FIX) -> bool:
        """False where every copy has another hash than the locked one. `target` is then one of those."""
        failures: list[_Failure] = []
        wrong = []
        for url in self._addresses(artifact, failures):
            try:
                sha256 = _with_retries(partial(self._save, url, target))
            except _Failure as failure:
                failures.append(failure)
                continue
            if artifact.get("sha256") in (None, sha256):
                return True
            wrong.append(f"{redact(url)} has the wrong hash")
        if failures:
            causes = "\n".join([*map(str, failures), *wrong])
            raise BuildError(f"could not download {artifact['file']}: {causes}\n{fix}")
        if not wrong:
            places = " or ".join(self._places(artifact)) or "any index, since pip is set to `no-index`"
            raise BuildError(
                f"{artifact['file']} is not on {redact(places)}. "
                f"Check the index, or lock another version with `rayflake lock --update {artifact['project']}`."
            )
        return False

    def _places(self, artifact: dict[str, Any]) -> dict[str, str]:
        """Each index or list of links that may have the file, with the page that would name it."""
        own = artifact.get("index")
        return {place: place for place in ([] if own else self._session.find_links)} | {
            index: f"{index.rstrip('/')}/{artifact['project']}/{'index.html' if index.startswith('file:') else ''}"
            for index in ([own] if own else self._session.indexes)
        }

    def _addresses(self, artifact: dict[str, Any], failures: list[_Failure]) -> Iterator[str]:
        """The likeliest first. An index is asked only when those before it have not served."""
        if artifact["kind"] in ("url", "release"):
            yield artifact["url"]
            return
        if artifact["kind"] == "conda":
            yield f"{channel_url()}{artifact['subdir']}/{artifact['file']}"
            return
        others = []
        for place, page in self._places(artifact).items():
            if folder := _folder_at(place, is_index=page != place):
                yield from [file.as_uri()] if (file := folder / artifact["file"]).is_file() else []
                continue
            try:
                links = _with_retries(partial(self._links, page))
            except _Failure as failure:
                if failure.status != 404:
                    failures.append(failure)
                continue
            for link in links:
                if link.filename == artifact["file"]:
                    stated = link.hash if link.hash_name == "sha256" else None
                    if stated is None or stated.lower() == artifact["sha256"]:
                        yield link.url_without_fragment
                    else:
                        others.append(link.url_without_fragment)
        # The page may be what is wrong; if not, the user is shown the hash that the file has now.
        yield from others

    def _links(self, page: str) -> list[Link]:
        page = page if "://" in page else Path(page).resolve().as_uri()
        with self._session.get(page, {"Accept": "application/vnd.pypi.simple.v1+json, text/html; q=0.1"}) as response:
            content_type = response.headers.get("Content-Type", "text/html")
            content = IndexContent(response.content, content_type, None, response.url, cache_link_parsing=False)
        try:
            return list(parse_links(content))
        except (ValueError, TypeError, AttributeError) as error:
            raise _Failure(f"{redact(page)} is not a page of a package index: {error}") from None

    def _save(self, url: str, target: Path) -> str:
        """Returns the file's SHA-256."""
        digest = hashlib.sha256()
        with self._session.get(url, {"Accept-Encoding": "identity"}) as response, target.open("wb") as file:
            # Undecoded: some servers call a .tar.gz gzip-encoded.
            for chunk in response_chunks(response, 2**20):
                file.write(chunk)
                digest.update(chunk)
            expected = response.headers.get("Content-Length", "")
            if expected.isdecimal() and file.tell() < int(expected):
                raise HTTPError(f"the connection closed after {file.tell()} of {expected} bytes")
        return digest.hexdigest()


def _folder_at(place: str, *, is_index: bool) -> Path | None:
    """The folder that one of pip's `find-links` names. pip passes over one that does not exist."""
    if is_index or place.startswith(("http:", "https:")):
        return None
    path = Path(unquote(urlsplit(place).path) if place.startswith("file:") else place).expanduser().resolve()
    return None if path.is_file() else path


def _with_retries(request: Callable[[], _Result]) -> _Result:
    """pip itself tries again after some answers, but not after a 429 that names no time, nor in mid-download."""
    attempt = 0
    while True:
        attempt += 1
        try:
            return request()
        except (IsADirectoryError, PermissionError) as error:
            raise _Failure(f"{error.filename}: {error.strerror}") from None
        except (RequestException, HTTPError, PipError) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            is_busy = status == _TOO_MANY_REQUESTS
            is_refusal = status is not None and status < 500 and not is_busy
            if is_refusal or attempt >= (_ATTEMPTS_WHEN_BUSY if is_busy else _ATTEMPTS):
                raise _Failure(describe(error), status) from None
            time.sleep(2 ** (attempt - 1))
