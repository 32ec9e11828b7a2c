"""Sending the project to a running cluster as a job's runtime_env, unless it would not behave as its image does."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rayflake.documents import decode
from rayflake.image.build import Image
from rayflake.submit.console import say
from rayflake.submit.makeup import Makeup, differences, wheels_to_ship
from rayflake.submit.on_node.rayflake_job import JOB_VARIABLE, LITERAL_VARIABLES
from rayflake.submit.on_node.rayflake_job.start import Job
from rayflake.submit.parcels import Cutter, Parcel
from rayflake.submit.ray_api import RayApi
from rayflake.submit.survey import Nodes
from rayflake_core.errors import UserError

# The most that Ray's dashboard takes in one request.
_LARGEST_PARCEL = 100 * 2**20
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
    code: Parcel
    wheels: list[Parcel]

    def send(self, api: RayApi) -> None:
        """Ray keeps a file that no job uses only for some minutes, so this is the last thing before the job."""
        parcels = [self.code, *self.wheels]
        lacking = {parcel: parcel.zipped() for parcel in parcels if not api.has_package(f"{parcel.name}.zip")}
        if large := [parcel.title for parcel, content in lacking.items() if len(content) >= _LARGEST_PARCEL]:
            raise CannotShip([f"{title} is larger than the 100 MiB that Ray takes" for title in large])
        for parcel, content in lacking.items():
            api.upload_package(f"{parcel.name}.zip", content)
            # Asking renews their time.
            for other in (other for other in parcels if other != parcel):
                api.has_package(f"{other.name}.zip")
        if lacking:
            titles = ", ".join(parcel.title for parcel in lacking)
            say(f"Sent {titles}: {sum(map(len, lacking.values())) / 1e3:,.0f} kB.")

    def runtime_env(self, name: str, variables: Mapping[str, str]) -> dict[str, Any]:
        """It has no working_dir, which Ray would share between jobs. on_node/rayflake_job gives each a folder."""
        job = Job(
            folder=f"{self.nodes.jobs_folder}/{name}-{secrets.token_hex(4)}",
            makeups=sorted(self.nodes.makeups),
            code=self.code.name,
            wheels=[parcel.name for parcel in self.wheels],
        )
        literal = {key: value for key, value in variables.items() if "$" in value}
        plain = {key: value for key, value in variables.items() if key not in literal}
        own = {JOB_VARIABLE: _in_hex(job)} | ({LITERAL_VARIABLES: _in_hex(literal)} if literal else {})
        modules = [f"gcs://{parcel.name}.zip" for parcel in (self.code, *self.wheels)]
        return {"py_modules": modules, "env_vars": plain | own}


def shipment_of(image: Image, nodes: Nodes) -> Shipment:
    part, cutter, clusters = image.base.with_record("config.json"), Cutter(image), nodes.makeups.values()
    project = decode(json.dumps(part.document("makeup.json")).encode(), Makeup)
    if causes := [cause for cluster in clusters for cause in differences(cluster, project)]:
        raise CannotShip(list(dict.fromkeys(causes)))
    names = sorted({name for cluster in clusters for name in wheels_to_ship(cluster, project)})
    return Shipment(
        nodes, cutter.code(with_wheels=bool(names)), cutter.wheels({name: project.wheels[name] for name in names})
    )
