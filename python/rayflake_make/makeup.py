"""All of an image below its code, in a form that `rayflake submit` can compare with a running cluster's."""

import hashlib
from collections.abc import Mapping
from typing import Any

from rayflake_core.layers.tar import Entry, members_of, tar_chunks
from rayflake_make.recipe import Made


def makeup_of(
    inventory: dict[str, Any],
    below: Mapping[str, Made],
    system: Mapping[str, Entry],
    user: str,
    variables: Mapping[str, str],
) -> dict[str, Any]:
    files = {path: entry for path, entry in system.items() if entry.source is not None}
    layers = {"etc": hashlib.sha256(b"".join(tar_chunks(members_of(files)))).hexdigest()}
    wheels: dict[str, Any] = {}
    for name, layer in (each for each in below.items() if each[1].is_layer):
        declared = layer.document("declared.json")
        wheels |= {wheel: each["footprint"] | {"layer": name} for wheel, each in declared.items() if each["footprint"]}
        if not declared or name.startswith("step-"):
            layers[name] = layer.document("layer.json")["diff_ids"]
    return {
        "version": 1,
        "kind": inventory["image"],
        "user": user,
        "env": variables,
        "layers": layers,
        "native": {each["name"]: each["version"] for each in inventory["packages"] if each["type"] != "pypi"},
        "wheels": wheels,
    }
