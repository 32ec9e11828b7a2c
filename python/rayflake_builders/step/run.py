"""Runs a step on the layers below it. The result is a tar of what it wrote."""

import ctypes
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rayflake_builders.image.config import settled_environment
from rayflake_builders.step.changes import changes, snapshot
from rayflake_builders.step.container import require_namespaces, run_in
from rayflake_builders.step.leaks import refuse_leaks
from rayflake_builders.step.leftovers import Leftovers
from rayflake_builders.step.root import remove, unpack
from rayflake_core.errors import BuildError
from rayflake_core.layers.step_results import differences, listing_of, sha256_of
from rayflake_core.layers.tar import FILE_TIME, members_of, tar_chunks
from rayflake_core.trees import copy_tree, make_room

_SAME_EACH_TIME = {
    "USER": "root",
    "SOURCE_DATE_EPOCH": str(FILE_TIME),
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "TZ": "UTC",
    # There is no user but root to give a file to.
    "TAR_OPTIONS": "--no-same-owner",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    # uv would note in a package's metadata when it was cached.
    "UV_NO_INSTALLER_METADATA": "1",
}
# How this machine reaches the network. They may hold a password.
_ROUTES = re.compile(
    r"(?i:(https?|no|all)_proxy)|HF_ENDPOINT|HF_HUB_(DISABLE_XET|\w+_TIMEOUT)|PIP_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX"
)
_TRUSTING = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT")
_CERTIFICATES = "/run/ca-certificates.crt"
# A shorter text would be found by chance.
_SHORTEST_SECRET = 6
# Longer than a tick of the clock that stamps files.
_TICK = 0.02


def _connect(root: Path) -> dict[str, str]:
    """Gives the root this machine's name servers and authorities. Returns the variables to go with them."""
    for file in filter(Path.exists, map(Path, ("/etc/resolv.conf", "/etc/hosts"))):
        shutil.copyfile(file, make_room(root / file.relative_to("/")))
    variables = {name: value for name, value in os.environ.items() if _ROUTES.fullmatch(name)}
    named = (os.environ.get(name) for name in ("NIX_SSL_CERT_FILE", *_TRUSTING))
    usual = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
    if bundle := next((each for each in (*named, *usual) if each and Path(each).is_file()), None):
        shutil.copyfile(bundle, make_room(root / _CERTIFICATES.lstrip("/")))
        variables |= dict.fromkeys(_TRUSTING, _CERTIFICATES)
    return variables


def _given_secrets(spec: dict[str, Any]) -> dict[str, str]:
    for name in (name for name in spec["secrets"] if not os.environ.get(name)):
        raise BuildError(
            f"the step `{spec['name']}` needs the secret {name}. Set that variable. Under a Nix daemon only "
            "`rayflake build` and `rayflake fetch` can pass it on."
        )
    return {name: os.environ[name] for name in spec["secrets"]}


def _hidden(secrets: Mapping[str, str], routes: Mapping[str, str]) -> dict[str, bytes]:
    logins = {name: re.search(r"://(?:[^/@:]*:)?([^/@]+)@", value) for name, value in routes.items()}
    values = {name: login[1] for name, login in logins.items() if login} | dict(secrets)
    return {name: os.fsencode(value.strip()) for name, value in values.items() if len(value) >= _SHORTEST_SECRET}


def _run(spec: dict[str, Any], root: Path, result: Path) -> None:
    secrets = _given_secrets(spec)
    require_namespaces()
    unpack(list(map(Path, spec["layers"])), root)
    if spec["files"]:
        copy_tree(Path(spec["files"]), root / "workspace")
        for file in (root / "workspace").rglob("*"):
            os.utime(file, (FILE_TIME, FILE_TIME), follow_symlinks=False)
    make_room(root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    routes = _connect(root) if spec["network"] else {}
    environment, hidden = settled_environment(spec["environment"]), _hidden(secrets, routes)

    # For what an earlier step has installed.
    run_in(root, "ldconfig -X &>/dev/null", environment | {"PATH": "/usr/sbin"}, {}, network=False)
    before = snapshot(root, is_leftover := Leftovers(root, environment))
    time.sleep(_TICK)
    variables = environment | _SAME_EACH_TIME | routes | secrets
    if status := run_in(root, spec["run"], variables, hidden, network=spec["network"]):
        offline = "" if spec["network"] else " It has no network, and of the project only what its `files` name."
        raise BuildError(f"the step `{spec['name']}` ended with status {status}; its output is above.{offline}")
    after = snapshot(root, is_leftover)
    written = changes(spec["name"], root, before, after, spec["ids"], ["/home/ray", "/workspace"])
    # The rule set for secrets needs it, and the seed has none.
    ctypes.CDLL(spec["libstdcxx"])
    refuse_leaks(spec["name"], written, hidden, spec["ignored"])
    with result.open("wb") as tar:
        tar.writelines(tar_chunks(members_of(written)))


def build(spec: dict[str, Any], out: Path) -> None:
    scratch = Path(tempfile.mkdtemp(dir=Path.cwd()))
    try:
        _run(spec, scratch / "root", result := scratch / "result")
        if (locked := json.loads(spec["locked"])) and sha256_of(result) != locked["sha256"]:
            raise BuildError(
                f"the step `{spec['name']}` wrote other bytes than rayflake.lock records:\n"
                f"{differences(locked['files'], listing_of(result))}\n"
                f"Pin what it downloads, or take the new files with `rayflake lock --update {spec['name']}`."
            )
        shutil.move(result, out)
    finally:
        remove(scratch)
