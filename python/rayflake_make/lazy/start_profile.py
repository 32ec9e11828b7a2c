"""What a node reads as it starts, stage by stage, as tests/support/node/recording.py saw it in a real run.

In the file, each stage has its folders, and each folder its files. A small file is a name, and counts whole. A big
one is [name, size, ranges], and its ranges hold for that size alone.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path

Range = tuple[int, int]

STAGES = ("ray", "training")
LARGEST_WHOLE_FILE = 2**22


def joined(ranges: Iterable[Range], shortest_gap: int) -> list[Range]:
    result: list[Range] = []
    for start, end in sorted(ranges):
        if result and start - result[-1][1] < shortest_gap:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result


def portable(path: str) -> str:
    """The same for every Python."""
    return re.sub(r"(?<=python3\.)\d+|(?<=\.cpython-3)\d+", "*", path)


class StartProfile:
    def __init__(self, file: Path) -> None:
        self._stages: dict[str, dict[str, tuple[int, list[Range]] | None]] = {stage: {} for stage in STAGES}
        for stage, folders in json.loads(file.read_bytes()).items():
            for folder, files in folders.items():
                for each in files:
                    name, part = (each, None) if isinstance(each, str) else (each[0], (each[1], each[2]))
                    self._stages[stage][f"{folder}/{name}"] = part

    def ranges(self, stage: str, path: str, size: int) -> list[Range]:
        """The parts of a file that this stage is the first to read."""
        files, name = self._stages[stage], portable(path)
        if name not in files:
            return []
        if size <= LARGEST_WHOLE_FILE:
            return [(0, size)]
        part = files[name]
        return part[1] if part and part[0] == size else []
