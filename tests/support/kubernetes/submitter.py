"""Someone with only the rights that docs/guides/submit.md lists, and a login plugin as EKS has, who submits jobs."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yaml

from support import offline
from support.documented import blocks
from support.kubernetes.node import ADDRESS

_API_PORT, _RELAY_PORT = 6443, 6444


def _kubeconfig(node, namespace):
    [role] = blocks("docs/guides/submit.md#rights", "yaml")
    own = f"--namespace={namespace}"
    node.apply(role, own)
    node.kubectl("create", "serviceaccount", "user", own)
    node.kubectl("create", "rolebinding", "user", own, "--role=rayflake-submit", f"--serviceaccount={namespace}:user")
    version = {"apiVersion": "client.authentication.k8s.io/v1beta1"}
    token = node.kubectl("create", "token", "user", own, "--duration=4h").stdout.strip()
    login = version | {"kind": "ExecCredential", "status": {"token": token}}
    cluster = yaml.safe_load(node.kubeconfig.read_text())["clusters"][0]["cluster"]
    return {
        "current-context": "team",
        "clusters": [{"name": "team", "cluster": cluster | {"server": f"https://{ADDRESS}:{_RELAY_PORT}"}}],
        "users": [{"name": "user", "user": {"exec": version | {"command": "echo", "args": [json.dumps(login)]}}}],
        "contexts": [{"name": "team", "context": {"cluster": "team", "user": "user", "namespace": namespace}}],
    }


class Following:
    """A command that is still running."""

    def __init__(self, node, process, folder):
        self._node, self.process, self._folder = node, process, folder

    def read(self, name):
        return (self._folder / name).read_text()

    def wait_for(self, words, where="stderr"):
        def look():
            has_ended = self.process.poll() is not None
            assert words in self.read(where) or not has_ended, self.read("stderr")
            return words in self.read(where)

        self._node.wait_for(repr(words), look)

    def finish(self):
        return self.process.wait(timeout=600)


class Submitter:
    def __init__(self, node, namespace, project, folder):
        self.node, self.project, self._relay = node, project, None
        (folder / "kubeconfig").write_text(yaml.safe_dump(_kubeconfig(node, namespace)))
        self._variables = os.environ | {"KUBECONFIG": str(folder / "kubeconfig"), "XDG_STATE_HOME": str(folder)}

    def connect(self):
        relay = sys.executable, Path(__file__).with_name("relay.py"), ADDRESS, str(_RELAY_PORT), str(_API_PORT)
        self._relay = subprocess.Popen([*self.node.network, *relay])
        self.node.wait_for_success("curl", "--silent", "--insecure", f"https://{ADDRESS}:{_RELAY_PORT}")

    def disconnect(self):
        self._relay.kill()
        self._relay.wait()

    def rayflake(self, *arguments, variables=None, **options):
        environment = self._variables | (variables or {})
        options = {"cwd": self.project, "env": environment, "timeout": 1800, "check": False} | options
        return offline.rayflake(*arguments, network=self.node.network, **options)

    def started(self, *arguments, **streams):
        # A shell starts its background jobs deaf to Ctrl-C, and pytest may be one.
        command = "env", "--default-signal=INT", *self.node.network, sys.executable, "-m", "rayflake", *arguments
        return subprocess.Popen(command, cwd=self.project, env=self._variables, start_new_session=True, **streams)

    @contextmanager
    def following(self, *arguments):
        with tempfile.TemporaryDirectory() as name:
            with (Path(name) / "stdout").open("w") as out, (Path(name) / "stderr").open("w") as error:
                process = self.started(*arguments, stdout=out, stderr=error)
            following = Following(self.node, process, Path(name))
            try:
                yield following
            finally:
                process.kill()
                process.wait()
                print(following.read("stderr"))
