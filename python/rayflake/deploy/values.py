"""Checks of the values that a user types, made here so that none is first refused by a cluster."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from rayflake.deploy.secret_values import refuse_secret, refuse_secrets_in
from rayflake.model.users import FORMS, User, parse_user
from rayflake.registry.reference import HOST_AND_PORT, parse_reference
from rayflake_core.cpu import CPU
from rayflake_core.errors import UserError, redact

# KubeRay appends to a name to make those of its Services. This is its limit for a RayJob, the strictest.
LONGEST_NAME = 47

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"

_DNS_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_LABEL_VALUE = r"(?:[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)"
_LABEL_KEY = rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_LABEL_VALUE}"
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# EC2 marks Graviton with a g after the generation, and NVIDIA's Grace with -gb.
_EC2_ARM_TYPE = re.compile(
    r"(?:a1|[a-z]+[0-9]+g[a-z]*|p[0-9]+e-gb[0-9]+)\.(?:nano|micro|small|medium|large|[0-9]*xlarge|metal.*)"
)
_MEMORY = re.compile(r"([1-9][0-9]{0,8})(Mi|Gi|Ti)")


@dataclass(frozen=True)
class Volume:
    claim: str
    path: str
    read_only: bool = False


@dataclass(frozen=True)
class Scratch:
    size: str
    # None is the node's own disk.
    storage_class: str | None


@dataclass(frozen=True)
class Toleration:
    key: str
    # None takes any value, or any effect.
    value: str | None
    effect: str | None


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    path: str
    tls: bool


def matching(flag: str, text: str, pattern: str, allowed: str) -> str:
    if not re.fullmatch(pattern, text):
        raise _refusal(flag, text, allowed)
    return text


def is_text(text: str) -> bool:
    """Python stands a surrogate in for each byte of an argument that is not UTF-8."""
    return not re.search(r"[\0\ud800-\udfff]", text)


def image(text: str) -> str:
    if parse_reference(text) is None:
        raise _refusal(
            "--image",
            text,
            "[REGISTRY/]NAME[:TAG][@sha256:64 HEX DIGITS], with NAME in lower case and no scheme, "
            "such as registry.example.com/ml/rayflake:1.0",
        )
    return text


def user(text: str) -> User:
    parsed = parse_user(text)
    if parsed is None:
        raise _refusal("--user", text, FORMS)
    return parsed


def name(text: str) -> str:
    return matching(
        "--name",
        text,
        rf"(?=[a-z].{{0,{LONGEST_NAME - 1}}}\Z){_DNS_LABEL}",
        f"at most {LONGEST_NAME} lower-case letters, digits and hyphens, starting with a letter and not ending "
        "with a hyphen",
    )


def object_name(flag: str, text: str) -> str:
    """The name of a Secret, a ServiceAccount or a PersistentVolumeClaim."""
    return matching(
        flag,
        text,
        rf"(?=.{{1,253}}\Z){_DNS_LABEL}(?:\.{_DNS_LABEL})*",
        "a Kubernetes name: at most 253 lower-case letters, digits, hyphens and dots, with a letter or digit at "
        "each end",
    )


def dns_label(flag: str, text: str) -> str:
    allowed = "at most 63 lower-case letters, digits and hyphens, with a letter or digit at each end"
    return matching(flag, text, rf"(?=.{{1,63}}\Z){_DNS_LABEL}", allowed)


def name_in_label(flag: str, text: str) -> str:
    """The name of an object that a label refers to."""
    return matching(flag, object_name(flag, text), ".{1,63}", "a name of at most 63 characters")


def selector(flag: str, text: str) -> tuple[str, str]:
    allowed = (
        "KEY=VALUE, such as team=vision or example.com/pool=a100. Each is at most 63 letters, digits, dots, hyphens "
        "and underscores, with a letter or digit at each end"
    )
    refuse_secrets_in(flag, text)
    key, _, value = matching(flag, text, rf"{_LABEL_KEY}={_LABEL_VALUE}?", allowed).partition("=")
    return key, value


def label(text: str) -> tuple[str, str]:
    key, value = selector("--labels", text)
    owner = {"app.kubernetes.io/instance": "--name", QUEUE_LABEL: "--queue", PRIORITY_LABEL: "--priority-class"}
    if key in owner:
        raise _refusal("--labels", text, f"{owner[key]} to set that label")
    if key.startswith("ray.io/"):
        raise _refusal("--labels", text, "another key: KubeRay finds its pods by those of ray.io")
    return key, value


def variable(text: str) -> tuple[str, str]:
    # The text is left out of these messages, because it may hold a secret.
    name, has_value, value = text.partition("=")
    if not (has_value and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)):
        raise UserError(
            "--env is not valid. Use NAME=VALUE, with letters, digits and underscores in the name, "
            "or --env-from-secret for a Secret."
        )
    if not is_text(value):
        raise UserError(f"--env {name} has a value that is not text. Use UTF-8, with no NUL character.")
    refuse_secret("--env", name, value)
    return name, value


def toleration(text: str) -> Toleration:
    """Written as `kubectl taint` writes the taint."""
    found = re.fullmatch(rf"({_LABEL_KEY})(?:=({_LABEL_VALUE}?))?(?::({'|'.join(_EFFECTS)}))?", text)
    if not found:
        allowed = f"KEY[=VALUE][:EFFECT], such as team=vision:NoSchedule. The effects are {', '.join(_EFFECTS)}"
        raise _refusal("--toleration", text, allowed)
    return Toleration(*found.groups())


def entrypoint(text: str) -> str:
    if not text.strip():
        raise UserError("--entrypoint is empty. Use a shell command, such as 'python /workspace/train.py'.")
    if not is_text(text):
        raise UserError("the command is not text. Use UTF-8, with no NUL character.")
    refuse_secrets_in("--entrypoint", text)
    return text.strip()


def instance_type(text: str) -> str:
    """A machine type of any cloud. All of them are in lower case, though documents often capitalise them."""
    machine = matching(
        "--instance-type",
        text.strip().lower(),
        r"[a-z0-9](?:[a-z0-9._-]{0,61}[a-z0-9])?",
        "a name of letters, digits, dots and hyphens, such as p5.48xlarge",
    )
    if _EC2_ARM_TYPE.fullmatch(machine):
        raise UserError(f"a {machine} has Arm CPUs, and the images are for {CPU.in_words}. Use an Intel or AMD type.")
    return machine


def at_least(flag: str, number: int, least: int) -> int:
    # Kubernetes holds counts in 32 bits.
    if not least <= number < 2**31:
        raise _refusal(flag, number, f"a whole number from {least} to {2**31 - 1}")
    return number


def mebibytes(text: str, flag: str = "--memory") -> int:
    match = _MEMORY.fullmatch(text)
    if not match:
        raise _refusal(flag, text, "a whole number followed by Mi, Gi or Ti, such as 64Gi")
    return int(match[1]) << 10 * ("Mi", "Gi", "Ti").index(match[2])


def memory(text: str, flag: str = "--memory") -> str:
    """Or the size of a disk."""
    if mebibytes(text, flag) < 1024:
        raise _refusal(flag, text, "1Gi or more, which Ray's own processes need")
    return text


def scratch(text: str, flag: str = "--scratch") -> Scratch:
    storage_class, has_class, size = text.rpartition(":")
    if not _MEMORY.fullmatch(size):
        raise _refusal(flag, text, "SIZE or STORAGE_CLASS:SIZE, such as 500Gi or local-nvme:2Ti")
    return Scratch(memory(size, flag), object_name(flag, storage_class) if has_class else None)


def deadline_seconds(text: str, flag: str = "--deadline") -> int:
    match = re.fullmatch(r"([1-9][0-9]{0,9})([smhd])", text)
    seconds = int(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]] if match else 0
    if not 0 < seconds < 2**31:
        raise _refusal(flag, text, "a whole number followed by s, m, h or d, such as 12h, of under 68 years")
    return seconds


def volume(text: str) -> Volume:
    claim, _, place = text.partition(":")
    path = place.removesuffix(":ro")
    parts = PurePosixPath(path).parts
    if not path.startswith("/") or len(parts) < 2 or ".." in parts or ":" in path or not path.isprintable():
        raise _refusal(
            "--volume", text, "CLAIM:/PATH[:ro], a PersistentVolumeClaim and a folder, such as datasets:/data"
        )
    return Volume(object_name("--volume", claim), "/" + "/".join(parts[1:]), read_only=path != place)


def loki_url(text: str) -> Endpoint:
    # The text is left out of this message, because it may hold a password.
    refusal = UserError(
        "--loki-url is not valid. Use http[s]://HOST[:PORT][/PATH] with no password or query, "
        "such as http://loki.monitoring:3100."
    )
    if not re.fullmatch(rf"(?i:https?)://{HOST_AND_PORT}(?:/[\w./-]*)?", text, re.ASCII):
        raise refusal
    try:
        url = urlsplit(text)
        tls = url.scheme == "https"
        port = url.port or (443 if tls else 80)
    except ValueError:
        raise refusal from None
    push = "/loki/api/v1/push"
    return Endpoint(url.hostname or "", port, url.path.rstrip("/").removesuffix(push) + push, tls)


def dashboard_url(text: str) -> str:
    url = text.rstrip("/") if "://" in text else f"http://{text.rstrip('/')}"
    with suppress(ValueError):
        parts = urlsplit(url)
        # Paths are appended to it, and it shows in records and messages.
        is_plain = "@" not in parts.netloc and not re.search(r"[?#]", url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            return url
    raise UserError(
        f"--address {redact(url)} is not valid. Give the address of Ray's dashboard, such as http://127.0.0.1:8265. "
        "A token goes in RAY_AUTH_TOKEN."
    )


def _refusal(flag: str, value: object, allowed: str) -> UserError:
    return UserError(f"{flag} {value!r} is not valid. Use {allowed}.")
