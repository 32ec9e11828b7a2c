"""Pushing small layouts to a real registry behind registry_gate.py."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from support import offline, registry_gate
from support.layouts import inventory, native, write_layout
from support.sboms import write_sboms

GATE = "127.0.0.1:5001"
PYTHON = native("python", "3.13.16")
# The commands' own last steps, on a layout that needs no build.
CALL = """
import sys
from pathlib import Path
from rayflake_core.errors import UserError
from rayflake.registry import connection
from rayflake.registry.copy import push_image
from rayflake.registry.reference import parse_reference
from rayflake.registry.repository import Repository
from rayflake.registry.cosign import open_key
from rayflake.registry.image import Layout
from rayflake.supply_chain.release.publish import parse_repository, publish
connection.SECONDS = {seconds}
try:
    print({call})
except UserError as error:
    sys.exit(str(error))
"""


class Site:
    """A user's folder and a repository of their own, with no other route out."""

    seconds = 30

    def __init__(self, folder, network, gate):
        self.folder, self.network, self.set_rules, self.requests = folder, network, gate.set_rules, gate.requests
        self.repository = f"{GATE}/team/{'-'.join(re.findall('[a-z0-9]+', folder.name.lower()))}"
        own = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "XDG_CONFIG_HOME": folder}
        self.env = os.environ | own | {"COSIGN_PASSWORD": "test", "PATH": f"{folder}:{os.environ['PATH']}"}
        for name in ("DOCKER_CONFIG", "REGISTRY_AUTH_FILE"):
            self.env.pop(name, None)
        self.set_rules()

    def run(self, *command, **options):
        return offline.run(*command, network=self.network, cwd=self.folder, env=self.env, **options)

    def image(self, name, **options):
        return write_layout(self.folder / name, {"code": {"/a": name.encode()}}, [PYTHON], **options)

    def push(self, image, **options):
        target = f"parse_reference('{self.repository}:v1')"
        call = f"push_image(Path('{image}'), {target}, Repository({target}, to_push=True), {{}})"
        return self.run(sys.executable, "-c", CALL.format(call=call, seconds=self.seconds), **options)

    def release(self, image, tags=(), commit=None, variant=None, **options):
        if not (self.folder / "cosign.key").exists():
            self.run("cosign", "generate-key-pair")
            write_sboms({"inventory": inventory(PYTHON), "wheels": {}}, self.folder / "sbom")
        what = f"Layout('image', Path('{image}')), Path('sbom'), parse_repository('{self.repository}')"
        call = f"*publish({what}, open_key('cosign.key', '--key'), {tags!r}, {commit!r}, {variant!r})"
        return self.run(sys.executable, "-c", CALL.format(call=call, seconds=self.seconds), **options)

    def tags(self):
        listing = self.run("skopeo", "list-tags", "--tls-verify=false", f"docker://{self.repository}").stdout
        return {tag for tag in json.loads(listing)["Tags"] if not tag.startswith("sha256-")}

    def diff(self, *arguments):
        return self.run(sys.executable, "-m", "rayflake", "diff", *arguments, check=False)

    def store_login(self, answer):
        """A stand-in for a keychain, behind Docker's protocol for those."""
        (self.folder / ".docker").mkdir()
        (self.folder / ".docker/config.json").write_text(json.dumps({"credsStore": "test", "auths": {GATE: {}}}))
        unknown = "{ echo credentials not found in native keychain; exit 1; }"
        script = f'#!/bin/sh\n[ "$1 $(cat)" = "get {GATE}" ] || {unknown}\n{answer}\n'
        (self.folder / "docker-credential-test").write_text(script)
        (self.folder / "docker-credential-test").chmod(0o755)


class Gate:
    def __init__(self, rules_file):
        self._rules_file = rules_file
        self.set_rules()

    def set_rules(self, **rules):
        self._rules_file.write_text(json.dumps(rules))
        self._rules_file.with_suffix(".log").write_text("")

    def requests(self, pattern=""):
        """Since the rules were set."""
        lines = self._rules_file.with_suffix(".log").read_text().splitlines()
        return [line for line in lines if re.match(pattern, line)]


@contextmanager
def running_gate(folder, address, registry, *certificate, network=()):
    gate = Gate(folder / "rules.json")
    command = [*network, sys.executable, "-P", registry_gate.__file__, address, registry, folder / "rules.json"]
    with subprocess.Popen([*command, *certificate], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as proxy:
        try:
            assert proxy.stdout.readline()
            yield gate
        finally:
            proxy.kill()


@contextmanager
def gated_registry(folder):
    """Yields what a Site takes after its folder."""
    with (
        offline.network_with_registry(folder) as network,
        running_gate(folder, GATE, offline.REGISTRY, network=network) as gate,
    ):
        yield network, gate
