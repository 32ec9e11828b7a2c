"""EC2's instance types, and what one Ray worker can use of each."""

import difflib
from dataclasses import dataclass
from fractions import Fraction

from rayflake.deploy.values import mebibytes
from rayflake_core.errors import UserError


@dataclass(frozen=True)
class InstanceType:
    vcpus: int
    memory_gib: int
    gpus: int
    efa_devices: int
    first_efa_card: int = 0


# The figures of EC2's DescribeInstanceTypes, for x86-64 types whose GPUs CUDA 13 supports.
INSTANCE_TYPES = {
    "g4dn.xlarge": InstanceType(4, 16, 1, 0),
    "g4dn.2xlarge": InstanceType(8, 32, 1, 0),
    "g4dn.4xlarge": InstanceType(16, 64, 1, 0),
    "g4dn.8xlarge": InstanceType(32, 128, 1, 1),
    "g4dn.12xlarge": InstanceType(48, 192, 4, 1),
    "g4dn.16xlarge": InstanceType(64, 256, 1, 1),
    "g5.xlarge": InstanceType(4, 16, 1, 0),
    "g5.2xlarge": InstanceType(8, 32, 1, 0),
    "g5.4xlarge": InstanceType(16, 64, 1, 0),
    "g5.8xlarge": InstanceType(32, 128, 1, 1),
    "g5.12xlarge": InstanceType(48, 192, 4, 1),
    "g5.16xlarge": InstanceType(64, 256, 1, 1),
    "g5.24xlarge": InstanceType(96, 384, 4, 1),
    "g5.48xlarge": InstanceType(192, 768, 8, 1),
    "g6.xlarge": InstanceType(4, 16, 1, 0),
    "g6.2xlarge": InstanceType(8, 32, 1, 0),
    "g6.4xlarge": InstanceType(16, 64, 1, 0),
    "g6.8xlarge": InstanceType(32, 128, 1, 1),
    "g6.12xlarge": InstanceType(48, 192, 4, 1),
    "g6.16xlarge": InstanceType(64, 256, 1, 1),
    "g6.24xlarge": InstanceType(96, 384, 4, 1),
    "g6.48xlarge": InstanceType(192, 768, 8, 1),
    "g6e.xlarge": InstanceType(4, 32, 1, 0),
    "g6e.2xlarge": InstanceType(8, 64, 1, 0),
    "g6e.4xlarge": InstanceType(16, 128, 1, 0),
    "g6e.8xlarge": InstanceType(32, 256, 1, 1),
    "g6e.12xlarge": InstanceType(48, 384, 4, 1),
    "g6e.16xlarge": InstanceType(64, 512, 1, 1),
    "g6e.24xlarge": InstanceType(96, 768, 4, 2),
    "g6e.48xlarge": InstanceType(192, 1536, 8, 4),
    "gr6.4xlarge": InstanceType(16, 128, 1, 0),
    "gr6.8xlarge": InstanceType(32, 256, 1, 1),
    "g7.2xlarge": InstanceType(8, 32, 1, 0),
    "g7.4xlarge": InstanceType(16, 64, 1, 0),
    "g7.8xlarge": InstanceType(32, 128, 1, 1),
    "g7.12xlarge": InstanceType(48, 192, 2, 1),
    "g7.24xlarge": InstanceType(96, 384, 4, 1),
    "g7.48xlarge": InstanceType(192, 768, 8, 2),
    "g7e.2xlarge": InstanceType(8, 64, 1, 0),
    "g7e.4xlarge": InstanceType(16, 128, 1, 0),
    "g7e.8xlarge": InstanceType(32, 256, 1, 1),
    "g7e.12xlarge": InstanceType(48, 512, 2, 1),
    "g7e.24xlarge": InstanceType(96, 1024, 4, 2),
    "g7e.48xlarge": InstanceType(192, 2048, 8, 4),
    "p4d.24xlarge": InstanceType(96, 1152, 8, 4),
    "p4de.24xlarge": InstanceType(96, 1152, 8, 4),
    "p5.4xlarge": InstanceType(16, 256, 1, 1),
    "p5.48xlarge": InstanceType(192, 2048, 8, 32),
    "p5e.48xlarge": InstanceType(192, 2048, 8, 32),
    "p5en.48xlarge": InstanceType(192, 2048, 8, 16),
    "p6-b200.48xlarge": InstanceType(192, 2048, 8, 8),
    "p6-b300.48xlarge": InstanceType(192, 4096, 8, 16, first_efa_card=1),
}


