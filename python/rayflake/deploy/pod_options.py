"""What a user may ask of any pod of the image, Ray's or not, and the parts of a pod that follow from it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from rayflake.deploy.cluster import Document
from rayflake.deploy.values import Volume
from rayflake.model.users import User, default_user
from rayflake_core.errors import UserError

CONTAINER_SECURITY: Document = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
# Where NVIDIA's runtime is the default, a container that asks for no GPU would be shown all of them.
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}


@dataclass(frozen=True)
class PodOptions:
    user: User = field(default_factory=default_user)
    namespace: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    service_account: str | None = None
    pull_secrets: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    env_secrets: tuple[str, ...] = ()
    volumes: tuple[Volume, ...] = ()

    def metadata(self, name: str, own_labels: Mapping[str, str] | None = None) -> Document:
        """That of an object in the file."""
        return without_empty(
            {"name": name, "namespace": self.namespace, "labels": {**self.labels, **(own_labels or {})}}
        )

    def pod_fields(self, *, with_account: bool = True) -> Document:
        return without_empty(
            {
                "securityContext": _pod_security(self.user),
                "serviceAccountName": self.service_account if with_account else None,
                "imagePullSecrets": [{"name": secret} for secret in dict.fromkeys(self.pull_secrets)],
            }
        )

    def container_fields(self, own_variables: Mapping[str, str], own_mounts: list[Document]) -> Document:
        """The user's variables win over `own_variables`. The pod needs `claims` among its volumes."""
        self._check_paths([mount["mountPath"] for mount in own_mounts])
        names = self._claim_names()
        mounts = [
            without_empty({"name": names[volume.claim], "mountPath": volume.path, "readOnly": volume.read_only})
            for volume in self.volumes
        ]
        return without_empty(
            {
                "env": variables({**own_variables, **self.env}),
                "envFrom": [{"secretRef": {"name": secret}} for secret in self.env_secrets],
                "securityContext": CONTAINER_SECURITY,
                "volumeMounts": [*own_mounts, *mounts],
            }
        )

    def claims(self) -> list[Document]:
        written = {volume.claim for volume in self.volumes if not volume.read_only}
        # Kubelet gives a claim's files to the pod's fsGroup, unless the claim itself is read-only.
        return [
            {
                "name": name,
                "persistentVolumeClaim": without_empty({"claimName": claim, "readOnly": claim not in written}),
            }
            for claim, name in self._claim_names().items()
        ]

    def notes(self) -> list[str]:
        if self.user.uid != 0:
            return []
        return ["The pods run as root, which a namespace at the restricted Pod Security level refuses."]

    def _claim_names(self) -> dict[str, str]:
        """A volume's name for each claim. A pod that lists one claim twice never starts."""
        claims = dict.fromkeys(volume.claim for volume in self.volumes)
        return {claim: f"claim-{number}" for number, claim in enumerate(claims, 1)}

    def _check_paths(self, own: Collection[str]) -> None:
        taken = list(own)
        for volume in self.volumes:
            if volume.path in taken:
                raise UserError(
                    f"--volume {volume.claim}:{volume.path}: another volume is mounted there. Use another folder."
                )
            taken.append(volume.path)


def variables(values: Mapping[str, str]) -> list[Document]:
    # Kubernetes expands `$(NAME)` and halves `$$`.
    return [{"name": name, "value": re.sub(r"\$(?=[$(])", "$$", value)} for name, value in values.items()]


def without_empty(fields: Document) -> Document:
    return {key: value for key, value in fields.items() if value}


def _pod_security(user: User) -> Document:
    security = {
        "runAsNonRoot": user.uid != 0,
        "runAsUser": user.uid,
        "runAsGroup": user.gid,
        # The pod joins this group and its volumes are given to it. Without capabilities, root needs that too.
        "fsGroup": user.gid or default_user().gid,
        "fsGroupChangePolicy": "OnRootMismatch",  # Not a walk through a whole data set at each start.
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    return {key: value for key, value in security.items() if value is not None}
