"""Signing a pushed image and attaching its SBOMs, with cosign. What an earlier release did is not done again."""

import base64
import json
import sys
from pathlib import Path
from typing import Any

from rayflake.registry.cosign import Key
from rayflake.registry.reference import Reference
from rayflake.supply_chain.sbom import CYCLONEDX_FILE, SPDX_FILE
from rayflake_core.errors import UserError

# In the signature, since a label would give each commit another digest.
REVISION = "org.opencontainers.image.revision"

_PREDICATES = {"spdxjson": SPDX_FILE, "cyclonedx": CYCLONEDX_FILE}
_SIGNATURE = "https://sigstore.dev/cosign/sign/v1"


def sign(image: Reference, sbom: Path, key: Key, commit: str | None) -> None:
    signatures = _statements(image, key, _SIGNATURE)
    commits = [each["subject"][0].get("annotations", {}).get(REVISION) for each in signatures]
    if not signatures or (commit and commit not in commits):
        doing = f"Signing, for commit {commit}" if commit else "Signing, for no commit: git knows none for the project"
        try:
            _add(doing, image, key, "sign", *([f"--annotations={REVISION}={commit}"] if commit else []))
        except UserError as error:
            if not signatures:
                raise
            # With immutable tags and no referrers API, a registry takes no further signature.
            print(f"rayflake: warning: it stays signed without commit {commit}, as {error}", file=sys.stderr)
    for kind, name in _PREDICATES.items():
        if json.loads((sbom / name).read_bytes()) not in [each["predicate"] for each in _statements(image, key, kind)]:
            _add(f"Attaching {name}", image, key, "attest", "--type", kind, "--predicate", str(sbom / name))
    print("Verifying", file=sys.stderr)
    _verify(image, key, "verify")


def _add(doing: str, image: Reference, key: Key, *command: str) -> None:
    print(doing, file=sys.stderr)
    key.sign(*command, str(image), failure=f"cosign could not {command[0]} {image}.")


def _verify(image: Reference, key: Key, *command: str) -> bytes:
    return key.public.verify(*command, str(image), failure=f"the signature of {image} does not verify.")


def _statements(image: Reference, key: Key, kind: str) -> list[dict[str, Any]]:
    """What our key has already said of the image, of one type."""
    try:
        envelopes = _verify(image, key, "verify-attestation", "--type", kind).splitlines()
    except UserError:
        return []
    return [json.loads(base64.b64decode(json.loads(envelope)["payload"])) for envelope in envelopes]
