"""What every kind of deployment has in common, and how it becomes a file."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

import yaml

from rayflake.deploy.instances import Worker
from rayflake.deploy.placement import Placement
from rayflake.deploy.values import Endpoint, Scratch

Document = dict[str, Any]

METRICS_PORT = 8080
WORKER_GROUP = "workers"


@dataclass(frozen=True)
class Head:
    cpus: int = 2
    memory: str = "8Gi"
    placement: Placement = field(default_factory=Placement)


@dataclass(frozen=True)
class Group:
    """Workers that are alike."""

    name: str
    worker: Worker
    workers: int
    max_workers: int
    placement: Placement = field(default_factory=Placement)
    ephemeral_storage: str | None = None
    scratch: Scratch | None = None

    @property
    def autoscaling(self) -> bool:
        return self.max_workers > self.workers

    @property
    def ray_labels(self) -> dict[str, str]:
        # Ray sets this on a running node by itself, but its autoscaler starts no node for a label that isn't declared.
        return {"ray.io/node-group": self.name}

    @property
    def doctor_command(self) -> list[str] | None:
        """What a worker must pass before it joins. NCCL would otherwise fall back from EFA to TCP, and train on."""
        if not self.worker.efa_devices:
            return None
        return ["rayflake", "doctor", "--require", "gpu,efa" if self.worker.gpus else "efa"]


@dataclass(frozen=True)
class Cluster:
    name: str
    image: str
    # The first is the one that the flags describe.
    groups: tuple[Group, ...]
    head: Head = field(default_factory=Head)
    json_logs: bool = False
    pod_monitor: bool = False
    loki: Endpoint | None = None

    @property
    def autoscaling(self) -> bool:
        return any(group.autoscaling for group in self.groups)

    @property
    def environment(self) -> dict[str, str]:
        """Variables for Ray on every node."""
        return {"RAY_LOGGING_CONFIG_ENCODING": "JSON", "RAY_BACKEND_LOG_JSON": "1"} if self.json_logs else {}


@dataclass(frozen=True)
class Manifest:
    documents: list[Document]
    notes: list[str]
    # Notes that are also printed, since a file that is piped to kubectl is never read.
    warnings: list[str] = field(default_factory=list)

    def text(self) -> str:
        comments = [
            f"# {line}\n"
            for note in self.notes + self.warnings
            for line in textwrap.wrap(note, 110, break_long_words=False, break_on_hyphens=False)
        ]
        return "".join(comments) + yaml_text(self.documents)


def yaml_text(documents: list[Document]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=1000)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """People edit these files, and an edit to an anchor would change other places too."""
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    # kubectl reads `y`, `n`, `-1e3` and `0o7` as booleans and numbers, but PyYAML would leave them unquoted.
    ambiguous = text.lower() in ("y", "n") or re.match(r"[-+._]*[0-9]", text)
    style = "|" if "\n" in text else "'" if ambiguous else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)
