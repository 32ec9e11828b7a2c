"""`${NAME}` in an address. It may stand for a token, so locks, derivations and messages have the name alone."""

import os
import re
from collections.abc import Iterable
from urllib.parse import quote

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
    by_form = {form: name for name, value in values.items() for form in (value, quote(value), quote(value, safe=""))}
    if not by_form:
        return text
    forms = "|".join(map(re.escape, sorted(by_form, key=len, reverse=True)))
    return re.sub(forms, lambda found: f"${{{by_form[found[0]]}}}", text)
