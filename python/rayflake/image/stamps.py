"""Labels and variables from the command line, such as the commit. They reach the image's configuration alone."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rayflake.model.pyproject_check import secrets_among
from rayflake_core.errors import UserError
from rayflake_core.layers.environment import laid_over


class Stamps(NamedTuple):
    labels: Mapping[str, str]
    variables: Mapping[str, str]

    def on(self, settings: dict[str, Any]) -> dict[str, Any]:
        variables = laid_over(dict(entry.split("=", 1) for entry in settings["Env"]), self.variables)
        labels = dict(sorted({**settings["Labels"], **self.labels}.items()))
        return settings | {"Env": [f"{name}={value}" for name, value in variables.items()], "Labels": labels}


NO_STAMPS = Stamps({}, {})


def _pairs(flag: str, texts: Sequence[str], name: str) -> dict[str, str]:
    for text in texts:
        # A text with no sign may be a secret that was pasted in the wrong place.
        if not re.match(f"{name}=", text) or re.search("[\ud800-\udfff]", text):
            raise UserError(f"{flag} takes NAME=VALUE in UTF-8, as in {flag} COMMIT=$(git rev-parse HEAD).")
    pairs = dict(text.split("=", 1) for text in texts)
    for problem in secrets_among(flag, pairs):
        raise UserError(problem.replace(f"{flag}.", f"{flag} ", 1))
    return pairs


def stamps_from(labels: Sequence[str], variables: Sequence[str]) -> Stamps:
    return Stamps(_pairs("--label", labels, "[^=]+"), _pairs("--env", variables, "[A-Za-z_][A-Za-z0-9_]*"))
