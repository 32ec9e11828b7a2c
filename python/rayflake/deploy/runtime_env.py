"""A RayJob's `runtime_env`, spelt so that Ray gets it as the user wrote it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayflake.deploy.cluster import yaml_text
from rayflake.deploy.secret_values import refuse_secret, refuse_secrets_in
from rayflake.deploy.yaml_files import read_mappings
from rayflake_core.errors import UserError

# KubeRay puts it between double quotes in the submitter's script, and doubles any backslash. So these two can only
# get through as the values of variables, which the shell doesn't expand a second time.
_VARIABLE_FOR = {"$": "RAYFLAKE_DOLLAR", "`": "RAYFLAKE_BACKTICK"}


@dataclass(frozen=True)
class RuntimeEnv:
    text: str
    submitter_variables: dict[str, str]


def runtime_env_in(file: Path) -> dict[str, Any]:
    settings, *others = read_mappings(file, "env_vars: {NCCL_DEBUG: INFO}")
    if others:
        raise UserError(f"{file} holds several YAML documents, and a job has one runtime_env. Join them.")
    env_vars: Any = settings.get("env_vars") or {}
    if not isinstance(env_vars, dict):
        raise UserError(f'{file}: env_vars holds names and values. Write each as `NAME: "value"`.')
    for name, value in env_vars.items():
        if not isinstance(value, str):
            raise UserError(f"{file}: Ray takes only text for env_vars.{name}. Put its value in quotes.")
        refuse_secret(f"{file}:", name, value)
    refuse_secrets_in(f"{file}:", settings)
    return settings


def for_submitter(settings: dict[str, Any]) -> RuntimeEnv:
    used: dict[str, str] = {}

    def as_variable(found: re.Match[str]) -> str:
        used[_VARIABLE_FOR[found[0]]] = found[0]
        return f"${{{_VARIABLE_FOR[found[0]]}}}"

    def protect(value: Any) -> Any:
        if isinstance(value, dict):
            return {protect(key): protect(each) for key, each in value.items()}
        if isinstance(value, list):
            return [protect(each) for each in value]
        return re.sub(r"[$`]", as_variable, value) if isinstance(value, str) else value

    return RuntimeEnv(yaml_text([protect(settings)]), used)
