"""What the audit reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from rayflake_core.errors import BuildError


@dataclass(frozen=True)
class Finding:
    # What a user writes in `ignore-findings` to silence it.
    id: str
    fatal: bool
    message: str


def is_silenced(finding: Finding, patterns: Sequence[str]) -> bool:
    return any(finding.id == pattern or fnmatchcase(finding.id, pattern) for pattern in patterns)


def describe(finding: Finding) -> str:
    return f"{finding.message} [{finding.id}]"


def stop_for(findings: Iterable[Finding]) -> None:
    """Raises if one of them is fatal. The others are named too, so that one round mends all."""
    findings = list(findings)
    if listed := "".join(f"\n  {describe(finding)}" for finding in findings if finding.fatal):
        raise BuildError(
            f"the image would not work:{listed}\n"
            "If that does not hold for your code, add the name in brackets to `ignore-findings` under [tool.rayflake]."
            + "".join(f"\nwarning: {describe(finding)}" for finding in findings if not finding.fatal)
        )


def package_name(owner: str) -> str:
    return owner.rpartition(":")[2]


def printable(text: str) -> str:
    """A file's name may hold line breaks, or bytes that are not UTF-8."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def short_path(path: str) -> str:
    return path.rpartition("/site-packages/")[2]
