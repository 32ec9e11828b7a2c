"""A configuration for `ray up`, Ray's own launcher, on EC2."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from rayflake.deploy.cluster import METRICS_PORT, Cluster, Document, Manifest
from rayflake.deploy.instances import Worker
from rayflake.deploy.launch_guard import SESSION
from rayflake.registry.reference import parse_reference
from rayflake_core.cpu import CPU

HEAD_INSTANCE_TYPE = "m6i.xlarge"
DEFAULT_REGION = "us-west-2"
# Ray's default is an Ubuntu 18.04 image, whose driver is too old for CUDA 13. EC2 resolves this name at launch.
DEFAULT_AMI = (
    f"resolve:ssm:/aws/service/deeplearning/ami/{CPU.machine}/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
)
DISK_GIB = 300

_PLACEHOLDER = "REPLACE-ME"
_CONFIG_ON_HEAD = "~/ray_bootstrap_config.yaml"
_ECR = re.compile(r"(?P<host>[0-9]{12}\.dkr\.ecr(?:-fips)?\.(?P<region>[a-z0-9-]+)\.amazonaws\.com(?:\.cn)?)")


@dataclass(frozen=True)
class Account:
    """Where in an AWS account the machines go. Ray chooses what is left out, but for the security group."""

    region: str | None = None
    subnet: str | None = None
    security_group: str | None = None
    instance_profile: str | None = None
    ami: str | None = None
    capacity_reservation: str | None = None
    capacity_block: str | None = None


def _warnings(cluster: Cluster, worker: Worker, account: Account) -> list[str]:
    """What the user must know before `ray up`, given the options that were left out."""
    found = []
    if worker.efa_devices and not (account.subnet and account.security_group):
        found.append(
            "EFA needs a subnet and a security group of yours. Pass --subnet and --security-group, or replace each "
            "REPLACE-ME in the file. To train over TCP instead, pass --efa 0."
        )
    elif not account.security_group:
        found.append(
            "`ray up` needs a security group of yours, since the one that Ray makes opens ssh to every address. "
            "Pass --security-group, or replace each REPLACE-ME in the file. "
            "docs/guides/machines.md shows how to make one."
        )
    if not account.instance_profile and (_in_ecr(cluster.image) or not account.ami):
        found.append(
            "Ray's default role may neither read ECR nor look up the default AMI (ssm:GetParameters). "
            "Pass --instance-profile, or else --ami and an image outside ECR."
        )
    return found


def ray_up(cluster: Cluster, account: Account, env: dict[str, str]) -> Manifest:
    ecr = _in_ecr(cluster.image)
    [workers] = cluster.groups
    worker = workers.worker
    provider = {
        "type": "aws",
        "region": account.region or (ecr["region"] if ecr else DEFAULT_REGION),
        "cache_stopped_nodes": False,
        # EC2 gives no public address to a machine with several network interfaces.
        "use_internal_ips": bool(account.subnet or worker.efa_devices),
    }
    subnet = account.subnet or (_PLACEHOLDER if worker.efa_devices else None)
    # Never left out: Ray would make a group that admits ssh from 0.0.0.0/0, and has no setting that narrows it.
    group = account.security_group or _PLACEHOLDER
    ordinary_network: Document = ({"SubnetIds": [subnet]} if subnet else {}) | {"SecurityGroupIds": [group]}
    worker_network = ordinary_network
    if worker.efa_devices:
        interfaces = [each | {"SubnetId": subnet, "Groups": [group]} for each in _efa_interfaces(worker)]
        worker_network = {"NetworkInterfaces": interfaces}

    worker_machine = _machine(worker.instance_type or HEAD_INSTANCE_TYPE, account) | _reserved_capacity(account)
    if workers.placement.spot:
        worker_machine["InstanceMarketOptions"] = {"MarketType": "spot"}

    start = f"ray start --metrics-export-port={METRICS_PORT}"
    config = {
        "cluster_name": cluster.name,
        "max_workers": workers.max_workers,
        "provider": provider,
        "auth": {"ssh_user": "ubuntu"},
        "docker": _docker(cluster, worker, env),
        "head_node_type": "head",
        "available_node_types": {
            "head": {
                "resources": {"CPU": 0},
                "node_config": _machine(HEAD_INSTANCE_TYPE, account) | ordinary_network,
            },
            workers.name: {
                "min_workers": workers.workers,
                "max_workers": workers.max_workers,
                # Even 0: Ray fills a missing count with all that the type has.
                "resources": {"GPU": worker.gpus},
                "labels": workers.ray_labels,
                "node_config": worker_machine | worker_network,
            },
        },
        "initialization_commands": [_ecr_login(ecr["host"], ecr["region"])] if ecr else [],
        # Ray fills a missing list with `pip install` commands of its own.
        "setup_commands": [],
        "head_setup_commands": [],
        "worker_setup_commands": [],
        "head_start_ray_commands": [
            "ray stop",
            # `ray up` replaces the image's RAY_USAGE_STATS_ENABLED with the setting of the machine that it runs on.
            f"{start} --head --port=6379 --num-cpus=0 --disable-usage-stats --autoscaling-config={_CONFIG_ON_HEAD}",
            _launch_guard(),
        ],
        "worker_start_ray_commands": [
            "ray stop",
            *([shlex.join(workers.doctor_command)] if workers.doctor_command else []),
            f"{start} --address=$RAY_HEAD_IP:6379",
        ],
    }
    notes = [
        "Start this with `ray up FILE`, of the Ray version that the image holds.",
        "`ray up` copies your token (~/.ray/auth_token, made if missing) to the machines.",
        "Once a worker has failed to start, no more machines are bought. `ray monitor FILE` says so, and why.",
    ]
    return Manifest([config], notes, _warnings(cluster, worker, account))


def _launch_guard() -> str:
    program = Path(__file__).with_name("launch_guard.py").read_text()
    # `ray monitor` shows the logs whose names start with "monitor".
    log = SESSION / "logs/monitor-rayflake.log"
    return f"nohup setsid --fork python -c {shlex.quote(program)} {_CONFIG_ON_HEAD} </dev/null >>{log} 2>&1"


def _in_ecr(image: str) -> re.Match[str] | None:
    reference = parse_reference(image)
    return _ECR.fullmatch(reference.registry or "") if reference else None


def _docker(cluster: Cluster, worker: Worker, env: dict[str, str]) -> Document:
    worker_options = ["--gpus=all"] if worker.gpus else []
    if worker.efa_devices:
        worker_options += ["--device=/dev/infiniband", "--ulimit=memlock=-1:-1"]
    if worker.gpus:
        # With --gpus alone, the container loses its GPUs at the next `systemctl daemon-reload`.
        worker_options.append("$(find /dev -maxdepth 1 -name 'nvidia*' -xtype c -printf '--device=%p ')")
    return {
        "image": cluster.image,
        "container_name": "ray",
        "disable_automatic_runtime_detection": True,
        "run_options": [
            "--ulimit=nofile=65536:65536",
            # Ray joins these into a shell command.
            *(shlex.quote(f"--env={key}={value}") for key, value in (cluster.environment | env).items()),
        ],
        "worker_run_options": worker_options,
    }


def _machine(instance_type: str, account: Account) -> Document:
    machine = {
        "InstanceType": instance_type,
        "ImageId": account.ami or DEFAULT_AMI,
        "BlockDeviceMappings": [
            {"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": DISK_GIB, "VolumeType": "gp3", "Encrypted": True}}
        ],
        "MetadataOptions": {"HttpTokens": "required"},
    }
    if account.instance_profile:
        machine["IamInstanceProfile"] = {"Name": account.instance_profile}
    return machine


def _reserved_capacity(account: Account) -> Document:
    reservation = account.capacity_block or account.capacity_reservation
    if not reservation:
        return {}
    target = {"CapacityReservationTarget": {"CapacityReservationId": reservation}}
    market = {"InstanceMarketOptions": {"MarketType": "capacity-block"}} if account.capacity_block else {}
    return {"CapacityReservationSpecification": target, **market}


def _efa_interfaces(worker: Worker) -> list[Document]:
    """One interface for IP traffic, and one without an address for each EFA device, as AWS recommends."""
    cards = range(worker.first_efa_card, worker.first_efa_card + worker.efa_devices)
    return [
        {"NetworkCardIndex": 0, "DeviceIndex": 0, "InterfaceType": "interface"},
        *({"NetworkCardIndex": card, "DeviceIndex": int(card == 0), "InterfaceType": "efa-only"} for card in cards),
    ]


def _ecr_login(host: str, region: str) -> str:
    return f"aws ecr get-login-password --region {region} | docker login --username AWS --password-stdin {host}"
