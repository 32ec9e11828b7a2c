"""`rayflake manifest`: print a deployment for KubeRay or `ray up`, a DaemonSet that pulls the image, or JupyterLab."""

import argparse
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rayflake.cli.arguments import add_variant
from rayflake.cli.manifest_choices import TABLE, Choices, choose
from rayflake.cli.manifest_header import header
from rayflake.cli.manifest_options import DEFAULT_NAME, KINDS, KUBERAY, add_options
from rayflake.cli.manifest_parts import (
    account_of,
    cluster_of,
    job_of,
    placement_of,
    pod_options_of,
    queue_of,
    workbench_of,
)
from rayflake.deploy.cluster import Cluster, Manifest
from rayflake.deploy.efa_image import check_efa, efa_by_name
from rayflake.deploy.guesses import guess_warnings
from rayflake.deploy.kuberay import raycluster, rayjob
from rayflake.deploy.last_push import Push, last_push
from rayflake.deploy.patch import patched
from rayflake.deploy.prepull import prepull
from rayflake.deploy.ray_up import ray_up
from rayflake.deploy.workbench import workbench
from rayflake.model.project import Project, project_around
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS, help="prepull pulls the image ahead of a job; workbench is JupyterLab")
    add_variant(parser)
    add_options(parser)
    parser.epilog = f"Each flag is also a key of [{TABLE}] in the project's pyproject.toml. The flag wins."


def run(args: argparse.Namespace) -> int:
    project = project_around(Path(), args.variant)
    choices = choose(args, project)
    push = None if choices.get("image") else _take_last_push(args.kind, choices, project)
    with choices.naming_the_table():
        manifest = _write(args.kind, choices, project, push)
    for patch in choices.get("patch", ()):
        manifest = replace(manifest, documents=patched(manifest.documents, patch))
    for warning in manifest.warnings:
        _warn(warning)
    sys.stdout.write(header(args, choices) + manifest.text())
    return 0


def _warn(warning: str) -> None:
    print(f"rayflake: warning: {warning}", file=sys.stderr)


def _platform(kind: str) -> str:
    return "ec2" if kind == "ray-up" else "eks"


def _take_last_push(kind: str, choices: Choices, project: Project) -> Push:
    platform = _platform(kind)
    push = last_push(project, platform)
    print(f"rayflake: taking the {push.kind} image that was pushed on {push.time}: {push.reference}", file=sys.stderr)
    if not push.is_for(platform):
        _warn(f"{kind} is meant for the {platform} image. Push it with `rayflake build --image {platform} --to ...`.")
    choices.values["image"] = push.reference
    return push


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
    elif kind == "raycluster":
        manifest = raycluster(cluster, pod_options_of(choices, project), queue_of(choices))
    else:
        manifest = rayjob(cluster, pod_options_of(choices, project), queue_of(choices), job_of(choices))
    _settle_efa(cluster, choices, _platform(kind), project)
    for group, own in zip(cluster.groups, [choices, *choices.groups.values()], strict=True):
        manifest.warnings.extend(guess_warnings(group, own.values, in_pods=in_pods))
    return manifest


def _settle_efa(cluster: Cluster, choices: Choices, platform: str, project: Project) -> None:
    has_efa = by_name = efa_by_name(cluster.image)
    with suppress(UserError):
        if (push := last_push(project, platform)).reference == cluster.image:
            has_efa = push.kind.endswith("-efa")
    asked = [own.get("efa") for own in (choices, *choices.groups.values())]
    # Whoever asks for devices by number has said that the image can use them.
    check_efa(cluster.groups, platform, image_has_efa=True if has_efa is None and any(asked) else has_efa)
    if (devices := cluster.groups[0].worker.efa_devices) and not by_name and not any(asked):
        choices.settled["efa"] = devices
