"""The way into a RayCluster: a forwarded port of its head, and the token from its Secret."""

import base64
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator

from rayflake.jobs.job import Gone, Unreachable
from rayflake.jobs.kuberay.kubectl import Kubectl, Refused, fault_in
from rayflake.jobs.ray_api.client import Token, TokenRefused, token_from

_DASHBOARD_PORT = 8265
_OPENING_S = 60


class Tunnel:
    def __init__(self, kubectl: Kubectl, cluster: str) -> None:
        self._kubectl, self._name, self._lock = kubectl, cluster, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._url = ""
        try:
            self._cluster = kubectl.get("raycluster", cluster)
        except Gone as error:
            if "NotFound" not in str(error):
                raise
            raise Gone(
                f"the namespace {kubectl.namespace} has no RayCluster `{cluster}`. `kubectl get rayclusters` lists "
                "them; --namespace chooses another namespace."
            ) from None

    def tokens(self) -> Iterator[Token]:
        auth = self._cluster["spec"].get("authOptions") or {}
        if auth.get("mode") != "token":
            return
        name = auth.get("secretName") or self._name
        try:
            secret = self._kubectl.get("secret", name)
        except (Refused, Gone) as error:
            raise TokenRefused(f"{self._name} wants its token. Set RAY_AUTH_TOKEN to it.\n{error}") from None
        yield token_from(f"the Secret {name}", base64.b64decode((secret.get("data") or {}).get("auth_token", "")))

    def url(self) -> str:
        """Opens it anew if it has closed."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._url = self._open()
            return self._url

    def _open(self) -> str:
        selector = f"--selector=ray.io/cluster={self._name},ray.io/node-type=head"
        heads = self._kubectl.items("pods", selector, "--field-selector=status.phase=Running")
        if not heads:
            self._kubectl.get("raycluster", self._name)
            raise Unreachable(f"the head of {self._name} is not running. `kubectl describe raycluster` says why.")
        port = (self._cluster["spec"]["headGroupSpec"].get("rayStartParams") or {}).get("dashboard-port")
        forward = "port-forward", "--address=127.0.0.1", heads[0]["metadata"]["name"], f":{port or _DASHBOARD_PORT}"
        with tempfile.TemporaryFile() as errors:
            self._process = process = subprocess.Popen(
                self._kubectl.command(*forward), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
            )
            assert process.stdout
            (limit := threading.Timer(_OPENING_S, process.kill)).daemon = True
            limit.start()
            # A wrapper around kubectl may print lines of its own first.
            for line in process.stdout:
                if found := re.match(rb"Forwarding from (127\.0\.0\.1:\d+)", line):
                    limit.cancel()
                    # It prints a line for each connection, and would stop at a full pipe.
                    threading.Thread(target=process.stdout.read, daemon=True).start()
                    return f"http://{found[1].decode()}"
            limit.cancel()
            self.close()
            errors.seek(0)
            raise fault_in(errors.read().decode(errors="replace"))

    def close(self) -> None:
        """kubectl may outlive its connection. A new one must log in, and so shows a login that has expired."""
        if self._process:
            self._process.kill()
            self._process.wait()
