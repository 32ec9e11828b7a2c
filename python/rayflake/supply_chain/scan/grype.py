"""Asking grype, and making sure that it had something to answer from."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayflake.programs import output_of
from rayflake.supply_chain.scan.packages import Package
from rayflake_core.errors import UserError

# The user's own grype settings still choose the database. These they may not change.
_SETTINGS = {
    "GRYPE_CHECK_FOR_APP_UPDATE": "false",
    "GRYPE_MATCH_STOCK_USING_CPES": "true",
    # Only wheels that need a CPE have one, so this brings no guesses.
    "GRYPE_MATCH_PYTHON_USING_CPES": "true",
    "GRYPE_ADD_CPES_IF_NONE": "false",
}
_SOURCES = {"github": "wheels", "nvd": "native packages"}
_GET_DATABASE = "Run `grype db update`, or `grype db import FILE` where there is no network."
_FOUND_VULNERABILITIES = 2


@dataclass(frozen=True, order=True)
class Finding:
    package: str
    version: str
    # The advisory's own id, then its other names.
    ids: tuple[str, ...]
    severity: str
    fixed_in: tuple[str, ...]
    is_fixable: bool


@dataclass(frozen=True)
class Answer:
    findings: list[Finding]
    unchecked: list[Package]
    database_built: str


def ask_grype(sbom: Path, packages: list[Package]) -> Answer:
    with tempfile.TemporaryDirectory(prefix="rayflake-scan-") as scratch:
        file = Path(scratch, "report.json")
        output_of(
            "grype",
            f"sbom:{sbom}",
            f"--output=json={file}",
            failure=f"nothing was checked. grype needs a current vulnerability database. {_GET_DATABASE}",
            environment=_SETTINGS,
            accept=(0, _FOUND_VULNERABILITIES),
        )
        report = json.loads(file.read_bytes())
    database = report["descriptor"]["db"]
    for source, covered in _SOURCES.items():
        if source not in (database.get("providers") or {}):
            raise UserError(
                f"the vulnerability database has no data from {source}, so no {covered} were checked. {_GET_DATABASE}"
            )
    # grype's ignore rules have no reason and no date, so what they hide counts all the same.
    matches = [*report["matches"], *(report.get("ignoredMatches") or [])]
    return Answer(sorted({_finding(match) for match in matches}), _unchecked(packages), database["status"]["built"])


def _finding(match: Mapping[str, Any]) -> Finding:
    vulnerability = match["vulnerability"]
    aliases = sorted({each["id"] for each in match.get("relatedVulnerabilities") or []} - {vulnerability["id"]})
    return Finding(
        package=match["artifact"]["name"],
        version=match["artifact"]["version"],
        ids=(vulnerability["id"], *aliases),
        severity=vulnerability.get("severity", "unknown").lower(),
        fixed_in=tuple(vulnerability["fix"]["versions"] or ()),
        is_fixable=vulnerability["fix"]["state"] == "fixed",
    )


def _unchecked(packages: list[Package]) -> list[Package]:
    """grype says nothing of a package with no CPE, or with one that its database lacks: that looks like a clean one."""
    by_cpe = [package for package in packages if not package.is_found_by_name]
    products = sorted({_product(cpe) for package in by_cpe for cpe in package.cpes})
    known: set[tuple[str, ...]] = set()
    if products:
        queries = [f"--pkg=cpe:2.3:{':'.join(product)}:*:*:*:*:*:*:*:*" for product in products]
        failure = "grype could not search its vulnerability database."
        found = output_of(
            "grype", "db", "search", "--output=json", "--limit=0", *queries, failure=failure, environment=_SETTINGS
        )
        for record in json.loads(found or "[]"):
            known.update(_product(each["cpe"]) for each in record["packages"] if each.get("cpe"))
    return [package for package in by_cpe if known.isdisjoint(map(_product, package.cpes))]


def _product(cpe: str) -> tuple[str, ...]:
    return tuple(cpe.lower().split(":")[2:5])
