"""Asking Kubernetes through the user's own kubectl, so that every kubeconfig and login plugin works."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

from rayflake.jobs.job import Gone, Unreachable
from rayflake_core.errors import UserError

Object = dict[str, Any]

_SECONDS = 60
# Any other failure is the network's, the server's or a login's, and may pass.
_LASTING = re.compile(
    r"Error from server \((Forbidden|Invalid|BadRequest|AlreadyExists)\)|is invalid:|denied the request"
)
_NO_LOGIN = re.compile(
    r"must be logged in|provide credentials|\(Unauthorized\)|getting credentials|tls: (?:expired|bad) certificate"
)
# A login plugin that waits for its user.
_LOGIN_PROMPT = re.compile(r"browser|visit|enter the code", re.IGNORECASE)
# A login plugin fails also while the network is down.
_NO_NETWORK = re.compile(
    r"Could not connect|Connect timeout|dial tcp|no such host|name resolution|network is unreachable"
)
# EKS refuses a good login now and then.
_LOGIN_PATIENCE_S = 30
_NO_SUCH_KIND = re.compile(r"doesn't have a resource type|no matches for kind")


class Refused(UserError):
    """The server's answer is no."""


class LoginRefused(Unreachable):
    """It may have expired."""


class LoggedOut(UserError):
    """The login has been refused for so long that waiting will not help."""


class NoKubectl(UserError):
    """The user may have no Kubernetes at all."""


class Kubectl:
    def __init__(self, context: str | None, namespace: str) -> None:
        self.context, self.namespace = context, namespace
        self._refused_since: float | None = None

    def command(self, *arguments: str) -> list[str]:
        context = [f"--context={self.context}"] if self.context else []
        return ["kubectl", *context, f"--namespace={self.namespace}", *arguments]

    def run(self, *arguments: str, text: str = "") -> bytes:
        try:
            output = _output(self.command(*arguments), text)
        except LoginRefused as error:
            self._refused_since = self._refused_since or time.monotonic()
            if time.monotonic() - self._refused_since < _LOGIN_PATIENCE_S:
                raise
            raise LoggedOut(str(error)) from None
        self._refused_since = None
        return output

    def get(self, *arguments: str) -> Object:
        return _object_in(self.run("get", "--output=json", *arguments), "metadata")

    def create(self, document: Object) -> Object:
        output = self.run("create", "--filename=-", "--output=json", text=json.dumps(document, default=str))
        return _object_in(output, "metadata")

    def items(self, *arguments: str) -> list[Object]:
        return list(_object_in(self.run("get", "--output=json", *arguments), "items")["items"])

    def items_if_allowed(self, *arguments: str) -> list[Object]:
        """For what only explains."""
        try:
            return self.items(*arguments)
        except (Refused, Gone):
            return []


def _object_in(output: bytes, *keys: str) -> Object:
    """The one that has one of the keys. A wrapper around kubectl may print lines of its own, before it or after."""
    text, end = output.decode(errors="replace"), 0
    while (start := text.find("{", end)) >= 0:
        try:
            found, end = json.JSONDecoder().raw_decode(text, start)
        except ValueError:
            if text.startswith("{\n", start):
                # It was cut off, and a part of it must not pass for the whole.
                break
            end = start + 1
        else:
            if found.keys() & keys:
                return dict(found)
    raise UserError(
        f"{shutil.which('kubectl')} was asked for JSON, and printed {text.strip()[:200]!r}. "
        "If it is a wrapper, have it pass on kubectl's output unchanged, or put the real kubectl first on PATH."
    )


def _login_refused(words: str) -> LoginRefused:
    return LoginRefused(
        "Kubernetes does not take your login, which may have expired. Log in again, as with `aws sso login`, and see "
        f"that `kubectl get pods` works.\nkubectl said: {words}"
    )


def fault_in(said: str) -> UserError:
    # kubectl logs each of its tries before the verdict.
    words = " ".join(line.strip() for line in said.splitlines() if not re.match(r"[EWI]\d{4} ", line))
    # Without a login it knows no kinds, and may say only that.
    if _NO_LOGIN.search(said) and not _NO_NETWORK.search(said):
        return _login_refused(words)
    if _NO_SUCH_KIND.search(words) and re.search(r"ray(job|cluster)", words, re.IGNORECASE):
        return Gone("this Kubernetes cluster has no KubeRay. Install its operator, or choose another kubectl context.")
    if "(NotFound)" in words or _NO_SUCH_KIND.search(words):
        return Gone(f"kubectl said: {words}")
    if "(Forbidden)" in words and "cannot " in words:
        return Refused(f"kubectl said: {words}\ndocs/guides/submit.md lists the rights that rayflake needs.")
    if _LASTING.search(words):
        return Refused(f"kubectl said: {words}")
    return Unreachable(f"Kubernetes can't be reached. See that `kubectl get pods` works.\nkubectl said: {words}")


def _output(command: list[str], text: str = "") -> bytes:
    try:
        result = subprocess.run(command, input=text.encode(), capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired as error:
        if _LOGIN_PROMPT.search(said := (error.stderr or b"").decode(errors="replace")):
            raise _login_refused(" ".join(said.split())) from None
        raise Unreachable(f"Kubernetes gave no answer in {_SECONDS} s. See that `kubectl get pods` works.") from None
    if result.returncode:
        raise fault_in(result.stderr.decode(errors="replace"))
    return result.stdout


def kubectl_for(context: str | None, namespace: str | None) -> Kubectl:
    """It stays with the context of now, even if the user switches to another while the job runs."""
    if shutil.which("kubectl") is None:
        raise NoKubectl("kubectl must be on PATH. Install it, and see that `kubectl get pods` reaches your cluster.")
    if context and namespace:
        return Kubectl(context, namespace)
    view = ["kubectl", "config", "view", "--output=json"]
    config = _object_in(_output(view), "contexts", "current-context")
    context = context or config.get("current-context") or None
    own: Object = next((each["context"] for each in config.get("contexts") or [] if each["name"] == context), {})
    return Kubectl(context, namespace or own.get("namespace") or _pods_own_namespace())


def _pods_own_namespace() -> str:
    """As kubectl does in a pod that has no kubeconfig."""
    try:
        return Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read_text().strip()
    except OSError:
        return "default"
