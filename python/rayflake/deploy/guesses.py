"""Warnings of the defaults that may be wrong for this user, and would be found out on a paid node."""

import re
from collections.abc import Collection

from rayflake.deploy.cluster import WORKER_GROUP, Group
from rayflake.deploy.instances import known_type


def guess_warnings(group: Group, chosen: Collection[str], *, in_pods: bool) -> list[str]:
    """`chosen` names the options that the user gave."""
    worker, machine = group.worker, known_type(group.worker.instance_type)
    found = []
    if "efa" not in chosen and machine and machine.efa_devices and group.max_workers > 1 and not worker.efa_devices:
        found.append(
            f"{worker.gpus} of a {worker.instance_type}'s GPUs come with less than one EFA device, so the workers "
            "talk over TCP. Pass --efa 1 to give each a device, or --efa 0 to agree."
        )
    if in_pods and worker.efa_devices and worker.first_efa_card:
        found.append(
            f"A {worker.instance_type}'s first network card has no EFA, so Karpenter launches none until the "
            "EC2NodeClass lists its `networkInterfaces`. docs/guides/nodes.md has the command."
        )
    if in_pods and worker.instance_type and not machine and not {"cpus", "memory"} <= set(chosen):
        found.append(
            f"rayflake doesn't know the size of a {worker.instance_type}, so each worker asks for {worker.cpus} CPUs "
            f"and {worker.memory}. Pass --cpus and --memory."
        )
    return [for_group(group, each) for each in found]


def for_group(group: Group, advice: str) -> str:
    """The flags are for the first group alone. Any other has keys in a table."""
    if group.name == WORKER_GROUP:
        return advice
    with_keys = re.sub(r"--(?=cpus|memory)", "", re.sub(r"--efa (\d+)", r"efa = \1", advice))
    return f"In worker-groups.{group.name}: {with_keys.replace('Pass ', 'Set ')}"
