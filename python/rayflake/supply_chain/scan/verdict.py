"""What grype's findings and the allowlist add up to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from rayflake.supply_chain.scan.allowlist import Entry
from rayflake.supply_chain.scan.grype import Answer, Finding
from rayflake.supply_chain.scan.packages import Package

_SERIOUS = ("critical", "high")


@dataclass(frozen=True)
class Verdict:
    blocking: list[Finding]
    allowed: list[tuple[Finding, Entry]]
    # These could be serious, but have no fix to move to, or no severity yet.
    watched: list[Finding]
    minor: list[Finding]
    expired: list[Entry]
    unused: list[Entry]

    @property
    def passed(self) -> bool:
        return not self.blocking and not self.expired


def judge(findings: list[Finding], allowlist: list[Entry], today: date) -> Verdict:
    current = [entry for entry in allowlist if today <= entry.review_by]
    verdict = Verdict([], [], [], [], expired=[entry for entry in allowlist if entry not in current], unused=current[:])
    for finding in findings:
        entries = [entry for entry in current if entry.covers(finding.ids, finding.package)]
        verdict.unused[:] = [entry for entry in verdict.unused if entry not in entries]
        if entries:
            verdict.allowed.append((finding, entries[0]))
        elif finding.severity in _SERIOUS and finding.is_fixable:
            verdict.blocking.append(finding)
        elif finding.severity in ("medium", "low", "negligible"):
            verdict.minor.append(finding)
        else:
            verdict.watched.append(finding)
    return verdict


def describe(
    verdict: Verdict, answer: Answer, package_count: int, private: list[Package], allowlist: Path
) -> Iterator[str]:
    """The worst comes last, where a terminal or a log leaves it in view."""
    checked = package_count - len(answer.unchecked) - len(private)
    yield f"Checked {checked} of {package_count} packages against the database of {answer.database_built}."
    yield from _section(
        "Not checked, because the database knows no product by their name",
        (f"{package.name} {package.version}" for package in answer.unchecked),
    )
    yield from _section(
        "Not from the public index, so only looked up as the public package of that name, if there is one",
        (f"{package.name} {package.version}" for package in private),
    )
    if verdict.minor:
        yield f"\nFindings below high, which grype lists: {len(verdict.minor)}"
    yield from _section("Warning: no fix yet, or no severity yet", map(_line, verdict.watched))
    yield from _section(
        "Allowed", (f"{_line(finding)}; until {entry.review_by}: {entry.reason}" for finding, entry in verdict.allowed)
    )
    yield from _section(f"Warning: unused entries. Remove them from {allowlist}", map(str, verdict.unused))
    yield from _section(
        f"Expired entries. Review them, then renew or remove them in {allowlist}",
        (f"{entry}: due {entry.review_by}: {entry.reason}" for entry in verdict.expired),
    )
    yield from _section(
        f"Fixable, and high or critical. Run `rayflake lock --update NAME`, or add an entry to {allowlist}",
        map(_line, verdict.blocking),
    )
    yield "\nThe scan passed." if verdict.passed else "\nThe scan failed."


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    if indented := [f"  {line}" for line in lines]:
        yield f"\n{title}:"
        yield from indented


def _line(finding: Finding) -> str:
    fix = f", fixed in {' or '.join(finding.fixed_in)}" if finding.fixed_in else ""
    return f"{finding.package} {finding.version}: {' = '.join(finding.ids)}, {finding.severity}{fix}"
