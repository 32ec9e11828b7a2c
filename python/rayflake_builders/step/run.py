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
from urllib.parse import unquote

import msgspec

from rayflake_builders.step.changes import changes, snapshot
from rayflake_builders.step.container import require_namespaces, run_in
from rayflake_builders.step.leaks import refuse_leaks
from rayflake_builders.step.leftovers import Leftovers
from rayflake_builders.step.root import remove, unpack
from rayflake_builders.step.spec import Spec, StepRun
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
    r"(?i:(https?|no|all)_proxy)|HF_ENDPOINT|HF_HUB_(DISABLE_XET|\w+_TIMEOUT)"
    r"|(PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX"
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


def _given_secrets(step: StepRun) -> dict[str, str]:
    for name in (name for name in step.secrets if not os.environ.get(name)):
        raise BuildError(
            f"the step `{step.name}` needs the secret {name}. Set that variable. Under a Nix daemon only "
            "`rayflake build` and `rayflake fetch` can pass it on."
        )
    return {name: os.environ[name] for name in step.secrets}


def _hidden(secrets: Mapping[str, str], routes: Mapping[str, str]) -> dict[str, bytes]:
    values = {}
    for name, value in routes.items():
        # One variable may list several addresses, and a program may save a password without its escapes.
        logins = re.findall(r"://(?:[^/@:]*:)?([^/@]+)@", value)
        for number, login in enumerate(dict.fromkeys([*logins, *map(unquote, logins)]), start=1):
            values[name if number == 1 else f"{name}#{number}"] = login
    values |= secrets
    return {name: os.fsencode(value.strip()) for name, value in values.items() if len(value) >= _SHORTEST_SECRET}


def _run(step: StepRun, spec: Spec, root: Path, result: Path) -> None:
    secrets = _given_secrets(step)
    require_namespaces(step.name)
    unpack(spec.layers, root)
    if spec.files:
        copy_tree(spec.files, root / "workspace")
        for file in (root / "workspace").rglob("*"):
            os.utime(file, (FILE_TIME, FILE_TIME), follow_symlinks=False)
    make_room(root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    routes = _connect(root) if step.network else {}
    summaries = (json.loads((layer / "summary.json").read_bytes()) for layer in spec.layers)
    environment, hidden = step.environment.settled(summaries), _hidden(secrets, routes)

    # For what an earlier step has installed.
    run_in(root, "ldconfig -X &>/dev/null", environment | {"PATH": "/usr/sbin"}, {}, network=False)
    before = snapshot(root, is_leftover := Leftovers(root, environment))
    time.sleep(_TICK)
    variables = environment | _SAME_EACH_TIME | routes | secrets
    if status := run_in(root, step.run, variables, hidden, network=step.network):
        offline = "" if step.network else " It has no network, and of the project only what its `files` name."
        raise BuildError(f"the step `{step.name}` ended with status {status}; its output is above.{offline}")
    after = snapshot(root, is_leftover)
    written = changes(step.name, root, before, after, step.ids, ["/home/ray", "/workspace"])
    if spec.libstdcxx:
        ctypes.CDLL(spec.libstdcxx)
    refuse_leaks(step.name, written, hidden, step.ignored)
    with result.open("wb") as tar:
        tar.writelines(tar_chunks(members_of(written)))


def build(spec: Spec, out: Path) -> None:
    step, scratch = msgspec.json.decode(spec.step, type=StepRun), Path(tempfile.mkdtemp(dir=Path.cwd()))
    try:
        _run(step, spec, scratch / "root", result := scratch / "result")
        if step.sha256 and sha256_of(result) != step.sha256:
            raise BuildError(
                f"the step `{step.name}` wrote other bytes than rayflake.lock records:\n"
                f"{differences(step.listing, listing_of(result))}\n"
                f"Pin what it downloads, or take the new files with `rayflake lock --update {step.name}`."
            )
        shutil.move(result, out)
    finally:
        remove(scratch)
