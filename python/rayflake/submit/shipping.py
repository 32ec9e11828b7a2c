"""Sending the project to a running cluster as a job's runtime_env, unless it would not behave as its image does."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rayflake.documents import decode
from rayflake.image.build import Image
from rayflake.submit.console import say
from rayflake.submit.makeup import Makeup, differences, wheels_to_ship
from rayflake.submit.parcels import Code, Cutter, File, Parcel, parcel_of
from rayflake.submit.ray_api import RayApi
from rayflake_core.errors import UserError
from rayflake_core.layers.tar import folders_above

# The most that Ray's dashboard takes in one request.
_LARGEST_PARCEL = 100 * 2**20
_MOST_DIFFERENCES = 6
_IN_WORKSPACE = re.compile(r"(?<![\w./-])/workspace/([\w.-]+)")
_PROGRAMS, _CONFIGURATION = (".py", ".sh"), (".yaml", ".yml", ".json", ".toml")


class CannotShip(UserError):
    """Its text lists the causes. The caller says how to roll the cluster."""

    def __init__(self, causes: list[str]) -> None:
        more = [f"and {len(causes) - _MOST_DIFFERENCES} more"] if len(causes) > _MOST_DIFFERENCES else []
        super().__init__("\n".join(f"  {cause}" for cause in [*causes[:_MOST_DIFFERENCES], *more]))


def _old_code_named_in(texts: Mapping[str, str], code: Code) -> Iterator[str]:
    """On a running cluster, /workspace has the code that the cluster was started with."""
    tops = {name for name in (*code.workspace, *folders_above(code.workspace)) if "/" not in name}
    for where, text in texts.items():
        if top := next((name for name in _IN_WORKSPACE.findall(text) if name in tops), None):
            yield f"{where} names /workspace/{top}, which on this cluster is the old one; a relative path would do"


def _texts(code: Code, endings: tuple[str, ...], word: bytes) -> dict[str, str]:
    found = ((name, file.content) for name, file in code.workspace.items() if name.endswith(endings))
    return {name: content.decode(errors="replace") for name, content in found if word in content}


def _obstacles_in(code: Code, command: str, variables: Mapping[str, str], *, ships_wheels: bool) -> Iterator[str]:
    named = {f"the variable {name}": value for name, value in variables.items() if name not in ("PATH", "PYTHONPATH")}
    yield from _old_code_named_in({"the command": command} | named | _texts(code, _PROGRAMS, b"/workspace/"), code)
    for name, text in _texts(code, (".py",), b"py_modules").items() if ships_wheels else ():
        if "runtime_env" in text:
            yield f"{name} sets a runtime_env's py_modules, which would take the place of the shipped packages"
    for name in (name for name in code.workspace if not name.isprintable()):
        yield f"the name of the file {name!a} doesn't fit in a zip"


def _send(api: RayApi, parcels: list[Parcel]) -> None:
    lacking = {parcel: parcel.zipped() for parcel in parcels if not api.has_package(f"{parcel.name}.zip")}
    if large := [parcel.title for parcel, content in lacking.items() if len(content) >= _LARGEST_PARCEL]:
        raise CannotShip([f"{title} is larger than the 100 MiB that Ray takes" for title in large])
    for parcel, content in lacking.items():
        api.upload_package(f"{parcel.name}.zip", content)
    if titles := list(dict.fromkeys(parcel.title for parcel in lacking if parcel.title)):
        say(f"Sent {', '.join(titles)}: {sum(map(len, lacking.values())) / 1e3:,.0f} kB.")


def _as_rays_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Ray expands `$NAME` in a value, and has no way to quote it. on_node/launch.py sets those."""
    literal = {name: value for name, value in variables.items() if "$" in value}
    plain = {name: value for name, value in variables.items() if name not in literal}
    return plain | ({"RAYFLAKE_LITERAL_VARIABLES": json.dumps(literal).encode().hex()} if literal else {})


def ship(
    api: RayApi, image: Image, clusters: Mapping[str, Makeup], command: str, variables: Mapping[str, str]
) -> dict[str, Any]:
    """Returns the runtime_env. `clusters` are the makeups of the nodes, by digest."""
    part, cutter = image.base.with_record("config.json"), Cutter(image)
    project = decode(json.dumps(part.document("makeup.json")).encode(), Makeup)
    causes = [cause for cluster in clusters.values() for cause in differences(cluster, project)]
    names = sorted({name for cluster in clusters.values() for name in wheels_to_ship(cluster, project)})
    causes += _obstacles_in(cutter.code, command, project.env | dict(variables), ships_wheels=bool(names))
    if causes:
        raise CannotShip(list(dict.fromkeys(causes)))
    for doubt in _old_code_named_in(_texts(cutter.code, _CONFIGURATION, b"/workspace/"), cutter.code):
        say(f"warning: {doubt}.")

    code = parcel_of("the code", cutter.code.workspace)
    prefixes = [parcel_of("the code", cutter.code.installed)] if cutter.code.installed else []
    prefixes += cutter.wheels({name: project.wheels[name] for name in names})
    launch = {
        "makeups": sorted(clusters),
        "code": code.name,
        "prefixes": [parcel.name for parcel in prefixes],
        "roots": cutter.code.roots,
        "links": cutter.code.links,
    }
    starter = {
        "sitecustomize.py": File((Path(__file__).parent / "on_node/launch.py").read_bytes()),
        "launch.json": File(json.dumps(launch).encode()),
    }
    # The first is first on PYTHONPATH.
    modules = [parcel_of("", starter), *prefixes]
    _send(api, [code, *modules])
    return {
        "working_dir": f"gcs://{code.name}.zip",
        "py_modules": [f"gcs://{parcel.name}.zip" for parcel in modules],
        "env_vars": _as_rays_variables(variables),
    }
