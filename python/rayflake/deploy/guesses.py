"""Warnings of the defaults that may be wrong for this user, and would be found out on a paid node."""

import re
from collections.abc import Collection

from rayflake.deploy.cluster import WORKER_GROUP, Group
from rayflake.deploy.instances import known_type


def is_named_efa(image: str) -> bool:
    """For an image of which only the name can be seen from here."""
    return "efa" in re.split(r"[^a-z0-9]", image.lower())


def guess_warnings(group: Group, chosen: Collection[str], *, is_efa_image: bool, in_pods: bool) -> list[str]:
    """`chosen` names the options that the user gave."""
    worker, machine = group.worker, known_type(group.worker.instance_type)
    found = []
    if "efa" not in chosen and machine and machine.efa_devices and group.max_workers > 1:
        if not worker.efa_devices:
            found.append(
                f"{worker.gpus} of a {worker.instance_type}'s GPUs come with less than one EFA device, so the workers "
                "talk over TCP. Pass --efa 1 to give each a device, or --efa 0 to agree."
            )
        elif not is_efa_image:
            found.append(
                f"A {worker.instance_type} has EFA, which needs the {'eks' if in_pods else 'ec2'}-efa image: with any "
                f"other, no worker starts. Pass --efa 0 to train over TCP, or --efa {worker.efa_devices} if it is one."
            )
    if in_pods and worker.instance_type and not machine and not {"cpus", "memory"} <= set(chosen):
        found.append(
            f"rayflake doesn't know the size of a {worker.instance_type}, so each worker asks for {worker.cpus} CPUs "
            f"and {worker.memory}. Pass --cpus and --memory."
        )
    if group.name == WORKER_GROUP:
        return found
    return [f"In worker-groups.{group.name}: {_with_keys(each)}" for each in found]


def _with_keys(advice: str) -> str:
    """The flags are for the first group alone."""
    return re.sub(r"--efa (\d+)", r"efa = \1", advice).replace("Pass ", "Set ").replace("--", "")
