"""Finds the libraries and symbol versions that an image's packages need and that it lacks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from rayflake_core.audit.advice import explain
from rayflake_core.audit.exceptions import DRIVER_LIBRARIES, OPENED_AT_IMPORT, OPTIONAL_FILES
from rayflake_core.audit.finding import Finding, package_name
from rayflake_core.audit.image_tree import ImageTree
from rayflake_core.audit.loader import Gap, Loader
from rayflake_core.audit.summary import Summary


def _matches(text: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def _beyond_the_driver(gaps: Iterable[Gap]) -> list[Gap]:
    return [gap for gap in gaps if not _matches(gap.library, DRIVER_LIBRARIES)]


def _is_optional(file: str, owner: str) -> bool:
    # NVIDIA's wheels for CUDA 12 and 13 differ in this suffix.
    package = re.sub(r"-cu[0-9]+$", "", package_name(owner))
    patterns = OPTIONAL_FILES.get(package, []) + (OPTIONAL_FILES["*"] if owner != "project" else [])
    return _matches(file, (f"*/{pattern}" for pattern in patterns))


def _alternatives(files: Iterable[str]) -> Iterable[list[str]]:
    """Groups files whose paths differ only in numbers, as builds for each CUDA or FFmpeg do. The newest is last."""
    groups: dict[str, list[str]] = {}
    for file in sorted(files, key=lambda file: [int(number) for number in re.findall("[0-9]+", file)]):
        groups.setdefault(re.sub("[0-9]+", "0", file), []).append(file)
    return groups.values()


def _gaps_of(owner: str, files: Sequence[str], loader: Loader) -> Iterator[Gap]:
    """The gaps in a package's own files. Those in a library that it loads from another package are that one's."""
    wanted = []
    for group in _alternatives(file for file in files if not _is_optional(file, owner)):
        if len(group) == 1 or all(_beyond_the_driver(loader.all_gaps([file])) for file in group):
            wanted.append(group[-1])
    own = set(files)
    return (gap for gap in _beyond_the_driver(loader.all_gaps(wanted)) if gap.file in own)


def _unopened(owner: str, owners: set[str], loader: Loader) -> Iterator[Gap]:
    if owner.startswith("pypi:") and package_name(owner) in OPENED_AT_IMPORT:
        library, *substitutes = OPENED_AT_IMPORT[package_name(owner)]
        if not loader.candidates(library, owner) and owners.isdisjoint(f"pypi:{name}" for name in substitutes):
            yield Gap("", library)


def library_findings(
    summaries: Sequence[Summary], tree: ImageTree, first_judged: int, library_path: str
) -> list[Finding]:
    configured = [folder for summary in summaries for folder in summary.get("searched", [])]
    folders = [*filter(None, library_path.split(":")), *configured]
    loader = Loader(tree, folders)
    owners = {owner for summary in summaries for owner in summary["files"]}

    judged: dict[str, list[str]] = {owner: [] for summary in summaries[first_judged:] for owner in summary["files"]}
    for file in sorted({file for summary in summaries[first_judged:] for file in summary["elf"] if file in tree.elf}):
        judged[tree.owner_of(file) or ""].append(file)

    # By package and library: the gaps, and whether each stops an import.
    found: dict[tuple[str, str], list[tuple[Gap, bool]]] = {}
    for owner, files in judged.items():
        imported = [file for file in files if tree.elf[file].get("imported")]
        gaps = [(gap, not gap.uncertain) for gap in _beyond_the_driver(loader.all_gaps(imported))]
        gaps += [(gap, False) for gap in (*_gaps_of(owner, files, loader), *_unopened(owner, owners, loader))]
        for gap, fatal in gaps:
            found.setdefault((package_name(owner), gap.library), []).append((gap, fatal))

    at_hand = [name for folder in folders for name in tree.names_in(folder)] if found else []
    findings = []
    for (package, library), gaps in found.items():
        fatal = any(fatal for _, fatal in gaps)
        message = explain(package, [gap for gap, stops in gaps if stops == fatal], fatal, at_hand)
        findings.append(Finding(f"library:{package}:{library}", fatal, message))
    return findings
