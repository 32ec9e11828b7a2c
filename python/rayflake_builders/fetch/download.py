"""The one downloader. Nix runs it for each artifact; `bootstrap` and the CLI run it as the user."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from rayflake_builders.fetch.git_archive import write_archive
from rayflake_builders.fetch.http import Client
from rayflake_builders.fetch.release_archive import how_to_supply, local_copy, unpack
from rayflake_core.errors import BuildError
from rayflake_core.variables import VARIABLE, conceal, expand

_RELOCK = (
    "Either the lock was edited or the server's file changed. Restore the lock, or, if you trust the new "
    "file, clear Poetry's or uv's cache and run `rayflake lock --update NAME`."
)


def _check_hash(artifact: dict[str, Any], target: Path) -> None:
    with target.open("rb") as file:
        actual = hashlib.file_digest(file, "sha256").hexdigest()
    if actual != artifact["sha256"]:
        target.unlink()
        fix = how_to_supply(artifact) if artifact["kind"] == "release" else _RELOCK
        if "setting" in artifact:
            fix = f"If you trust the file, mend its `sha256` in the `{artifact['setting']}` setting."
        raise BuildError(
            f"{artifact['file']} has the wrong hash.\n  locked: {artifact['sha256']}\n  got:    {actual}\n{fix}"
        )


def _get_release(artifact: dict[str, Any], target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        archive = local_copy(artifact)
        if archive is None:
            archive = Path(scratch, "archive")
            Client({}).download(artifact, archive, how_to_supply(artifact))
        if "narHash" in artifact:
            # GitHub promises the content of a tag's archive, not its bytes. Nix checks the folder.
            unpack(artifact, archive, target)
        else:
            shutil.copyfile(archive, target)
            _check_hash(artifact, target)


def download_unchecked(artifact: dict[str, Any], target: Path, client: Client | None = None) -> bool:
    """Returns whether the file was seen to have the locked hash."""
    addresses = {key: artifact[key] for key in ("url", "index") if artifact.get(key)}
    expanded = artifact | {key: expand(address) for key, address in addresses.items()}
    try:
        if artifact["kind"] == "git":
            write_archive(expanded["url"], artifact["commit"], target)
            return False
        return (client or Client(artifact.get("access", {}))).download(expanded, target)
    except BuildError as error:
        raise BuildError(conceal(str(error), VARIABLE.findall(" ".join(addresses.values())))) from None


def download(artifact: dict[str, Any], target: Path, client: Client | None = None) -> None:
    if artifact["kind"] == "release":
        _get_release(artifact, target)
    elif not download_unchecked(artifact, target, client):
        _check_hash(artifact, target)


def build(spec: dict[str, Any], out: Path) -> None:
    if "tool" in spec:
        os.environ["PATH"] = f"{spec['tool']}/bin"
    download(spec, out)
