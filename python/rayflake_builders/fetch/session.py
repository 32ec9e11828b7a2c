"""Requests through the locked pip, which knows proxies, netrc and the user's settings."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pip._internal.commands import create_command
from pip._internal.exceptions import DiagnosticPipError
from pip._vendor.requests import Response
from pip._vendor.rich.text import Text

from rayflake_core.errors import BuildError, redact

_SYSTEM_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


class Session:
    """`access` is what `rayflake fetch` knows of a private index: url, username, password, verify and client_cert."""

    def __init__(self, access: dict[str, Any]) -> None:
        command: Any = create_command("download")
        options, _ = command.parse_args(["--no-cache-dir", "--no-input", "--retries=2"])
        self.indexes: list[str] = [] if options.no_index else [options.index_url, *options.extra_index_urls]
        self.find_links: list[str] = options.find_links
        self._session = command._build_session(options)
        self._access = access
        self._pips_bundle = options.cert

    def get(self, url: str, headers: dict[str, str]) -> Response:
        """Raises unless the answer is a success. Its body is still to be read."""
        # A token may stand as the user, with no password.
        login = self._access.get("username") or "", self._access.get("password") or ""
        # It goes to its own server alone, wherever that server's links point.
        auth = login if any(login) and urlsplit(url)[:2] == urlsplit(self._access["url"])[:2] else None
        verify, cert = self._authorities(url), self._access.get("client_cert")
        response: Response = self._session.get(url, headers=headers, auth=auth, stream=True, verify=verify, cert=cert)
        response.raise_for_status()
        return response

    def _authorities(self, url: str) -> str | bool | None:
        chosen = {"the index's own CA setting": self._access.get("verify"), "pip's `cert`": self._pips_bundle}
        chosen |= {name: os.environ.get(name) for name in _BUNDLE_VARIABLES}
        for source, bundle in chosen.items():
            if bundle is False:
                return False
            if bundle and isinstance(bundle, str):
                if url.startswith("https:") and not Path(bundle).exists():
                    raise BuildError(f"{source} is {bundle}, which does not exist. Name a file of CA certificates.")
                return bundle
        return str(_SYSTEM_CERTIFICATES) if _SYSTEM_CERTIFICATES.exists() else None


def describe(error: Exception) -> str:
    """Plain words with no password. pip's own errors keep their text apart, with markup for a terminal."""
    if not isinstance(error, DiagnosticPipError):
        return redact(str(error))
    parts = (Text.from_markup(part) if isinstance(part, str) else part for part in (error.message, error.context))
    return redact(": ".join(part.plain.strip() for part in parts if part))
