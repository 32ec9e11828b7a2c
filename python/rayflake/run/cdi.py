"""The Container Device Interface: the file in which NVIDIA's toolkit says what a container needs for the GPUs."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from rayflake.files import state_home, write_atomically

_KIND = "nvidia.com/gpu"
ALL_GPUS = f"{_KIND}=all"


@dataclass(frozen=True)
class Spec:
    version: tuple[int, ...]
    # Its devices, mounts, variables and groups, as options of `podman run`.
    options: list[str]
    # In the form of podman's own hook files.
    hooks: list[dict[str, Any]]

    def spelt_out(self) -> list[str]:
        """What stands for `--device` where podman can't read the file."""
        if not self.hooks:
            return self.options
        # Not in the project: the container can write there, and the hooks run outside it.
        folder = state_home() / "cdi-hooks" / hashlib.sha256(json.dumps(self.hooks).encode()).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        # podman runs them in the order of their names.
        for number, hook in enumerate(self.hooks):
            write_atomically(folder / f"{number:04}.json", json.dumps(hook).encode())
        return [*self.options, f"--hooks-dir={folder}"]


def version_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", text)[:2]))


def find_spec(folders: Iterable[str]) -> Spec | None:
    """A later folder wins, as it does for the engines. None also if that file is of a driver that is gone."""
    files = [file for folder in folders for ending in ("json", "yaml") for file in Path(folder).glob(f"*.{ending}")]
    for file in reversed(files):
        # The engines pass over a damaged file too.
        with suppress(OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
            document = yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            for device in document["devices"] if document["kind"] == _KIND else []:
                if device["name"] == "all":
                    return _spec(document, device)
    return None


def _spec(document: Any, device: Any) -> Spec | None:
    def edits(key: str) -> list[Any]:
        return [each for part in (document, device) for each in (part.get("containerEdits") or {}).get(key) or []]

    if not all(Path(mount["hostPath"]).exists() for mount in edits("mounts")):
        return None
    options = [
        *(f"--device={node.get('hostPath') or node['path']}:{node['path']}" for node in edits("deviceNodes")),
        *map(_volume, edits("mounts")),
        *(f"--env={variable}" for variable in edits("env")),
        *(f"--group-add={group}" for group in edits("additionalGids")),
    ]
    return Spec(version_in(document["cdiVersion"]), list(dict.fromkeys(options)), list(map(_hook, edits("hooks"))))


def _volume(mount: Any) -> str:
    flags = ",".join(mount.get("options") or [])
    return f"--volume={mount['hostPath']}:{mount['containerPath']}" + (f":{flags}" if flags else "")


def _hook(hook: Any) -> dict[str, Any]:
    program = {key: value for key, value in hook.items() if key != "hookName"}
    return {"version": "1.0.0", "hook": program, "when": {"always": True}, "stages": [hook["hookName"]]}
