"""Which nodes a pod may go to."""

from dataclasses import dataclass, field
from typing import Any

from rayflake.deploy.values import Toleration
from rayflake_core.cpu import CPU
from rayflake_core.errors import UserError

GPU = "nvidia.com/gpu"
EFA = "vpc.amazonaws.com/efa"

# Karpenter's is first, since it buys a node for the first term that it can meet.
_SPOT_LABELS = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
}
_SPOT_TAINTS = ["cloud.google.com/gke-spot", "kubernetes.azure.com/scalesetpriority"]


@dataclass(frozen=True)
class Placement:
    node_selectors: dict[str, str] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    # None takes either sort of node.
    spot: bool | None = None

    def pod_fields(self, instance_type: str | None = None, devices: tuple[str, ...] = ()) -> dict[str, Any]:
        """`devices` are those whose taint a node of the pod may carry."""
        fields: dict[str, Any] = {"nodeSelector": self._selector(instance_type)}
        taints = [*devices, *(_SPOT_TAINTS if self.spot else ())]
        tolerated = dict.fromkeys([*(Toleration(name, None, "NoSchedule") for name in taints), *self.tolerations])
        if tolerated:
            fields["tolerations"] = [_toleration(each) for each in tolerated]
        if self.spot is not None:
            operator = "In" if self.spot else "NotIn"
            tests = [{"key": key, "operator": operator, "values": [value]} for key, value in _SPOT_LABELS.items()]
            # A node must meet one term, and all of that term's expressions.
            terms = [{"matchExpressions": each} for each in ([[test] for test in tests] if self.spot else [tests])]
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
            fields["affinity"] = {"nodeAffinity": required}
        return fields

    def _selector(self, instance_type: str | None) -> dict[str, str]:
        # Karpenter buys the cheapest node that fits a pod, which is often an Arm one.
        own = {"kubernetes.io/arch": CPU.oci}
        if instance_type:
            own["node.kubernetes.io/instance-type"] = instance_type
        for key, value in own.items():
            if self.node_selectors.get(key, value) != value:
                raise UserError(
                    f"a node selector has {key}={self.node_selectors[key]}, and the pod needs {value}. "
                    "Take that selector out."
                )
        return own | self.node_selectors


def _toleration(toleration: Toleration) -> dict[str, str]:
    test = {"operator": "Exists"} if toleration.value is None else {"operator": "Equal", "value": toleration.value}
    return {"key": toleration.key, **test, **({"effect": toleration.effect} if toleration.effect else {})}
