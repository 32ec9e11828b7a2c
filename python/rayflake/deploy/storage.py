"""The `storage` setting: where the folder is that a job gets as $RAYFLAKE_OUTPUT."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from rayflake.deploy.cluster import Document
from rayflake.deploy.values import Volume
from rayflake_core.errors import UserError, redact
from rayflake_node.in_job import NAME_VARIABLE, ON_NODES, OUTPUT_VARIABLE, RESUME_VARIABLE

NONE = "none"
# Ray reads a bucket's address as a URI, so it has nothing that would need escaping.
_BUCKET = re.compile(r"(?:s3|gs)://[a-z0-9][a-z0-9._-]{1,220}[a-z0-9](?:/[\w.=+,@-]+)*", re.ASCII)


def storage(text: str) -> str:
    if text.lower() == NONE:
        return NONE
    place = text.rstrip("/")
    is_folder = place.startswith("/") and place.isprintable() and "://" not in place
    if not (is_folder or _BUCKET.fullmatch(place)) or {".", ".."} & set(place.split("/")):
        raise UserError(
            f"--storage {redact(text)!r} is not valid. Use a bucket, such as s3://models/trainer; "
            "a folder on a volume, such as /data/runs; or `none`."
        )
    return "/" + "/".join(PurePosixPath(place).parts[1:]) if is_folder else place


def is_bucket(folder: str) -> bool:
    return "://" in folder


def is_on_nodes(folder: str) -> bool:
    """Then it ends with the cluster."""
    return PurePosixPath(folder).is_relative_to(ON_NODES)


def is_on_a_volume(folder: str) -> bool:
    return folder.startswith("/") and not is_on_nodes(folder)


def output_folder(chosen: str | None, leaf: str) -> str:
    return f"{ON_NODES if chosen in (None, NONE) else chosen}/{leaf}"


def volume_with(folder: str, volumes: Iterable[Volume]) -> Volume | None:
    holding = (volume for volume in volumes if PurePosixPath(folder).is_relative_to(volume.path))
    return max(holding, key=lambda volume: len(volume.path), default=None)


def output_variables(folder: str, job: str, resumes_as: str | None) -> dict[str, str]:
    if resumes_as and is_on_nodes(folder):
        raise UserError("--resume needs checkpoints that outlive a cluster. Set --storage to a bucket or a volume.")
    return {OUTPUT_VARIABLE: folder, NAME_VARIABLE: job} | ({RESUME_VARIABLE: resumes_as} if resumes_as else {})


def _keeps(folder: str, pod: Document) -> bool:
    mounts = pod["containers"][0].get("volumeMounts", [])
    volume = volume_with(folder, (Volume(m["name"], m["mountPath"], m.get("readOnly", False)) for m in mounts))
    if not volume or volume.read_only:
        return False
    sources = (each for each in pod.get("volumes", []) if each["name"] == volume.claim)
    return not any(each.keys() & {"emptyDir", "ephemeral"} for each in sources)


def check_mounted(folder: str, cluster: Document) -> None:
    """A folder on a pod's own disk would take the results, and lose them. `cluster` is a RayCluster's spec."""
    if not is_on_a_volume(folder):
        return
    try:
        groups = cluster["headGroupSpec"], *cluster.get("workerGroupSpecs", [])
        is_kept = all(_keeps(folder, group["template"]["spec"]) for group in groups)
    except KeyError as error:
        raise UserError(f"a pod or one of its volume mounts has no `{error.args[0]}`. See the patch.") from None
    if not is_kept:
        root = PurePosixPath(folder).parent
        raise UserError(
            f"--storage {root} is on no volume that every pod can write to and that outlives it. "
            f"Mount one, as with --volume CLAIM:{root}, or name a bucket."
        )
