"""What marks a bad GPU before a run: memory errors, NVLinks that are down, and throttling."""

from collections.abc import Callable

from rayflake_node.doctor.checks.common import counted, fail_if_required
from rayflake_node.doctor.node import Node
from rayflake_node.doctor.probes.isolation import Absent, Broken
from rayflake_node.doctor.probes.nvml import Health
from rayflake_node.doctor.result import PASS, SKIP, WARN, Result

_REPLACE = "Replace the node. On EC2, stopping and starting an instance moves it to another machine."


def _of_gpus(judge: Callable[[Node, list[Health]], Result]) -> Callable[[Node], Result]:
    """A node on which NVML can't be asked may still train, and the `gpu` check tells whether it can."""

    def check(node: Node) -> Result:
        probe = node.gpu_health
        if isinstance(probe, Absent):
            return Result(SKIP, f"no {probe.name}")
        if isinstance(probe, Broken):
            return Result(SKIP, f"NVML can't be asked: {probe.reason}")
        if isinstance(probe.value, str):
            return Result(SKIP, f"NVML can't be asked: {probe.value}")
        return judge(node, probe.value) if probe.value else Result(SKIP, "no GPU")

    return check


def _listed(problems: dict[int, str]) -> str:
    return "; ".join(f"GPU {index} {problem}" for index, problem in problems.items()) + "."


def _memory_problem(gpu: Health) -> str | None:
    if gpu.fault:
        return f"can't be read ({gpu.fault})"
    if gpu.remap_has_failed:
        return "failed to remap a bad row"
    if gpu.remap_is_pending:
        return "has a bad row that is remapped only by a reset"
    return f"has had {counted(gpu.uncorrected_errors, 'uncorrected error')}" if gpu.uncorrected_errors else None


@_of_gpus
def memory(node: Node, gpus: list[Health]) -> Result:
    problems = {index: problem for index, gpu in enumerate(gpus) if (problem := _memory_problem(gpu))}
    if not problems:
        return Result(PASS, "no uncorrected error, and no row to remap")
    fix = _REPLACE if any(gpu.remap_has_failed for gpu in gpus) else f"Reboot the node. If it comes back: {_REPLACE}"
    return Result(fail_if_required(node, "gpu"), f"faults on {counted(len(problems), 'GPU')}", _listed(problems), fix)


@_of_gpus
def links(node: Node, gpus: list[Health]) -> Result:
    most = max(gpu.links_up for gpu in gpus)
    # A card without its bridge, or alone in a machine, has all its links down by design.
    if not most:
        return Result(SKIP, "no NVLink is in use")
    fewer = {index: gpu for index, gpu in enumerate(gpus) if gpu.links_up < most and not gpu.fault}
    if not fewer:
        return Result(PASS, f"{counted(most, 'link')} up on each GPU")
    cause = _listed({index: f"has {gpu.links_up} up, and others have {most}" for index, gpu in fewer.items()})
    # Bridges may join only some of a machine's cards.
    status = fail_if_required(node, "gpu") if any(gpu.links_up for gpu in fewer.values()) else WARN
    return Result(
        status,
        f"links are down on {counted(len(fewer), 'GPU')}",
        cause,
        f"Reboot the node. If they stay down: {_REPLACE}",
    )


@_of_gpus
def throttling(node: Node, gpus: list[Health]) -> Result:
    slowed = {
        index: f"is slowed by {' and '.join(gpu.throttled_by)}" for index, gpu in enumerate(gpus) if gpu.throttled_by
    }
    if not slowed:
        return Result(PASS, "no GPU is slowed by heat or by its power supply")
    return Result(
        WARN,
        f"{counted(len(slowed), 'GPU')} slowed",
        _listed(slowed),
        f"Every rank waits for it. If it lasts: {_REPLACE}",
    )
