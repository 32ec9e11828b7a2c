"""The project's last push, as the image of a manifest that names none."""

import sys

from rayflake.deploy.last_push import Push, last_push
from rayflake.jobs.console import warn
from rayflake.jobs.manifests.options import CLUSTERS, KUBERAY
from rayflake.model.project import Project, load_project_to_build
from rayflake_core.errors import UserError


def platform_for(kind: str) -> str:
    return "ec2" if kind == "ray-up" else "eks"


def _is_current(push: Push, project: Project) -> bool:
    # Imported late: a manifest of a named image needs none of it.
    from rayflake.jobs.image import made_from

    try:
        return made_from(load_project_to_build(project.folder, project.settings.variant), push.kind) == push.made_from
    except UserError:
        # It could be built when it was pushed.
        return False


def _check_age(kind: str, push: Push, project: Project) -> None:
    push_again = "Push again with `rayflake build --to ...`"
    if push.made_from is None:
        warn(f"the record of that push doesn't say what it was made from, so its code may be old. {push_again}.")
    elif not _is_current(push, project):
        changed = f"{project.folder} has changed since that push"
        if kind == "rayjob":
            raise UserError(
                f"{changed}, so the job would run old code. {push_again}, or use `rayflake submit`. "
                f"To run the old image, pass --image {push.reference}."
            )
        warn(f"{changed}. {push_again} if you want the changes.")


def take_last_push(kind: str, project: Project) -> Push:
    platform = platform_for(kind)
    push = last_push(project, platform)
    print(f"rayflake: taking the {push.kind} image that was pushed on {push.time}: {push.reference}", file=sys.stderr)
    if not push.is_for(platform):
        warn(f"{kind} is meant for the {platform} image. Push it with `rayflake build --image {platform} --to ...`.")
    if push.ray_note and kind in CLUSTERS:
        if push.has_ray and kind in KUBERAY:
            raise UserError(f"{push.ray_note} Then push again.")
        # `ray up` needs no dashboard, and a patch may bring Ray.
        warn(push.ray_note)
    _check_age(kind, push, project)
    return push
