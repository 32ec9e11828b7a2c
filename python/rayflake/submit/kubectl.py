"""Asking Kubernetes through the user's own kubectl, so that every kubeconfig and login plugin works."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayflake.submit.job import Gone, Unreachable
from rayflake_core.errors import UserError

Object = dict[str, Any]

_SECONDS = 60
# Any other failure is the network's, the server's or a login's, and may pass.
_LASTING = re.compile(
    r"Error from server \((Forbidden|Invalid|BadRequest|AlreadyExists)\)|is invalid:|denied the request"
)
_NO_SUCH_KIND = re.compile(r"doesn't have a resource type|no matches for kind")


class Refused(UserError):
    """The server's answer is no."""


@dataclass(frozen=True)
class Kubectl:
    context: str | None
    namespace: str

    def command(self, *arguments: str) -> list[str]:
        context = [f"--context={self.context}"] if self.context else []
        return ["kubectl", *context, f"--namespace={self.namespace}", *arguments]

    def run(self, *arguments: str, text: str = "") -> bytes:
        return _output(self.command(*arguments), text)

    def get(self, *arguments: str) -> Object:
        return dict(json.loads(self.run("get", "--output=json", *arguments)))

    def items(self, *arguments: str) -> list[Object]:
        return list(self.get(*arguments)["items"])

    def items_if_allowed(self, *arguments: str) -> list[Object]:
        """For what only explains."""
        try:
            return self.items(*arguments)
        except (Refused, Gone):
            return []


def fault_in(said: str) -> UserError:
    # kubectl logs each of its tries before the verdict.
    words = " ".join(line.strip() for line in said.splitlines() if not re.match(r"[EWI]\d{4} ", line))
    if _NO_SUCH_KIND.search(words) and re.search(r"ray(job|cluster)", words, re.IGNORECASE):
        return Gone("this Kubernetes cluster has no KubeRay. Install its operator, or choose another kubectl context.")
    if "(NotFound)" in words or _NO_SUCH_KIND.search(words):
        return Gone(f"kubectl said: {words}")
    if "(Forbidden)" in words and "cannot " in words:
        return Refused(f"kubectl said: {words}\ndocs/submit.md lists the rights that rayflake needs.")
    if _LASTING.search(words):
        return Refused(f"kubectl said: {words}")
    return Unreachable(f"Kubernetes can't be reached. See that `kubectl get pods` works.\nkubectl said: {words}")


def _output(command: list[str], text: str = "") -> bytes:
    try:
        result = subprocess.run(command, input=text.encode(), capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise Unreachable(f"Kubernetes gave no answer in {_SECONDS} s. See that `kubectl get pods` works.") from None
    if result.returncode:
        raise fault_in(result.stderr.decode(errors="replace"))
    return result.stdout


def kubectl_for(context: str | None, namespace: str | None) -> Kubectl:
    """It stays with the context of now, even if the user switches to another while the job runs."""
    if shutil.which("kubectl") is None:
        raise UserError("kubectl must be on PATH. Install it, and see that `kubectl get pods` reaches your cluster.")
    if context and namespace:
        return Kubectl(context, namespace)
    view = ["kubectl", "config", "view", "--output=json"]
    config = json.loads(_output(view))
    context = context or config.get("current-context") or None
    own: Object = next((each["context"] for each in config.get("contexts") or [] if each["name"] == context), {})
    return Kubectl(context, namespace or own.get("namespace") or _pods_own_namespace())


def _pods_own_namespace() -> str:
    """As kubectl does in a pod that has no kubeconfig."""
    try:
        return Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read_text().strip()
    except OSError:
        return "default"
