"""Where a project's jobs run: as the flags say, or else RAY_ADDRESS, or else the settings."""

import os
from typing import NamedTuple

from rayflake.deploy.values import dashboard_url, dns_label, object_name
from rayflake.jobs.console import say
from rayflake.jobs.manifests.choices import setting_of, slurm_folder_of
from rayflake.jobs.record import Place
from rayflake.jobs.slurm.folders import users_folder
from rayflake.model.project import Project
from rayflake_core.errors import UserError


class PlaceFlags(NamedTuple):
    """None is a flag that was not given. An empty `cluster` asks for one of the job's own."""

    namespace: str | None = None
    cluster: str | None = None
    address: str | None = None
    slurm: bool = False

    def over(self, place: Place) -> Place:
        """What they leave open stays as in `place`."""
        if self.slurm:
            return place if place.slurm else Place(slurm=str(users_folder(None)))
        if self.address is not None:
            return Place(address=dashboard_url(self.address))
        if self == PlaceFlags():
            return place
        if self.cluster is None and place.address:
            return place
        namespace = place.namespace if self.namespace is None else dns_label("--namespace", self.namespace)
        cluster = place.cluster if self.cluster is None else self.cluster and object_name("--cluster", self.cluster)
        return Place(place.context, namespace, cluster or None)


def _rays_own_address() -> str | None:
    """Any other value, such as `auto`, host:6379 or ray://host, is for `ray.init`."""
    if not (text := os.environ.get("RAY_ADDRESS", "").strip()).lower().startswith(("http://", "https://")):
        return None
    try:
        address = dashboard_url(text)
    except UserError as error:
        raise UserError(str(error).replace("--address", "RAY_ADDRESS", 1)) from None
    say(f"Using the cluster at RAY_ADDRESS, {address}")
    return address


def place_for(flags: PlaceFlags, project: Project) -> Place:
    if flags.slurm:
        return Place(slurm=str(users_folder(slurm_folder_of(project))))
    is_open = flags.cluster is None and flags.address is None
    if is_open and (address := _rays_own_address() or setting_of(project, "address")):
        return Place(address=address)
    return flags.over(Place(None, setting_of(project, "namespace"), setting_of(project, "cluster") or None))
