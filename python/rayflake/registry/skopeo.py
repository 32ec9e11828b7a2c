"""How skopeo reaches a registry, for reading and for pushing alike."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rayflake.programs import output_of
from rayflake.registry.logins import login_environment
from rayflake.registry.reference import Reference
from rayflake_core.errors import UserError

_WANTS_LOGIN = re.compile(
    r"unauthorized|authentication required|access to the resource is denied|denied:|invalid username/password"
    r"|no basic auth|\b40[13] (Unauthorized|Forbidden)|StatusCode: 40[13]",
    re.IGNORECASE,
)


@contextmanager
def reaching(reference: Reference, side: str = "") -> Iterator[tuple[list[str], dict[str, str]]]:
    """Yields skopeo's options and variables. `side` is "src-" or "dest-" for a copy."""
    # Docker and cosign let a registry on this machine speak plain HTTP. skopeo has to be told.
    options = ["--retry-times=3", *([f"--{side}tls-verify=false"] if reference.is_on_loopback else [])]
    with login_environment(reference.registry) as variables:
        yield options, variables


def login_advice(reference: Reference, said: str) -> str:
    """Empty unless skopeo's words show that a login is what it lacks."""
    if not _WANTS_LOGIN.search(said):
        return ""
    registry = f" {reference.registry}" if reference.registry else ""
    return f"\nRun `docker login{registry}` or `podman login{registry}`, as a user who may use {reference.path}."


def digest_at(reference: Reference, skopeo: str | Path = "skopeo") -> str | None:
    """None if the registry has no such image, or will not say."""
    with reaching(reference) as (options, variables):
        command = ["inspect", "--raw", *options, f"docker://{reference}"]
        try:
            manifest = output_of(str(skopeo), *command, failure="", environment=variables)
        except UserError:
            return None
    return f"sha256:{hashlib.sha256(manifest).hexdigest()}"
