"""Which NCCL is loaded, whether it starts, and the interface on which its ranks meet."""

import re

from rayflake_node.doctor import nccl_log, nccl_settings
from rayflake_node.doctor.checks.common import fail_if_required, unanswered
from rayflake_node.doctor.node import Node
from rayflake_node.doctor.probes.isolation import Absent, Answer, Broken
from rayflake_node.doctor.result import FAIL, PASS, SKIP, WARN, Result

_REMOVE_OTHERS = "Take other copies of NCCL out of LD_LIBRARY_PATH and LD_PRELOAD. Change its version in the lock."
_POD_IDENTITY = "pod-id-link0"
_READ_LOG = "Mend the other problems first. NCCL_DEBUG=INFO makes NCCL say more."


def library(node: Node) -> Result:
    if isinstance(node.nccl, Absent):
        return Result(SKIP, "no NCCL in the image")
    if isinstance(node.nccl, Broken):
        return unanswered(node, "gpu", "libnccl.so.2", node.nccl, _REMOVE_OTHERS)
    loaded = node.nccl.value
    summary = f"NCCL {loaded.version} from {loaded.path}"
    match node.nccl_start:
        case Broken(reason):
            return Result(FAIL, f"{summary} doesn't start", f"{reason}.", _READ_LOG)
        case Answer(str(error), log):
            return Result(FAIL, f"{summary} doesn't start", f"{nccl_log.parse(log).first_warning or error}.", _READ_LOG)
    if len(set(loaded.copies.values())) > 1:
        copies = "; ".join(f"{user} has {path}" for user, path in loaded.copies.items())
        return Result(WARN, summary, f"There is more than one NCCL: {copies}.", _REMOVE_OTHERS)
    return Result(PASS, summary)


def interface(node: Node) -> Result:
    if isinstance(node.nccl, Absent):
        return Result(SKIP, "no NCCL in the image")
    setting = node.nccl_settings.get("NCCL_SOCKET_IFNAME", "")
    # NCCL ignores a value of one character.
    if len(setting) <= 1:
        return Result(PASS, "NCCL chooses an interface itself")
    matching = nccl_settings.matching_interfaces(setting, node.interfaces)
    if _POD_IDENTITY in matching:
        return Result(
            WARN,
            f"NCCL_SOCKET_IFNAME={setting!r} matches {_POD_IDENTITY}",
            "That interface is EKS Pod Identity's. It reaches no other node, so NCCL can hang on it.",
            "Exclude it too, or remove your setting: the image's /etc/nccl.conf excludes it.",
        )
    if matching:
        return Result(PASS, f"NCCL_SOCKET_IFNAME={setting!r} matches an interface")
    if re.search(r"[\s\"']", setting):
        fix = "Remove the quotes, spaces, comment or Windows line end: NCCL takes all that follows = as the value."
    elif node.interfaces == ["lo"]:
        fix = "Give the container a network, or set NCCL_SOCKET_IFNAME=lo."
    else:
        fix = "Exclude interfaces (^lo,docker) instead of naming them: names differ between instance types."
    return Result(
        fail_if_required(node, "gpu"),
        f"NCCL_SOCKET_IFNAME={setting!r} matches no interface",
        f"NCCL needs one to start, even on one node. This container has: {', '.join(node.interfaces)}.",
        fix,
    )
