"""Learning which image each node of a running cluster has. It takes a job, so the answer is kept."""

import hashlib
import json
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from rayflake.documents import BadDocument, decode
from rayflake.files import state_home, write_atomically
from rayflake.jobs.console import say
from rayflake.jobs.ray_api.client import RayApi
from rayflake.jobs.ray_api.contents import Contents
from rayflake.jobs.ray_api.job import output_of_errand
from rayflake_core.errors import UserError


class _Survey(msgspec.Struct):
    # A node that starts again gets a new id.
    nodes: list[str]
    # The list of each image's contents, and a host that has it.
    images: dict[str, str]
    jobs_folder: str


class Nodes(NamedTuple):
    # By the digest of each.
    images: dict[str, Contents]
    # Where each job gets a folder of its own.
    jobs_folder: str


def _survey(api: RayApi) -> _Survey:
    file = state_home() / "clusters" / f"{hashlib.sha256(api.name.encode()).hexdigest()[:16]}.json"
    nodes = api.live_nodes()
    with suppress(OSError, BadDocument):
        if nodes and set(nodes) <= set((known := decode(file.read_bytes(), _Survey)).nodes):
            return known
    say(f"Looking at the image on each node of {api.name}.")
    script = (Path(__file__).parent / "on_node/survey.py").read_text()
    output = output_of_errand(api, shlex.join(["python", "-c", script]))
    if not (found := re.search(rb"(?m)^images: (.*)", output)):
        last = output.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"a job that looks at the nodes of {api.name} failed: {last}")
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, found[1])
    return decode(found[1], _Survey)


def nodes_of(api: RayApi) -> Nodes:
    images, survey = {}, _survey(api)
    for text, host in survey.images.items():
        if not text or json.loads(text).get("version") != 1:
            raise UserError(
                f"{host} doesn't run an image of this release of rayflake, so nothing tells what it holds. "
                "Start the cluster from the project's image, which `rayflake build --to ...` pushes."
            )
        images[hashlib.sha256(text.encode()).hexdigest()] = decode(text.encode(), Contents)
    return Nodes(images, survey.jobs_folder)
