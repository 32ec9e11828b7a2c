"""Finds pairs of packages that own one path, with different content."""

import re
from collections.abc import Iterator, Sequence

from rayflake_core.audit.exceptions import HARMLESS_CLASHES
from rayflake_core.audit.finding import Finding, package_name, short_path
from rayflake_core.audit.summary import Summary

_HARMLESS = re.compile("|".join(HARMLESS_CLASHES))


def _overwritten(summaries: Sequence[Summary], first_judged: int) -> Iterator[tuple[str, str, str]]:
    """The path, the loser and the winner, for each file that differs from the one in its place in the image."""
    # Each folder's claimants, in order. Few folders have two.
    claims: dict[str, list[tuple[int, str, dict[str, int]]]] = {}
    for layer, summary in enumerate(summaries):
        for path, owner, fingerprint in summary["replaced"]:
            folder, _, name = path.rpartition("/")
            claims.setdefault(folder, []).append((layer, owner, {name: fingerprint}))
        for owner, folders in summary["files"].items():
            for folder, names in folders.items():
                claims.setdefault(folder, []).append((layer, owner, names))

    for folder, claimants in claims.items():
        if len(claimants) == 1:
            continue
        winners: dict[str, tuple[int, str, int]] = {}
        for layer, owner, names in reversed(claimants):
            for name, fingerprint in names.items():
                winning_layer, winner, kept = winners.setdefault(name, (layer, owner, fingerprint))
                if winner != owner and kept != fingerprint and winning_layer >= first_judged:
                    yield f"{folder}/{name}", owner, winner


def _described(owner: str) -> str:
    return f"the native package {package_name(owner)}" if owner.startswith("conda:") else package_name(owner)


def clash_findings(summaries: Sequence[Summary], first_judged: int) -> list[Finding]:
    clashes: dict[str, list[tuple[str, str, str]]] = {}
    for path, loser, winner in _overwritten(summaries, first_judged):
        # What rayflake or a step replaces, it means to.
        if winner != "rayflake" and not winner.startswith("step:") and not _HARMLESS.search(path):
            pair = ":".join(sorted(map(package_name, (loser, winner))))
            clashes.setdefault(pair, []).append((path, loser, winner))

    findings = []
    for pair, files in clashes.items():
        path, loser, winner = min(files)
        others = f" and {len(files) - 1} more" if len(files) > 1 else ""
        if loser.startswith("step:") and winner == "project":
            message = (
                f"the step `{loser.removeprefix('step:')}` wrote {path}{others}, and the project's own file would hide "
                "that. Add the file to `exclude`."
            )
            findings.append(Finding(f"clash:{pair}", True, message))
            continue
        message = (
            f"{_described(winner)} overwrites {short_path(path)}{others} of {_described(loser)}. "
            "Depend on only one of the two, or drop one's files with `leave-out`."
        )
        findings.append(Finding(f"clash:{pair}", False, message))
    return findings
