"""A user's variables, laid over an image's."""

import re
from collections.abc import Mapping

_REFERENCE = re.compile(r"(\$?)(\$(?:\{(\w+)\}|(\w+)))", re.ASCII)


def laid_over(below: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """`$NAME` and `${NAME}` stand for a variable that either sets, and `$$NAME` for that text. Any other `$` stays.

    In a variable's own value, its name stands for what is `below`.
    """

    def value_of(name: str, waiting: frozenset[str]) -> str:
        if name in waiting or name not in given:
            return below.get(name, "")

        def replaced(found: re.Match[str]) -> str:
            is_escaped, text, other = found[1], found[2], found[3] or found[4]
            if other not in below and other not in given:
                return found[0]
            return text if is_escaped else value_of(other, waiting | {name})

        text = given[name]
        if name not in below:
            # In a list of folders, an empty entry would mean the current one.
            own = rf"\$(?:{name}\b|\{{{name}\}})"
            text = re.sub(rf":{own}(?=:|$)|^{own}:", "", text)
        return _REFERENCE.sub(replaced, text)

    return dict(sorted({**below, **{name: value_of(name, frozenset()) for name in given}}.items()))
