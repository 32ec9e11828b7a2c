"""Sending the project to a running cluster as a job's runtime_env, unless it would not behave as its image does."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rayflake.documents import decode
from rayflake.jobs.console import say
from rayflake.jobs.image_files import ImageFiles
from rayflake.jobs.ray_api.archives import Archive, code_archive, secrets_archive, wheel_archive
from rayflake.jobs.ray_api.client import RayApi
from rayflake.jobs.ray_api.contents import Contents, differences, wheels_to_hide, wheels_to_ship
from rayflake.jobs.ray_api.on_node.rayflake_job import JOB_VARIABLE, LITERAL_VARIABLES
from rayflake.jobs.ray_api.on_node.rayflake_job.start import Job
from rayflake.jobs.ray_api.survey import Nodes
from rayflake_core.errors import UserError

# The most that Ray's dashboard takes in one request.
_LARGEST_ARCHIVE = 100 * 2**20
_MOST_DIFFERENCES = 6


class CannotShip(UserError):
    """Its text lists the causes. The caller says how to roll the cluster."""

    def __init__(self, causes: list[str]) -> None:
        more = [f"and {len(causes) - _MOST_DIFFERENCES} more"] if len(causes) > _MOST_DIFFERENCES else []
        super().__init__("\n".join(f"  {cause}" for cause in [*causes[:_MOST_DIFFERENCES], *more]))


def _in_hex(document: object) -> str:
    """Ray expands `$NAME` in a variable's value, and has no way to quote it."""
    return json.dumps(document).encode().hex()


@dataclass(frozen=True)
class Shipment:
    nodes: Nodes
    code: Archive
    wheels: list[Archive]
    # The digests of the cluster's wheels that the job must not see.
    removed: list[str]
    secrets: Archive | None

    @property
    def _archives(self) -> list[Archive]:
        return [self.code, *self.wheels, *filter(None, [self.secrets])]

    def send(self, api: RayApi) -> None:
        """Ray keeps a file that no job uses only for some minutes, so this is the last thing before the job."""
        archives = self._archives
        lacking = {archive: archive.zipped() for archive in archives if not api.has_package(f"{archive.name}.zip")}
        if large := [archive.title for archive, content in lacking.items() if len(content) >= _LARGEST_ARCHIVE]:
            raise CannotShip([f"{title} is larger than the 100 MiB that Ray takes" for title in large])
        for archive, content in lacking.items():
            api.upload_package(f"{archive.name}.zip", content)
            # Asking renews their time.
            for other in (other for other in archives if other != archive):
                api.has_package(f"{other.name}.zip")
        if lacking:
            titles = ", ".join(archive.title for archive in lacking)
            say(f"Sent {titles}: {sum(map(len, lacking.values())) / 1e3:,.0f} kB.")

    def runtime_env(self, name: str, variables: Mapping[str, str]) -> dict[str, Any]:
        """It has no working_dir, which Ray would share between jobs. on_node/rayflake_job gives each a folder."""
        job = Job(
            folder=f"{self.nodes.jobs_folder}/{name}-{secrets.token_hex(4)}",
            images=sorted(self.nodes.images),
            code=self.code.name,
            wheels=[archive.name for archive in self.wheels],
            secrets=self.secrets.name if self.secrets else None,
            removed=self.removed,
        )
        literal = {key: value for key, value in variables.items() if "$" in value}
        plain = {key: value for key, value in variables.items() if key not in literal}
        own = {JOB_VARIABLE: _in_hex(job)} | ({LITERAL_VARIABLES: _in_hex(literal)} if literal else {})
        modules = [f"gcs://{archive.name}.zip" for archive in self._archives]
        return {"py_modules": modules, "env_vars": plain | own}


def shipment_of(image: ImageFiles, nodes: Nodes, secret_variables: Mapping[str, str]) -> Shipment:
    project, clusters = decode(image.contents(), Contents), nodes.images.values()
    if causes := [cause for cluster in clusters for cause in differences(cluster, project)]:
        raise CannotShip(list(dict.fromkeys(causes)))
    names = sorted({name for cluster in clusters for name in wheels_to_ship(cluster, project)})
    wheels = [wheel_archive(image, name, project.wheels[name]) for name in names]
    removed = sorted({each.wheels[name].digest for each in clusters for name in wheels_to_hide(each, project)})
    code = code_archive(image, with_wheels=bool(names or removed))
    return Shipment(nodes, code, wheels, removed, secrets_archive(secret_variables) if secret_variables else None)
