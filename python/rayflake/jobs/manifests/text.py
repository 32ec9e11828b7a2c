"""The file that `rayflake manifest` prints."""

from collections.abc import Mapping
from typing import Any

from rayflake.deploy.provenance import COMMIT
from rayflake.jobs.console import warn
from rayflake.jobs.manifests.choices import choose
from rayflake.jobs.manifests.header import header
from rayflake.jobs.manifests.pushed_image import take_last_push
from rayflake.jobs.manifests.writing import manifest_of
from rayflake.model.project import Project
from rayflake.supply_chain.release.commit import commit_of


def manifest_text(kind: str, flags: Mapping[str, Any], project: Project) -> str:
    choices = choose(kind, flags, project)
    push = None if choices.get("image") else take_last_push(kind, project)
    if push:
        choices.values["image"] = push.reference
    # For a RayJob, the push is of the project as it is now.
    commit = commit_of(project.folder) if push and push.made_from and kind == "rayjob" else None
    if commit and COMMIT not in choices.get("env", {}):
        choices.settled["env"] = [*flags.get("env", []), f"{COMMIT}={commit}"]
        choices.values["env"] = choices.get("env", {}) | {COMMIT: commit}
    manifest = manifest_of(kind, choices, project, push)
    for warning in manifest.warnings:
        warn(warning)
    return header(kind, project.settings.variant, flags, choices) + manifest.text()
