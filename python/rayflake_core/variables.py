"""`${NAME}` in an address. It may stand for a token, so locks, derivations and messages have the name alone."""

import os
import re
from collections.abc import Iterable

from rayflake_core.errors import UserError

# pip's own rule for a requirements file.
VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")


def expand(address: str) -> str:
    for name in VARIABLE.findall(address):
        if not os.environ.get(name):
            raise UserError(f"{address} needs the variable {name}. Export it, and run `rayflake build`.")
    return VARIABLE.sub(lambda found: os.environ[found[1]], address)


def conceal(text: str, names: Iterable[str]) -> str:
    """Puts those variables' names back in place of their values, also where an address has encoded one."""
    values = {name: value for name in names if (value := os.environ.get(name))}

    def forms_of(value: str) -> str:
        return "".join(
            f"(?:{re.escape(sign)}|(?i:{''.join(f'%{byte:02X}' for byte in os.fsencode(sign))}))" for sign in value
        )

    # The longest first, since one value may hold another.
    forms = [f"(?P<_{name}>{forms_of(values[name])})" for name in sorted(values, key=lambda name: -len(values[name]))]
    return re.sub("|".join(forms), lambda found: f"${{{str(found.lastgroup)[1:]}}}", text) if forms else text
