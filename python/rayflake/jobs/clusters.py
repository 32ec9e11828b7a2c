"""A cluster for the day: `rayflake cluster up` and `down`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rayflake.deploy.cluster import WORKER_GROUP, Manifest
from rayflake.deploy.patch import Patch
from rayflake.deploy.values import at_least
from rayflake.jobs.console import say, warn
from rayflake.jobs.default_place import PlaceFlags, place_for
from rayflake.jobs.kuberay.cluster import RayCluster
from rayflake.jobs.kuberay.delivery import Delivered, create_with_dependants, deliver
from rayflake.jobs.kuberay.kubectl import Kubectl, kubectl_for
from rayflake.jobs.kuberay.preflight import check_namespace
from rayflake.jobs.manifests.choices import TABLE, Choices, choose, setting_of
from rayflake.jobs.manifests.options import DEFAULT_WORKERS
from rayflake.jobs.manifests.writing import manifest_of
from rayflake.jobs.ownership import PROJECT_KEY, project_name
from rayflake.jobs.places import settled
from rayflake.jobs.wanted_image import ImageFlags, wanted_image
from rayflake.model.project import Project
from rayflake.model.project_folder import is_project
from rayflake.model.reading import digest_of, suggest
from rayflake_core.errors import UserError

# Ray's own minute would give a GPU machine back while its user fixes a typo.
IDLE_S = 600
# The autoscaler's container ignores SIGTERM, so each `down` and each roll waits for all of this.
_HEADS_GRACE_S = 10
# The digest of the manifest that the cluster was made from.
_MANIFEST_KEY = "rayflake/manifest"


def giving_workers_back(choices: Choices) -> Choices:
    """Each group starts with its `workers`, and may shrink to none. With `max-workers`, the user has set its range."""
    if choices.get("queue"):
        warn("Kueue admits only a cluster of a fixed size, so this one keeps its workers while it is idle.")
        return choices
    starts: list[dict[str, Any]] = []

    def elastic(name: str, group: Choices) -> Choices:
        if group.get("max-workers") is not None:
            return group
        starts.append({"groupName": name, "replicas": at_least("--workers", group.get("workers", DEFAULT_WORKERS), 1)})
        return replace(group, values=group.values | {"workers": 0, "max-workers": starts[-1]["replicas"]})

    main = elastic(WORKER_GROUP, choices)
    groups = {name: elastic(name, group) for name, group in choices.groups.items()}
    ranges = ((each.get("workers", DEFAULT_WORKERS), each.get("max-workers")) for each in (main, *groups.values()))
    if all(least == most for least, most in ranges):
        return choices
    head = {"template": {"spec": {"terminationGracePeriodSeconds": _HEADS_GRACE_S}}}
    spec = {"autoscalerOptions": {"idleTimeoutSeconds": IDLE_S}, "headGroupSpec": head, "workerGroupSpecs": starts}
    # First, so that the user's own patches win.
    patches = Patch(Path("cluster up"), parts=({"spec": spec},)), *choices.get("patch", ())
    return replace(main, groups=groups, values=main.values | {"patch": patches})


def _reach(name: str, namespace: str | None, project: Project) -> tuple[RayCluster, Kubectl]:
    if not name:
        raise UserError("the cluster needs a name, as in `rayflake cluster up dev`.")
    place = settled(place_for(PlaceFlags(namespace, name), project))
    kubectl = kubectl_for(place.context, place.namespace)
    return RayCluster(place, kubectl), kubectl


def bring_up(name: str, project: Project, flags: Mapping[str, Any], image: ImageFlags, *, force: bool) -> str:
    """Returns what to tell the user."""
    try:
        choices = choose("raycluster", image.without_kind(flags) | {"name": name}, project)
    except UserError as error:
        raise UserError(str(error).replace(f"--name {name!r}", f"the name {name!r}")) from None
    wanted, choices = wanted_image(project, choices, image, "eks"), giving_workers_back(choices)
    cluster, kubectl = _reach(name, flags.get("namespace"), project)

    def manifest_for(delivered: Delivered) -> Manifest:
        with_image = replace(choices, values=choices.values | {"image": delivered.reference})
        return manifest_of("raycluster", with_image, project, delivered.push)

    cluster.get()
    delivered = deliver(wanted, manifest_for, lambda draft: check_namespace(kubectl, draft.documents[0]))
    manifest, old = manifest_for(delivered), cluster.get()
    for warning in manifest.warnings:
        warn(warning)
    facts = {PROJECT_KEY: project_name(project), _MANIFEST_KEY: digest_of(manifest.documents), **delivered.annotations}
    # A tag may have moved.
    can_stay = old and "@" in delivered.reference and "deletionTimestamp" not in old["metadata"]
    is_current = bool(old and can_stay and (old["metadata"].get("annotations") or {}).items() >= facts.items())
    if old and not is_current:
        cluster.check_may_end(old, project_name(project), force=force)
        cluster.check_replacement(manifest.documents[0])
        say(f"Replacing the cluster {name}.")
        cluster.remove(force=force)
    if not is_current:
        create_with_dependants(kubectl, name, manifest, facts)
        say(f"Starting the cluster {name}, with {delivered.reference}")
    try:
        workers = cluster.wait(is_new=not is_current)
    except KeyboardInterrupt:
        say(f"The cluster goes on starting. `rayflake cluster down {name}` removes it.")
        raise
    state = f"The cluster {name} is up{' to date' * is_current}, with {workers} worker{'s' * (workers != 1)}."
    if setting_of(project, "cluster") == name:
        return f"{state} `rayflake submit` sends jobs to it."
    return f'{state} Submit with --cluster {name}, or set cluster = "{name}" in [{TABLE}].'


def take_down(name: str, namespace: str | None, project: Project, *, force: bool) -> str:
    cluster, kubectl = _reach(name, namespace, project)
    if (found := cluster.get()) is None:
        # An error, since a cluster that stays up by a typo goes on costing.
        others = [each["metadata"]["name"] for each in kubectl.items_if_allowed("rayclusters")]
        hint = suggest(name, others) if others else "--namespace chooses another namespace."
        raise UserError(f"the namespace {kubectl.namespace} has no cluster `{name}`. {hint}")
    cluster.check_may_end(found, project_name(project) if is_project(project.folder) else None, force=force)
    say(f"Removing the cluster {name}.")
    cluster.remove(force=force)
    return f"The cluster {name} is gone."
