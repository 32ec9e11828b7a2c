"""From the user's choices to a whole manifest."""

from contextlib import suppress
from dataclasses import replace

from rayflake.deploy.cluster import Cluster, Manifest
from rayflake.deploy.code_mounts import refuse_hidden_code
from rayflake.deploy.efa_image import check_efa, efa_by_name
from rayflake.deploy.guesses import guess_warnings
from rayflake.deploy.kuberay import raycluster, rayjob
from rayflake.deploy.last_push import Push, last_push
from rayflake.deploy.patch import patched
from rayflake.deploy.prepull import prepull
from rayflake.deploy.provenance import provenance_variables
from rayflake.deploy.ray_up import ray_up
from rayflake.deploy.storage import check_mounted, output_folder, output_variables
from rayflake.deploy.workbench import workbench
from rayflake.jobs.manifests.choices import Choices
from rayflake.jobs.manifests.options import DEFAULT_NAME, KUBERAY
from rayflake.jobs.manifests.parts import (
    account_of,
    cluster_of,
    job_of,
    placement_of,
    pod_options_of,
    queue_of,
    workbench_of,
)
from rayflake.jobs.manifests.pushed_image import platform_for
from rayflake.model.project import Project
from rayflake_core.errors import UserError
from rayflake_node.in_job import OUTPUT_VARIABLE


def manifest_of(
    kind: str, choices: Choices, project: Project, push: Push | None, commit: str | None = None
) -> Manifest:
    """`push` and `commit` are what is known of the image, where it is the project's own."""
    # A cluster that stays up also runs jobs that bring other code.
    if kind == "rayjob":
        env = provenance_variables(commit, choices.get("image")) | _output_of(choices) | choices.get("env", {})
        choices = replace(choices, values=choices.values | {"env": env})
    with choices.naming_the_table():
        manifest = _write(kind, choices, project, push)
    for patch in choices.get("patch", ()):
        manifest = replace(manifest, documents=patched(manifest.documents, patch))
    refuse_hidden_code(manifest.documents, choices.get("image"), project)
    if kind == "rayjob" and choices.get("storage"):
        with choices.naming_the_table():
            check_mounted(env[OUTPUT_VARIABLE], manifest.documents[0]["spec"]["rayClusterSpec"])
    return manifest


def _output_of(choices: Choices) -> dict[str, str]:
    """For a manifest that the user applies. `submit` has named a folder already."""
    if not (choices.get("storage") or choices.get("resume")) or OUTPUT_VARIABLE in choices.get("env", {}):
        return {}
    name = choices.get("name", DEFAULT_NAME)
    with choices.naming_the_table():
        return output_variables(output_folder(choices.get("storage"), name), name, choices.get("resume") and name)


def _write(kind: str, choices: Choices, project: Project, push: Push | None) -> Manifest:
    if kind == "prepull":
        what = choices.get("name", DEFAULT_NAME), choices.get("image"), choices.get("instance-type")
        return prepull(*what, placement_of(choices), pod_options_of(choices, project))
    if kind == "workbench":
        if push and not push.workbench:
            raise UserError(
                f"that image has no workbench. Set `workbench = true` under [tool.rayflake] in {project.file}, "
                "run `rayflake lock`, and push it again."
            )
        return workbench(workbench_of(choices), pod_options_of(choices, project))
    in_pods = kind in KUBERAY
    cluster = cluster_of(choices, in_pods=in_pods)
    if kind == "ray-up":
        manifest = ray_up(cluster, account_of(choices, cluster.groups[0]), choices.get("env", {}))
        if "worker-groups" in project.manifest:
            manifest.warnings.append(
                "This starts one group of workers. The table's `worker-groups` are for Kubernetes."
            )
    elif kind == "raycluster":
        manifest = raycluster(cluster, pod_options_of(choices, project), queue_of(choices))
    else:
        manifest = rayjob(cluster, pod_options_of(choices, project), queue_of(choices), job_of(choices))
    _settle_efa(cluster, choices, platform_for(kind), project, push)
    for group, own in zip(cluster.groups, [choices, *choices.groups.values()], strict=True):
        manifest.warnings.extend(guess_warnings(group, own.values, in_pods=in_pods))
    return manifest


def _settle_efa(cluster: Cluster, choices: Choices, platform: str, project: Project, push: Push | None) -> None:
    has_efa = by_name = efa_by_name(cluster.image)
    with suppress(UserError):
        if (push := push or last_push(project, platform)).reference == cluster.image:
            has_efa = push.kind.endswith("-efa")
    asked = [own.get("efa") for own in (choices, *choices.groups.values())]
    # Whoever asks for devices by number has said that the image can use them.
    check_efa(cluster.groups, platform, image_has_efa=True if has_efa is None and any(asked) else has_efa)
    if (devices := cluster.groups[0].worker.efa_devices) and not by_name and not any(asked):
        choices.settled["efa"] = devices
