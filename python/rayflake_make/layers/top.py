"""The top layer, with the inventory. Beside it stand the image's OCI configuration and the audit of all below it.

No date or revision belongs here: it would change the digest.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rayflake_core.audit.findings import audit
from rayflake_core.audit.image_tree import ImageTree
from rayflake_core.layers.tar import Entry
from rayflake_make.after_steps import StepDone, after_steps
from rayflake_make.contents import Contents, write_documents
from rayflake_make.environment import Environment, session_files
from rayflake_make.layers.loader import cache_entry
from rayflake_make.layers.system import ROOTFS, System
from rayflake_make.makeup import makeup_of
from rayflake_make.recipe import Recipe, Supplies
from rayflake_make.spill import Spill
from rayflake_make.wheel.needs import ComputedNeeds

# They hold only rayflake's own files.
UNAUDITED = ("rayflake", "etc", "inventory")
_PORTS = ("10001/tcp", "6379/tcp", "8080/tcp", "8265/tcp")


def _compact(document: Any) -> str:
    return json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


class TopLayer(Recipe, frozen=True, kw_only=True):
    system: System
    environment: Environment
    entrypoint: tuple[str, ...]
    command: tuple[str, ...]
    labels: Mapping[str, str]
    # As docs/reference describes /usr/share/rayflake/inventory.json, before any step.
    inventory: dict[str, Any]
    # The extras and groups, for the image's `uv`.
    choices: dict[str, Any]
    steps: tuple[StepDone, ...]
    computed_needs: ComputedNeeds | None

    @property
    def data(self) -> list[str]:
        return [*super().data, ROOTFS]

    def _config(self, variables: Mapping[str, str]) -> dict[str, Any]:
        """In the order in which Go writes it, so that nix2container's own tools compute the same digest."""
        config = {
            # Numbers, since Kubernetes cannot tell from a name that the user is not root.
            "User": self.system.user,
            "ExposedPorts": {port: {} for port in _PORTS},
            "Env": [f"{name}={value}" for name, value in variables.items()],
            "Entrypoint": self.entrypoint,
            "Cmd": self.command,
            "WorkingDir": "/workspace",
            "Labels": dict(sorted(self.labels.items())),
        }
        return {field: value for field, value in config.items() if value}

    def _check_needs(self, supplies: Supplies) -> None:
        if needs := self.computed_needs:
            versions = {each["name"]: each["version"] for each in self.inventory["packages"] if each["type"] == "pypi"}
            for declared in (layer.document("declared.json") for layer in supplies.below):
                for name in sorted(declared.keys() & needs.extras.keys()):
                    needs.check(name, declared[name]["requires"], versions)

    def make(self, supplies: Supplies, out: Path) -> None:
        self._check_needs(supplies)
        below = dict(zip(self.below, supplies.below, strict=True))
        audited = [layer.document("summary.json") for name, layer in below.items() if name not in UNAUDITED]
        variables, system = self.environment.settled(audited), self.system.entries(Spill(supplies.scratch))
        documents = {
            "inventory": after_steps(self.inventory, below, self.steps),
            "makeup": makeup_of(self.inventory, below, system, self.system.user, variables),
        }
        texts = {f"/usr/share/rayflake/{name}.json": _compact(each) for name, each in documents.items()}
        texts |= session_files(variables) | {"/usr/share/rayflake/choices.json": _compact(self.choices)}
        entries = {path: Entry(text.encode(), 0o644) for path, text in texts.items()}
        entries |= cache_entry(ImageTree(audited), audited) if self.steps else system
        Contents().add(entries, "rayflake").write(self, out)
        findings = audit(audited, library_path=variables.get("LD_LIBRARY_PATH", ""))
        write_documents(out, config=self._config(variables), findings=list(map(asdict, findings)))
        for name, document in documents.items():
            (out / f"{name}.json").write_text(_compact(document), encoding="utf-8")
