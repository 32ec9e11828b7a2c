"""Every option of `rayflake manifest`. Each is a flag, and a key of [tool.rayflake.manifest]."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

from rayflake.deploy import slurm_values
from rayflake.deploy.cluster import Head
from rayflake.deploy.kuberay import START_DEADLINE_S
from rayflake.deploy.patch import Patch
from rayflake.deploy.ray_up import DEFAULT_REGION
from rayflake.deploy.storage import storage
from rayflake.deploy.values import (
    at_least,
    dashboard_url,
    deadline_seconds,
    dns_label,
    entrypoint,
    image,
    instance_type,
    label,
    loki_url,
    matching,
    memory,
    name,
    name_in_label,
    object_name,
    scratch,
    selector,
    toleration,
    user,
    variable,
    volume,
)
from rayflake.deploy.workbench import DEFAULT_HOME
from rayflake.model.users import DEFAULT_USER

KUBERAY = ("raycluster", "rayjob")
CLUSTERS = (*KUBERAY, "ray-up")
KUBERNETES = (*KUBERAY, "prepull", "workbench")
KINDS = (*CLUSTERS, "prepull", "workbench")
# It has a table of its own.
SLURM = "slurm"
_ON_WORKERS_MACHINES = (*CLUSTERS, "prepull")
_RAY_PODS = (*KUBERAY, "workbench")
DEFAULT_NAME = "rayflake"
DEFAULT_WORKERS = 2


class Form(Enum):
    """How its value is written. model/manifest_keys.py has the same for each key."""

    TEXT = "text"
    COUNT = "count"
    SWITCH = "switch"
    # These two are repeatable. The table has a list of the first, and a table of the second, which are KEY=VALUE.
    TEXTS = "texts"
    PAIRS = "pairs"


@dataclass(frozen=True)
class Option:
    key: str
    kinds: tuple[str, ...]
    form: Form
    metavar: str | None
    # Checks one value as it was typed, and gives what the deployment takes.
    parse: Callable[[Any], Any]
    help: str

    @property
    def flag(self) -> str:
        return f"--{self.key}"

    def is_for(self, kind: str) -> bool:
        return kind in self.kinds or (kind == SLURM and self.key in SLURM_KEYS)


def _text(key: str, kinds: tuple[str, ...], metavar: str, parse: Callable[[str], Any], help: str) -> Option:
    return Option(key, kinds, Form.TEXT, metavar, parse, help)


def _count(key: str, kinds: tuple[str, ...], least: int, help: str) -> Option:
    return Option(key, kinds, Form.COUNT, "N", partial(at_least, f"--{key}", least=least), help)


def _switch(key: str, kinds: tuple[str, ...], help: str) -> Option:
    return Option(key, kinds, Form.SWITCH, None, bool, help)


def _texts(key: str, kinds: tuple[str, ...], metavar: str, parse: Callable[[str], Any], help: str) -> Option:
    return Option(key, kinds, Form.TEXTS, metavar, parse, f"{help}; repeatable")


def _pairs(key: str, kinds: tuple[str, ...], parse: Callable[[str], Any], help: str) -> Option:
    return Option(key, kinds, Form.PAIRS, "K=V" if key == "env" else "K=V[,K=V]", parse, f"{help}; repeatable")


def _aws(key: str, metavar: str, pattern: str, allowed: str, help: str) -> Option:
    return _text(key, ("ray-up",), metavar, partial(matching, f"--{key}", pattern=pattern, allowed=allowed), help)


def _aws_id(key: str, prefix: str, whose: str, help: str) -> Option:
    return _aws(key, "ID", rf"{prefix}-[0-9a-f]{{8,17}}", f"{whose} id, such as {prefix}-0123456789abcdef0", help)


def _queue(text: str) -> str:
    return text and name_in_label("--queue", text)


def _start_deadline(text: str) -> int | None:
    return None if text == "none" else deadline_seconds(text, "--start-deadline")


# fmt: off
_ALL = (
    _text("image", KINDS, "REF", image, "the image, as the machines pull it (default: the project's last push)"),
    _text("name", KINDS, "NAME", name, f"the name of the main object (default: {DEFAULT_NAME})"),
    _text("instance-type", _ON_WORKERS_MACHINES, "TYPE", instance_type,
          "the workers' machine, such as p5.48xlarge (default: no GPU)"),
    _switch("spot", _ON_WORKERS_MACHINES, "put the workers on spot capacity"),
    _texts("patch", KINDS, "FILE", lambda text: Patch(Path(text)), "merge this YAML into what is written"),

    # How many are too few depends on both.
    Option("workers", CLUSTERS, Form.COUNT, "N", int, f"worker pods or machines (default: {DEFAULT_WORKERS})"),
    Option("max-workers", CLUSTERS, Form.COUNT, "N", int, "autoscale between --workers and this"),
    _count("gpus", CLUSTERS, 0, "GPUs of each worker (default: all that the type has)"),
    _count("efa", CLUSTERS, 0, "EFA devices of each worker (default: the type's; none for a lone worker)"),
    _pairs("env", (*CLUSTERS, "workbench"), variable, "set a variable on the head and the workers"),
    _switch("json-logs", CLUSTERS, "have Ray write its logs as JSON"),

    _text("namespace", KUBERNETES, "NAME", partial(dns_label, "--namespace"), "where it goes (default: kubectl's)"),
    _pairs("labels", KUBERNETES, label, "label every object and pod"),
    _text("user", KUBERNETES, "USER", user, f"the image's `user` setting (default: the project's, or {DEFAULT_USER})"),
    _text("service-account", KUBERNETES, "NAME", partial(object_name, "--service-account"),
          "run the pods as this service account"),
    _texts("pull-secret", KUBERNETES, "NAME", partial(object_name, "--pull-secret"), "pull the image with this Secret"),
    _pairs("node-selectors", (*KUBERAY, "prepull"), partial(selector, "--node-selectors"),
           "the labels of the workers' nodes"),
    _texts("toleration", KUBERNETES, "KEY[=VALUE][:EFFECT]", toleration, "let every pod onto nodes with this taint"),

    _count("cpus", KUBERAY, 1, "CPUs of each worker (default: most of the type's, or 4)"),
    _text("memory", KUBERAY, "SIZE", memory, "memory of each worker (default: most of the type's, or 16Gi)"),
    _text("ephemeral-storage", KUBERAY, "SIZE", partial(memory, flag="--ephemeral-storage"),
          "the node's disk that each worker gets, besides --scratch"),
    _text("scratch", KUBERAY, "[CLASS:]SIZE", scratch,
          "a volume for each worker's /scratch and spilled objects: on the node's disk, or of a StorageClass"),
    _count("head-cpu", _RAY_PODS, 1, f"CPUs of the head (default: {Head.cpus})"),
    _text("head-memory", _RAY_PODS, "SIZE", partial(memory, flag="--head-memory"),
          f"memory of the head (default: {Head.memory})"),
    _pairs("head-node-selectors", _RAY_PODS, partial(selector, "--head-node-selectors"),
           "the labels of the head's node"),
    _texts("volume", _RAY_PODS, "CLAIM:/PATH[:ro]", volume, "mount a PersistentVolumeClaim"),
    _texts("env-from-secret", _RAY_PODS, "NAME", partial(object_name, "--env-from-secret"),
           "set a Secret's keys as variables"),
    _text("queue", KUBERAY, "NAME", _queue, "wait in this LocalQueue of Kueue's; '' for none"),
    _text("priority-class", KUBERAY, "NAME", partial(name_in_label, "--priority-class"),
          "the WorkloadPriorityClass in that queue"),
    _switch("pod-monitor", KUBERAY, "add a PodMonitor, and serve metrics without the token"),
    _text("loki-url", KUBERAY, "URL", loki_url, "add a sidecar that ships Ray's log files to this Loki"),

    _text("entrypoint", ("rayjob",), "COMMAND", entrypoint,
          "the job, a shell command (default: a test of the cluster)"),
    _text("deadline", ("rayjob",), "TIME", deadline_seconds,
          "fail the job and free its nodes after this long, such as 90m or 12h"),
    _text("start-deadline", ("rayjob",), "TIME", _start_deadline,
          f"fail the job if it isn't running by then, or `none` (default: {START_DEADLINE_S // 3600}h)"),
    _count("retries", ("rayjob",), 0, "start a failed job again, on a new cluster, this often (default: 0)"),
    _text("storage", ("rayjob",), "PLACE", storage,
          "keep results in s3://BUCKET/PATH, in a folder on a volume, or `none` (default: `submit` saves them)"),
    _switch("resume", ("rayjob",), "have each retry, or this rerun, go on from the last checkpoint in --storage"),
    _text("runtime-env", ("rayjob",), "FILE", Path, "a YAML file with the job's runtime_env"),

    _text("address", ("submit",), "URL", lambda text: text and dashboard_url(text),
          "the dashboard of a Ray that is up, which jobs go to"),
    _text("cluster", ("workbench",), "NAME", lambda text: text and object_name("--cluster", text),
          "the RayCluster that is up, which notebooks and `rayflake submit` use"),
    _text("token-secret", ("workbench",), "NAME", partial(object_name, "--token-secret"),
          "the Secret whose key `token` opens it (default: NAME-workbench)"),
    _text("home", ("workbench",), "[CLASS:]SIZE", partial(scratch, flag="--home"),
          f"the claim for the home folder (default: {DEFAULT_HOME.size}, of the default StorageClass)"),

    _aws("region", "REGION", r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", "a region's code, such as us-west-2",
         f"the AWS region (default: that of an ECR image, or {DEFAULT_REGION})"),
    _aws_id("subnet", "subnet", "a subnet's", "a private subnet for all machines; EFA needs one"),
    _aws_id("security-group", "sg", "a group's", "the security group of all machines; EFA needs one"),
    _aws("instance-profile", "NAME", r"[A-Za-z0-9_+=,.@-]{1,128}", "the profile's name, not its ARN",
         "the IAM instance profile of all machines"),
    _aws_id("ami", "ami", "an AMI's", "an Ubuntu AMI with Docker and drivers (default: AWS's Deep Learning Base AMI)"),
    _aws_id("capacity-reservation", "cr", "a reservation's",
            "start the workers in this On-Demand Capacity Reservation"),
    _aws_id("capacity-block", "cr", "a reservation's", "start the workers in this Capacity Block"),

    _text("partition", (SLURM,), "NAME", partial(slurm_values.slurm_name, "--partition"),
          "the partition (default: the cluster's)"),
    _text("account", (SLURM,), "NAME", partial(slurm_values.slurm_name, "--account"), "the account to charge"),
    _text("time", (SLURM,), "TIME", slurm_values.time_limit, "the time limit, as 4:00:00 (default: the partition's)"),
    _count("nodes", (SLURM,), 1, "nodes, of which the first also runs Ray's head (default: 1)"),
    _texts("mount", (SLURM,), "PATH[:TARGET][:ro]", slurm_values.mount, "show a folder or a file of the nodes"),
    _texts("pass-env", (SLURM,), "NAME", slurm_values.variable_name, "give the job this shell's variable, as a token"),
    _texts("sbatch", (SLURM,), "FLAG", slurm_values.sbatch_flag, "a further flag, as in --sbatch=--exclusive"),
    _text("runtime", (SLURM,), "NAME", slurm_values.runtime, "apptainer or enroot (default: the first on PATH)"),
    _text("folder", ("slurm's table",), "PATH", partial(slurm_values.plain_path, "--folder"),
          "where images, logs and results are kept, on a disk that every node sees"),
)
# fmt: on
OPTIONS = {option.key: option for option in _ALL}
_SLURMS_OWN = tuple(option.key for option in _ALL if option.kinds[0].startswith(SLURM))
MANIFEST_KEYS = tuple(key for key in OPTIONS if key not in _SLURMS_OWN)
SLURM_KEYS = (
    *_SLURMS_OWN,
    *("gpus", "cpus", "memory", "image", "name", "entrypoint", "env", "runtime-env", "retries", "storage", "resume"),
)
# What a further group of workers may have.
GROUP_KEYS = (
    *("instance-type", "spot", "workers", "max-workers", "gpus", "efa", "node-selectors", "toleration"),
    *("cpus", "memory", "ephemeral-storage", "scratch"),
)


def in_words(kinds: tuple[str, ...]) -> str:
    return ", ".join([*kinds[:-2], " and ".join(kinds[-2:])])
