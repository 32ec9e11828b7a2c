"""Settles the image's variables, and writes its OCI configuration, its inventory and its makeup."""

import json
import shlex
from pathlib import Path
from typing import Any

from rayflake_builders.conda.activation import OLD_PATH
from rayflake_builders.image.makeup import makeup_of
from rayflake_builders.step.inventory import after_steps
from rayflake_builders.write_files import write_files
from rayflake_core.layers.environment import laid_over

# The order in which Go writes them, so that nix2container's own tools compute the same digest from the image's JSON.
_FIELDS = ("User", "ExposedPorts", "Env", "Entrypoint", "Cmd", "WorkingDir", "Labels")


def with_activation(environment: dict[str, str], activated: dict[str, str]) -> dict[str, str]:
    merged = environment | {name: value.replace(OLD_PATH, environment["PATH"]) for name, value in activated.items()}
    if "LD_LIBRARY_PATH" in environment and "LD_LIBRARY_PATH" in activated:
        merged["LD_LIBRARY_PATH"] = f"{activated['LD_LIBRARY_PATH'].strip(':')}:{environment['LD_LIBRARY_PATH']}"
    return merged


def _session_files(environment: dict[str, str]) -> dict[str, dict[str, Any]]:
    """sshd and `su -` start from an empty environment, so the image's variables are written down for them too."""
    variables = {name: value for name, value in environment.items() if name not in ("HOME", "USER")}
    restore = [
        f"add_to_path {shlex.quote(value)}\n"
        if name == "PATH"
        else f'[ "${{{name}+set}}" ] || export {name}={shlex.quote(value)}\n'
        for name, value in variables.items()
    ]
    # sshd's format has no way to write a line break.
    entries = [f"{name}={value}" for name, value in variables.items() if "\n" not in value]
    quoted = ['"' + entry.replace("\\", "\\\\").replace('"', '\\"') + '"' for entry in entries]
    return {
        "etc/profile.d/00-image.sh": {"text": "".join(restore)},
        "etc/ssh/sshd_config.d/90-image.conf": {"text": f"SetEnv {' '.join(quoted)}\n"},
    }


def settled_environment(spec: dict[str, Any]) -> dict[str, str]:
    environment = spec["stock"]
    for layer in spec["activating"]:
        environment = with_activation(environment, json.loads(Path(layer, "summary.json").read_bytes())["environment"])
    return laid_over(environment, json.loads(spec["users"]))


def build(spec: dict[str, Any], out: Path) -> None:
    environment = settled_environment(spec["environment"])
    config = json.loads(spec["config"]) | {"Env": [f"{name}={value}" for name, value in environment.items()]}
    inventory = after_steps(json.loads(spec["inventory"]), spec["layers"], spec["steps"])
    # The SBOM is made from the inventory and from the layers' declarations.
    records = {
        "inventory.json": json.dumps(inventory, sort_keys=True, separators=(",", ":"), ensure_ascii=False),
        "makeup.json": makeup_of(spec, config),
    }
    in_image = {f"usr/share/rayflake/{name}": {"text": text} for name, text in records.items()}
    write_files(_session_files(environment) | in_image, out / "root")
    for name, text in records.items():
        (out / name).write_text(text)
    (out / "config.json").write_text(json.dumps({field: config[field] for field in _FIELDS if config[field]}))
