"""The tables `manifest` and `slurm` say where an image runs. In the image, a change to one would call for a new one."""

import re
import tomllib
from typing import Any

_BEFORE_A_HEADER = re.compile(r"(?m)^(?=[ \t]*\[+[\w \t.\"'-]+\]+[ \t]*(?:#.*|\r)?$)")
_SETTINGS = r"\[tool\.rayflake(?:\.variant\.[\w-]+)?"
_AS_A_KEY = re.compile(r"(?m)^[ \t]*[\"']?(?:manifest|slurm)[\"']?[ \t]*[.=].*\n?")


def _kept(section: str) -> str:
    header = re.sub(r"[\s\"']", "", section.partition("\n")[0])
    if re.match(rf"{_SETTINGS}\.(?:manifest|slurm)[.\]]", header):
        return ""
    return _AS_A_KEY.sub("", section) if re.match(rf"{_SETTINGS}\]", header) else section


def _meaning(text: str) -> dict[str, Any]:
    """But for the manifest's tables, and those that only lead to one."""
    tool = (content := tomllib.loads(text.removeprefix("\ufeff"))).setdefault("tool", {})
    variants = (settings := tool.setdefault("rayflake", {})).setdefault("variant", {})
    for table in (settings, *variants.values()):
        table.pop("manifest", None)
        table.pop("slurm", None)
    settings["variant"] = {name: table for name, table in variants.items() if table}
    return content


def without_manifest_table(content: bytes) -> bytes:
    """Of a pyproject.toml. One that is laid out in a way that this can't cut stays whole."""
    if b"manifest" not in content and b"slurm" not in content:
        return content
    text = content.decode(errors="surrogateescape")
    sections = list(map(_kept, _BEFORE_A_HEADER.split(text)))
    # The empty line above a last table came with it.
    rest = "".join(sections) if sections[-1] else re.sub(r"(\r?\n)\s*\Z", r"\1", "".join(sections))
    try:
        return rest.encode(errors="surrogateescape") if rest != text and _meaning(rest) == _meaning(text) else content
    except tomllib.TOMLDecodeError:
        return content
