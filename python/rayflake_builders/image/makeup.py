"""An image's makeup: all below its code, in a form that `rayflake submit` can compare with a running cluster's."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from rayflake_builders.write_files import write_files
from rayflake_core.trees import files_under


def _digest_of_files(files: dict[str, dict[str, Any]]) -> str:
    """By their content: a store path differs between stores."""
    digest, root = hashlib.sha256(), Path("system").resolve()
    root.mkdir()
    write_files(files, root)
    for file in files_under(root):
        content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
        digest.update(b"%b\0%d\0%b" % (os.fsencode(file.relative_to(root)), len(content), content))
    return digest.hexdigest()


def makeup_of(spec: dict[str, Any], config: dict[str, Any]) -> str:
    layers = {"etc": _digest_of_files(spec["system"])}
    wheels: dict[str, Any] = {}
    for folder in (folder for folder in map(Path, spec["layers"]) if (folder / "layer.json").exists()):
        record, declared = (json.loads((folder / name).read_bytes()) for name in ("layer.json", "declared.json"))
        name = record["History"]["created_by"].split()[-1]
        wheels |= {wheel: each["footprint"] | {"layer": name} for wheel, each in declared.items() if each["footprint"]}
        if not declared or name.startswith("step-"):
            layers[name] = record["diff_ids"]
    inventory = json.loads(spec["inventory"])
    makeup = {
        "version": 1,
        "kind": inventory["image"],
        "user": config["User"],
        "env": dict(entry.split("=", 1) for entry in config["Env"]),
        "layers": layers,
        "native": {each["name"]: each["version"] for each in inventory["packages"] if each["type"] != "pypi"},
        "wheels": wheels,
    }
    return json.dumps(makeup, sort_keys=True, separators=(",", ":"))
