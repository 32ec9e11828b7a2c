"""How much an image may hold of a project's files. Each edit packs and pushes all of them again."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from rayflake.plan.code.patterns import RULES, Anywhere
from rayflake_core.errors import UserError

MAX_FILES = 50_000
MAX_BYTES = 500 * 2**20
_LARGEST_IN_A_PACKAGE = 50 * 2**20
_LARGEST_ELSEWHERE = 10 * 2**20
# Files over the first size are large too, where together they are over the second.
_SMALL, _MOST_OVER_SMALL = 2**20, 20 * 2**20

_is_never_large = Anywhere(RULES["source"] + RULES["ofTheProject"])
_WHERE_DATA_BELONGS = "data belongs on a volume or in S3."


def _is_in_package(name: str, files: Collection[str]) -> bool:
    folders = PurePosixPath(name).parents[:-1]
    is_in_one = name.startswith("src/") or any(f"{folder}/__init__.py" in files for folder in folders)
    return is_in_one and not any(folder.name in ("test", "tests") for folder in folders)


def large_among(sizes: Mapping[str, int], files: Collection[str]) -> list[str]:
    """`files` are all that go in, and say which folders are packages."""
    sizes = {name: size for name, size in sizes.items() if size > _SMALL and not _is_never_large(name)}
    elsewhere = {name: size for name, size in sizes.items() if not _is_in_package(name, files)}
    is_much = sum(size for size in elsewhere.values() if size <= _LARGEST_ELSEWHERE) > _MOST_OVER_SMALL
    largest = _SMALL if is_much else _LARGEST_ELSEWHERE
    return sorted(
        name for name, size in sizes.items() if size > (largest if name in elsewhere else _LARGEST_IN_A_PACKAGE)
    )


def _heaviest(weights: Mapping[str, int]) -> tuple[str, int]:
    """The deepest folder, or else the file, with over half of the weight."""
    totals: Counter[str] = Counter()
    for name, weight in weights.items():
        while name:
            totals[name] += weight
            name = name.rpartition("/")[0]
    half = sum(weights.values()) / 2
    return (
        max((each for each in totals.items() if each[1] > half), key=lambda each: len(each[0]), default=None)
        or (totals.most_common(1)[0])
    )


def check_count(root: Path, names: Collection[str]) -> None:
    if len(names) > MAX_FILES:
        folder, _ = _heaviest(dict.fromkeys(names, 1))
        raise UserError(
            f"{root} has over {MAX_FILES:,} files for the image, which is the limit. The most are in {folder}. "
            f"Add what a job doesn't need to .gitignore, or to `exclude` under [tool.rayflake]; {_WHERE_DATA_BELONGS}"
        )


def check_amount(root: Path, sizes: Mapping[str, int]) -> None:
    check_count(root, sizes)
    if (total := sum(sizes.values())) > MAX_BYTES:
        name, size = _heaviest(sizes)
        raise UserError(
            f"{root} has {total >> 20:,} MiB of files for the image, and the limit is {MAX_BYTES >> 20} MiB. "
            f"{name} alone has {size >> 20:,} MiB. Narrow `include` or add to `exclude` under [tool.rayflake]; "
            f"{_WHERE_DATA_BELONGS}"
        )
