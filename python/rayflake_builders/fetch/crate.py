"""Downloading a crate. cargo says from where, so a mirror in the user's cargo settings counts."""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from rayflake_builders.fetch.http import Client
from rayflake_core.errors import BuildError, redact

# Resolving any dependency has cargo fetch its registry's own settings.
_MANIFEST = '[package]\nname = "probe"\nedition = "2021"\n[lib]\npath = "x"\n[dependencies]\ncfg-if = "*"\n'
_CERTIFICATES = Path(os.environ.get("SSL_CERT_FILE") or "/etc/ssl/certs/ca-certificates.crt")
_MARKERS = ("{crate}", "{version}", "{prefix}", "{lowerprefix}", "{sha256-checksum}")


@cache
def _template(toolchain: str) -> str:
    users = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "Cargo.toml").write_text(_MANIFEST)
        for name in ("config.toml", "config", "credentials.toml"):
            if (users / name).is_file():
                Path(scratch, name).symlink_to(users / name)
        variables = {"CARGO_HTTP_CAINFO": str(_CERTIFICATES)} if _CERTIFICATES.exists() else {}
        variables |= os.environ | {"CARGO_HOME": scratch, "RUSTC": f"{toolchain}/bin/rustc"}
        command = [f"{toolchain}/bin/cargo", "generate-lockfile"]
        said = subprocess.run(command, cwd=scratch, env=variables, capture_output=True, text=True).stderr
        for settings in Path(scratch).glob("registry/index/*/config.json"):
            return str(json.loads(settings.read_bytes())["dl"])
    raise BuildError(
        f"cargo could not reach its registry: {redact(said.strip())}\nName a sparse mirror in {users}/config.toml. "
        "Nix alone doesn't see that: before `nix build`, run `rayflake fetch`."
    )


def address_of(template: str, name: str, version: str, sha256: str) -> str:
    """As the Cargo Book's "Registry Index" has it."""
    if not any(marker in template for marker in _MARKERS):
        return f"{template}/{name}/{version}/download"
    prefix = {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    for marker, value in zip(_MARKERS, (name, version, prefix, prefix.lower(), sha256), strict=True):
        template = template.replace(marker, value)
    return template


def as_download(crate: dict[str, Any]) -> dict[str, Any]:
    address = address_of(_template(crate["toolchain"]), crate["name"], crate["version"], crate["sha256"])
    return crate | {"kind": "url", "url": address}


def build(spec: dict[str, Any], out: Path) -> None:
    # Nix checks the hash.
    Client({}).download(as_download(spec), out)
