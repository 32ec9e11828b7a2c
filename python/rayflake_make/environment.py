"""The image's variables: rayflake's, then what native packages set, then the project's."""

import shlex
from collections.abc import Iterable, Mapping

from msgspec import Struct

from rayflake_core.audit.summary import Summary
from rayflake_core.layers.environment import laid_over

# Stands for the image's own PATH, in a value that extends it.
OLD_PATH = "\0PATH\0"


class Environment(Struct, frozen=True):
    stock: Mapping[str, str]
    users: Mapping[str, str]

    def settled(self, below: Iterable[Summary]) -> dict[str, str]:
        variables = dict(self.stock)
        for summary in below:
            variables = _with_activation(variables, summary.get("environment", {}))
        return laid_over(variables, self.users)


def _with_activation(environment: dict[str, str], activated: dict[str, str]) -> dict[str, str]:
    merged = environment | {name: value.replace(OLD_PATH, environment["PATH"]) for name, value in activated.items()}
    if "LD_LIBRARY_PATH" in environment and "LD_LIBRARY_PATH" in activated:
        merged["LD_LIBRARY_PATH"] = f"{activated['LD_LIBRARY_PATH'].strip(':')}:{environment['LD_LIBRARY_PATH']}"
    return merged


def session_files(environment: Mapping[str, str]) -> dict[str, str]:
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
        "/etc/profile.d/00-image.sh": "".join(restore),
        "/etc/ssh/sshd_config.d/90-image.conf": f"SetEnv {' '.join(quoted)}\n",
    }
