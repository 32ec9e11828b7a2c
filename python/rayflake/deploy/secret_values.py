"""Keeping secrets out of a manifest, which is committed, logged, and readable by all who can list its pods."""

from collections.abc import Iterator
from typing import Any

from rayflake_core.errors import UserError
from rayflake_core.secrets.names import arguments_named_like_secrets
from rayflake_core.secrets.rule import secret_in, secret_in_variable, variables_in_command


def refuse_secret(where: str, name: str, value: str) -> None:
    """For a variable. The error names `where` and `name`, and never the value."""
    if kind := secret_in_variable(name, value):
        raise UserError(
            f"{f'{where} {name}'.strip()} holds {kind}, which all who can read the manifest would see. Keep it in a "
            "Secret, and pass --env-from-secret. Under Slurm, pass --pass-env. "
            "On plain machines, have the job read it from a secret store."
        )


def refuse_secrets_in(where: str, content: Any) -> None:
    """For a shell command, or for all that a YAML file holds."""
    for name, value in _variables_in(content):
        refuse_secret(where, name, value)


def _variables_in(content: Any) -> Iterator[tuple[str, str]]:
    """A text that is no variable's value has an empty name."""
    if isinstance(content, str):
        yield from variables_in_command(content)
    elif isinstance(content, list):
        for each in content:
            yield from _variables_in(each)
        # In a container's `args`, a flag's value is the next item.
        yield from arguments_named_like_secrets(" ".join(each for each in content if isinstance(each, str)))
    elif isinstance(content, dict):
        if isinstance(content.get("name"), str) and isinstance(content.get("value"), str):
            yield content["name"], content["value"]
        for key, each in content.items():
            # Kubernetes has keys such as `topologyKey` and `secret`, which only name things.
            if isinstance(each, str) and (str(key).isupper() or secret_in(f"{key}={each}".encode(errors="replace"))):
                yield key, each
            yield from _variables_in(each)
