"""How this machine reaches a server: through which proxy, and trusting whom. Docker's and podman's settings count."""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import urllib3

from rayflake.model.reading import toml_if_there
from rayflake.registry.faults import AT_ONCE
from rayflake.registry.reference import Reference

_CERTIFICATE_FOLDERS = ("~/.config/containers/certs.d", "/etc/containers/certs.d", "/etc/docker/certs.d")
_POOL = {"maxsize": 2 * AT_ONCE, "blocksize": 2**20}


def _registries_files() -> list[Path]:
    own, shared = Path("~/.config/containers/registries.conf").expanduser(), Path("/etc/containers/registries.conf")
    tops = [own] if own.is_file() else [shared, own]
    main = Path(os.environ.get("CONTAINERS_REGISTRIES_CONF") or tops[0])
    return [main, *(file for top in tops for file in sorted(Path(f"{top}.d").glob("*.conf")))]


def is_marked_insecure(reference: Reference) -> bool:
    """By containers-registries.conf(5)."""
    marked: dict[str, bool] = {}
    for settings in map(toml_if_there, _registries_files()):
        marked |= dict.fromkeys(settings.get("registries", {}).get("insecure", {}).get("registries", []), True)
        for entry in settings.get("registry", []):
            marked[entry.get("prefix") or entry.get("location", "")] = entry.get("insecure", False)
    fitting = [prefix for prefix in marked if f"{reference.name}/".startswith(f"{prefix}/")]
    return bool(fitting) and marked[max(fitting, key=len)]


def _tls_for(registry: str, *, verifies: bool) -> dict[str, object]:
    context = ssl.create_default_context()
    for folder in (Path(each, registry).expanduser() for each in _CERTIFICATE_FOLDERS):
        for authority in folder.glob("*.crt"):
            context.load_verify_locations(authority)
        for certificate in folder.glob("*.cert"):
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    # Python 3.13 would refuse many a company's own authority, which Docker and podman take.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = verifies
    if not verifies:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return {"ssl_context": context, "cert_reqs": ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE}


def _proxy_for(scheme: str, server: str) -> urllib3.util.Url | None:
    if Reference(server, "").is_on_loopback:
        return None
    # Imported late: it is slow to load.
    from urllib.request import getproxies, proxy_bypass

    proxy = None if proxy_bypass(server) else getproxies().get(scheme)
    return urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}") if proxy else None


def pool_for(scheme: str, server: str, registry: str, *, verifies: bool) -> urllib3.PoolManager:
    """`server` is the registry, or its login service or its storage."""
    options: dict[str, Any] = _POOL | (_tls_for(registry, verifies=verifies) if scheme == "https" else {})
    if (proxy := _proxy_for(scheme, server)) is None:
        return urllib3.PoolManager(**options)
    login = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth)) if proxy.auth else {}
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login, **options)
