"""The comment that starts a manifest: the command that wrote it, on one line that can be pasted into bash or zsh."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from rayflake.jobs.manifests.choices import TABLE, Choices
from rayflake.jobs.manifests.options import OPTIONS, Form, Option


def header(kind: str, variant: str | None, flags: Mapping[str, Any], choices: Choices) -> str:
    """It names the image even where the user didn't, so that it writes the same file after the next push."""
    words = ["rayflake", "manifest", kind, *(["--variant", variant] if variant else [])]
    spelt_out = {**flags, **choices.settled, "image": choices.get("image")}
    for option in OPTIONS.values():
        typed = spelt_out.get(option.key)
        for value in typed if isinstance(typed, list) else [] if typed is None else [typed]:
            words.append(_spelt(option, value))
    with_table = f", with the project's [{TABLE}]" if choices.from_table or choices.groups else ""
    return f"# Written by this command{with_table}:\n#   {' '.join(words)}\n"


def _spelt(option: Option, value: str | int) -> str:
    if option.form is Form.SWITCH:
        return option.flag if value else f"--no-{option.key}"
    text = str(value)
    return option.flag + ("=" if text.startswith("-") else " ") + _quoted(text)


def _quoted(text: str) -> str:
    """In printable ASCII: YAML ends a comment at five kinds of line break, and refuses a control character."""
    if text.isascii() and text.isprintable():
        return shlex.quote(text)
    plain = set(range(32, 127)) - set(b"\\'!")
    return "$'" + "".join(chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"
