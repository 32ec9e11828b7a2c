"""cosign's keys, and signatures of a few bytes. Neither needs a service of Sigstore's."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

from rayflake.documents import BadDocument, decode
from rayflake.programs import output_of
from rayflake_core.errors import UserError

_BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json"
# By cosign's flag, a file that names no service. Without the first it enters even a signature made with a key in the
# public log, and the image's name with it. Without the second it downloads Sigstore's roots.
_NO_SERVICES = {
    "signing-config": {
        "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
        "rekorTlogConfig": {},
        "tsaConfig": {},
    },
    "trusted-root": {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"},
}
_OLDEST = (3, 0, 4)
_PUBLIC_KEY = "RAYFLAKE_PUBLIC_KEY"


class _Digest(msgspec.Struct):
    algorithm: str
    digest: str


class _Signature(msgspec.Struct, rename="camel"):
    message_digest: _Digest
    signature: str


class _Bundle(msgspec.Struct, rename="camel"):
    message_signature: _Signature


@dataclass(frozen=True)
class PublicKey:
    # As cosign's --key takes it, with the variables that it refers to.
    address: str
    variables: dict[str, str]

    def verify(self, *command: str | Path, failure: str) -> bytes:
        options = f"--key={self.address}", "--insecure-ignore-tlog"
        return output_of("cosign", *command, *options, failure=failure, environment=self.variables)

    def has_signed(self, content: bytes, signature: str) -> bool:
        try:
            _verify_bytes(self, content, decode(signature.encode(), _Signature))
        except (BadDocument, UserError):
            return False
        return True


@dataclass(frozen=True)
class Key:
    private: str
    public: PublicKey

    def sign(self, *command: str | Path, failure: str) -> None:
        with _folder_with(**{flag: json.dumps(content).encode() for flag, content in _NO_SERVICES.items()}) as folder:
            offline = [f"--{flag}={folder}/{flag}" for flag in _NO_SERVICES]
            output_of("cosign", *command, "--yes", f"--key={self.private}", *offline, failure=failure)

    def signature_of(self, content: bytes, failure: str) -> str:
        with _folder_with(content=content) as folder:
            self.sign("sign-blob", f"--bundle={folder}/bundle", folder / "content", failure=failure)
            return msgspec.json.encode(decode((folder / "bundle").read_bytes(), _Bundle).message_signature).decode()


@contextmanager
def _folder_with(**files: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        yield Path(folder)


def _verify_bytes(key: PublicKey, content: bytes, signature: _Signature) -> None:
    # The bundle is made here, since one from a registry could bring a key or a certificate of its own.
    bundle = {"mediaType": _BUNDLE, "verificationMaterial": {"publicKey": {}}, "messageSignature": signature}
    with _folder_with(content=content, bundle=msgspec.json.encode(bundle)) as folder:
        key.verify("verify-blob", f"--bundle={folder}/bundle", folder / "content", failure="")


@cache
def require_cosign() -> None:
    said = output_of("cosign", "version", failure="cosign does not start.").decode(errors="replace")
    # One that was built from a commit names no release.
    found = re.search(r"GitVersion:\s*v?(\d+)\.(\d+)\.(\d+)", said)
    if found and tuple(map(int, found.groups())) < _OLDEST:
        raise UserError(
            f"cosign {'.'.join(found.groups())} is on PATH, and only {'.'.join(map(str, _OLDEST))} or later verifies "
            "with a key and no network. Upgrade it, or run rayflake from its flake: `nix run FLAKE#rayflake -- ...`."
        )


def open_key(address: str, flag: str) -> Key:
    """Proves that the key opens, before the minutes that a build and a push take."""
    require_cosign()
    failure = (
        f"the key that {flag} names does not open. Give a file from `cosign generate-key-pair`, with its password in "
        "COSIGN_PASSWORD, or env://VARIABLE, or the address of a key in a KMS."
    )
    public = output_of("cosign", "public-key", f"--key={address}", failure=failure).decode()
    return Key(address, PublicKey(f"env://{_PUBLIC_KEY}", {_PUBLIC_KEY: public}))


def open_public_key(address: str, flag: str) -> PublicKey:
    require_cosign()
    key = PublicKey(address, {})
    try:
        # cosign has no command that only loads a public key. It does so before it looks at a signature.
        _verify_bytes(key, b"", _Signature(_Digest("SHA2_256", ""), ""))
    except UserError as error:
        _, is_the_keys_fault, cause = str(error).rpartition("loading public key: ")
        if is_the_keys_fault:
            raise UserError(
                f"the key that {flag} names does not open: {cause}\nGive the .pub file from "
                "`cosign generate-key-pair`, or env://VARIABLE, or the address of a key in a KMS."
            ) from None
    return key
