"""How this machine reaches a server: through which proxy, and trusting whom. Docker's and podman's settings count."""

import glob
import ipaddress
import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from rayflake.model.reading import toml_if_there
from rayflake.registry.faults import AT_ONCE, RegistryError
from rayflake.registry.reference import Reference

# The last is Docker Desktop's.
_CERTIFICATE_FOLDERS = (
    "~/.config/containers/certs.d",
    "/etc/containers/certs.d",
    "/etc/docker/certs.d",
    "~/.docker/certs.d",
)
_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
_POOL = {"maxsize": 2 * AT_ONCE, "blocksize": 2**20}


def _files_like(pattern: str) -> list[Path]:
    """A container's user may have no home, or one that they cannot enter."""
    return [Path(each) for each in sorted(glob.glob(os.path.expanduser(pattern))) if os.access(each, os.R_OK)]  # noqa: PTH111, PTH207


def _registries_files() -> list[Path]:
    own, shared = "~/.config/containers/registries.conf", "/etc/containers/registries.conf"
    tops = [own] if _files_like(own) else [shared, own]
    main = glob.escape(os.environ.get("CONTAINERS_REGISTRIES_CONF", "")) or tops[0]
    return [file for pattern in (main, *(f"{top}.d/*.conf" for top in tops)) for file in _files_like(pattern)]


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
    # A Python that isn't the system's own may know none of the system's authorities.
    for bundle in [file for each in _BUNDLES for file in _files_like(each)][:1]:
        context.load_verify_locations(bundle)
    for folder in (f"{each}/{glob.escape(registry)}" for each in _CERTIFICATE_FOLDERS):
        for authority in _files_like(f"{folder}/*.crt"):
            context.load_verify_locations(authority)
        for certificate in _files_like(f"{folder}/*.cert"):
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    # Python 3.13 would refuse many a company's own authority, which Docker and podman take.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = verifies
    if not verifies:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return {"ssl_context": context, "cert_reqs": ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE}


def _is_in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def proxy_for(scheme: str, server: str) -> urllib3.util.Url | None:
    """As Docker reads the variables: NO_PROXY may hold networks, and names that start with a star."""
    if Reference(server, "").is_on_loopback:
        return None
    # Imported late: it is slow to load.
    from urllib.request import getproxies, proxy_bypass

    proxies, host = getproxies(), urlsplit(f"//{server}").hostname or ""
    exempt = [each.strip().lower() for each in proxies.get("no", "").split(",")]
    is_exempt = any(_is_in_network(host, each) or (each[:2] == "*." and host.endswith(each[1:])) for each in exempt)
    if is_exempt or proxy_bypass(server) or not (proxy := proxies.get(scheme)):
        return None
    try:
        return urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    except ValueError:
        # The parser's own words would show the password.
        raise RegistryError(
            f"{scheme.upper()}_PROXY is no address. In its password, write a sign such as # as %23."
        ) from None


def pool_for(scheme: str, server: str, registry: str, *, verifies: bool) -> urllib3.PoolManager:
    """`server` is the registry, or its login service or its storage."""
    options: dict[str, Any] = _POOL | (_tls_for(registry, verifies=verifies) if scheme == "https" else {})
    if (proxy := proxy_for(scheme, server)) is None:
        return urllib3.PoolManager(**options)
    login = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth)) if proxy.auth else {}
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login, **options)
