"""Whose entries a build may take. An entry can put any file into the image, so this is who can change the image."""

from collections.abc import Sequence
from dataclasses import dataclass

from rayflake.registry.cosign import Key, PublicKey, open_key, open_public_key
from rayflake.registry.reference import Reference
from rayflake_core.errors import UserError


@dataclass(frozen=True)
class Source:
    repository: Reference
    # One of these must have signed an entry. None trusts whoever can push to the repository.
    signers: Sequence[PublicKey] | None


def signer_for(destinations: Sequence[Reference], key: str | None) -> Key | None:
    if key is not None and not destinations:
        raise UserError("--sign-layers signs what is pushed. Add --to docker://REGISTRY/NAME, or leave it out.")
    return None if key is None else open_key(key, "--sign-layers")


def sources_for(
    destinations: Sequence[Reference],
    named: Sequence[Reference],
    public_keys: Sequence[str],
    own_key: Key | None = None,
) -> list[Source]:
    """The `destinations`, and then what --reuse has `named`. `own_key` is the one that this build signs with."""
    if public_keys and not named:
        raise UserError("--reuse-key is for the repositories that --reuse names. Add --reuse REF, or leave it out.")
    signers = [open_public_key(address, "--reuse-key") for address in public_keys]
    if own_key:
        signers.append(own_key.public)
    # A build that signs would vouch for whatever it took, so it takes nothing unsigned even from its destination.
    sources = {each.name: Source(each, signers if own_key else None) for each in destinations}
    for each in named:
        if signers:
            sources[each.name] = Source(each, signers)
        elif each.name not in sources:
            raise UserError(
                f"--reuse {each.name}: that is not the destination, so only signed layers are taken from it. "
                "Add `--reuse-key cosign.pub` here, and `--sign-layers cosign.key` to the build that pushes there. "
                "`cosign generate-key-pair` makes both files."
            )
    return list(sources.values())
