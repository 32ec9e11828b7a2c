"""Writes a table of files: `{PATH: {text | source | link | directory, mode}}`."""

from pathlib import Path
from typing import Any

from rayflake_core.trees import make_room


def write_files(files: dict[str, dict[str, Any]], root: Path) -> None:
    for name, entry in sorted(files.items()):
        path = root / name.lstrip("/")
        if "link" in entry:
            make_room(path).symlink_to(entry["link"])
        elif entry.get("directory"):
            path.mkdir(parents=True, exist_ok=True)
            path.chmod(int(entry.get("mode", "755"), 8))
        else:
            content = entry["text"].encode() if "text" in entry else Path(entry["source"]).read_bytes()
            make_room(path).write_bytes(content)
            path.chmod(int(entry.get("mode", "644"), 8))


def build(spec: dict[str, Any], out: Path) -> None:
    write_files(spec["files"], out)