_GIB_PER_VCPU = {"c": 2, "m": 4, "r": 8}
# Beside large and xlarge, these families come in the following multiples of an xlarge, which has 4 vCPUs.
_CPU_FAMILIES = {
    "c5 c5d": (2, 4, 9, 12, 18, 24),
    "c5a c5ad m5 m5a m5ad m5d m5dn m5n r5 r5a r5ad r5b r5d r5dn r5n": (2, 4, 8, 12, 16, 24),
    "c6i c6id c6in m6i m6id m6idn m6in r6i r6id r6idn r6in": (2, 4, 8, 12, 16, 24, 32),
    "c6a c7a m6a m7a r6a r7a": (2, 4, 8, 12, 16, 24, 32, 48),
    "c7i c8a m7i m8a r7i r8a": (2, 4, 8, 12, 16, 24, 48),
    "c8i c8id c8in m8i m8id m8idn m8in r8i r8id r8idn r8in": (2, 4, 8, 12, 16, 24, 32, 48, 96),
    "c7i-flex c8i-flex m7i-flex m8i-flex r8i-flex": (2, 4, 8, 12, 16),
}
# The largest of these have EFA too. It is NCCL that would use it, so a worker without GPUs gets it only by --efa.
CPU_TYPES = {
    f"{family}.{size}": InstanceType(vcpus, vcpus * _GIB_PER_VCPU[family[0]], 0, 0)
    for families, multiples in _CPU_FAMILIES.items()
    for family in families.split()
    for size, vcpus in {"large": 2, "xlarge": 4, **{f"{each}xlarge": 4 * each for each in multiples}}.items()
}
# Kubelet sets 11 MiB aside for each pod that a node's addresses allow. These have so many that it takes more than the
# usual share, by so many GiB.
_MORE_FOR_KUBELET = {
    **{f"{family}.4xlarge": 2 for family in ("c8i", "c8id", "c8in", "c8i-flex")},
    **{f"{family}.16xlarge": 1 for family in ("c8a", "c8i", "c8id", "c8in", "c8i-flex")},
    **dict.fromkeys(("c8a.4xlarge", "c8a.12xlarge", "g7.4xlarge"), 1),
}


@dataclass(frozen=True)
class Worker:
    """What one worker pod or machine asks for."""

    cpus: int = 4
    memory: str = "16Gi"
    gpus: int = 0
    efa_devices: int = 0
    instance_type: str | None = None
    first_efa_card: int = 0


def known_type(name: str | None) -> InstanceType | None:
    return INSTANCE_TYPES.get(name or "") or CPU_TYPES.get(name or "")


def worker_for(
    instance_type: str | None,
    *,
    cpus: int | None,
    memory: str | None,
    gpus: int | None,
    efa_devices: int | None,
    shares_machine: bool,
) -> Worker:
    """The worker that fills one machine of `instance_type`. Each size that is given replaces the table's.

    One that shares its machine, and takes only some of the GPUs, takes the same share of all else.
    """
    machine = known_type(instance_type)
    if machine:
        share = Fraction(gpus, machine.gpus) if shares_machine and gpus and gpus < machine.gpus else Fraction(1)
        # EFA's driver sets about 10 GiB of huge pages aside.
        reserved_gib = (12 if machine.efa_devices or efa_devices else 2) + _MORE_FOR_KUBELET.get(instance_type or "", 0)
        base = _filling(machine, share, reserved_gib)
    elif instance_type is None or gpus is not None:
        base = Worker()
    else:
        raise UserError(_unknown(instance_type))
    worker = Worker(
        cpus=base.cpus if cpus is None else cpus,
        memory=base.memory if memory is None else memory,
        gpus=base.gpus if gpus is None else gpus,
        efa_devices=base.efa_devices if efa_devices is None else efa_devices,
        instance_type=instance_type,
        first_efa_card=base.first_efa_card,
    )
    if machine:
        _check_fits(worker, machine)
    return worker


def _filling(machine: InstanceType, share: Fraction, reserved_gib: int) -> Worker:
    # A pod that asks for the whole machine is never scheduled: the kernel, kubelet and DaemonSets take a share.
    memory_gib = machine.memory_gib * 85 // 100 - reserved_gib
    return Worker(
        cpus=int((machine.vcpus - max(1, machine.vcpus // 32)) * share),
        memory=f"{max(1, int(memory_gib * share))}Gi",
        gpus=machine.gpus,
        efa_devices=int(machine.efa_devices * share),
        first_efa_card=machine.first_efa_card,
    )


def _check_fits(worker: Worker, machine: InstanceType) -> None:
    for flag, wanted, present in (
        ("--cpus", worker.cpus, machine.vcpus),
        ("--gpus", worker.gpus, machine.gpus),
        *([("--efa", worker.efa_devices, machine.efa_devices)] if machine.gpus else []),
    ):
        if wanted > present:
            raise UserError(f"{flag} {wanted} is more than a {worker.instance_type} has. Use at most {present}.")
    if mebibytes(worker.memory) >= machine.memory_gib * 1024:
        raise UserError(
            f"--memory {worker.memory} is more than a {worker.instance_type} can spare. "
            f"Use less than {machine.memory_gib}Gi."
        )


def _unknown(instance_type: str) -> str:
    sizes: dict[str, list[str]] = {}
    for name in INSTANCE_TYPES:
        family, size = name.split(".")
        sizes.setdefault(family, []).append(size)
    guesses = difflib.get_close_matches(instance_type, INSTANCE_TYPES | CPU_TYPES, n=1, cutoff=0.85)
    return "\n".join(
        [
            f"unknown instance type {instance_type!r}." + "".join(f" Did you mean {name}?" for name in guesses),
            "Known types:",
            *(f"  {family}: {', '.join(names)}" for family, names in sizes.items()),
            "  and most Intel and AMD types of the c, m and r families, from c5, m5 and r5 on.",
            "For any other type, add --gpus (0 for none) and, as needed, --efa, --cpus and --memory.",
        ]
    )
