"""The settings in a job's record. They need no file of the project, so they mean the same on any day and machine."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from rayflake.deploy.patch import Patch
from rayflake.jobs.manifests.choices import GROUPS, Choices, choose
from rayflake.jobs.manifests.options import SLURM
from rayflake.model.project import Project

# The record has these in fields of its own.
_NOT_SETTINGS = ("name", "namespace", "image", "entrypoint")


class _Patch(msgspec.Struct):
    file: str
    is_shared: bool
    parts: tuple[dict[str, Any], ...]


class _Files(msgspec.Struct, rename="kebab", omit_defaults=True):
    patch: tuple[_Patch, ...] = ()
    runtime_env: dict[str, Any] | None = None


def _without(settings: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}


def _as_text(name: str) -> str:
    return name.encode(errors="replace").decode()


def settings_of(choices: Choices, project: Project) -> dict[str, Any]:
    patches = tuple(_Patch(_as_text(each.file.name), each.is_shared, each.parts) for each in choices.get("patch", ()))
    groups = {GROUPS: {name: group.stated for name, group in choices.groups.items()}} if choices.groups else {}
    stated = _without(choices.stated, *_NOT_SETTINGS, "patch", "runtime-env")
    return {
        "user": project.settings.user,
        **stated,
        **groups,
        **msgspec.to_builtins(_Files(patches, choices.runtime_env)),
    }


def choose_again(
    settings: Mapping[str, Any], flags: Mapping[str, Any], project: Project, where: str, kind: str = "rayjob"
) -> Choices:
    """`flags` are laid over them, as over the project's table."""
    files = msgspec.convert(settings, _Files)
    choices = choose(kind, flags, project, _without(settings, "patch", "runtime-env", *["user"] * (kind == SLURM)))
    patches = (Patch(Path(each.file), each.is_shared, each.parts) for each in files.patch)
    choices.values["patch"] = (*patches, *choices.get("patch", ()))
    return replace(choices, where=where, runtime_env=choices.runtime_env or files.runtime_env)
