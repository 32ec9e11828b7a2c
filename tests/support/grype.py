"""A small vulnerability database in grype's own format: a stand-in for the real one, which tests cannot download."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime


def environment(folder):
    return os.environ | {
        "GRYPE_DB_CACHE_DIR": str(folder / "cache"),
        "GRYPE_DB_AUTO_UPDATE": "false",
        "GRYPE_CHECK_FOR_APP_UPDATE": "false",
    }


def advisory(name, subject, constraint, fix=None, severity="high", aliases=()):
    """`subject` is ECOSYSTEM/NAME for an advisory of GitHub's, VENDOR:PRODUCT for one of the NVD's."""
    record = {"id": name, "aliases": aliases, "severities": [{"scheme": "CHMLN", "value": severity, "rank": 1}]}
    state = {"version": fix, "state": "fixed"} if fix else {"state": "not-fixed"}
    version = {"constraint": constraint} | ({"type": "python"} if subject.startswith("python/") else {})
    return subject, record, {"cves": aliases, "ranges": [{"version": version, "fix": state}]}


def install_database(folder, advisories, built=None):
    """Returns the environment in which grype uses it."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "vulnerability.db"

    def import_file():
        subprocess.run(["unshare", "--net", "grype", "db", "import", file], env=environment(folder), check=True)

    # On import grype adds the tables that are missing, so the schema is its own.
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE db_metadata (build_timestamp datetime, model, revision, addition)")
        database.execute("INSERT INTO db_metadata VALUES (?, 6, 1, 4)", [(built or datetime.now(UTC)).isoformat()])
    import_file()
    shutil.copy(folder / "cache/6/vulnerability.db", file)
    with closing(sqlite3.connect(file)) as database, database:
        for each in advisories:
            _insert(database, *each)
    import_file()
    return environment(folder)


def _insert(database, subject, record, affected):
    def row(table, **values):
        columns, marks = ", ".join(values), ", ".join("?" * len(values))
        database.execute(f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({marks})", list(values.values()))
        same = " AND ".join(f"{column} = ?" for column in values)
        return database.execute(f"SELECT id FROM {table} WHERE {same}", list(values.values())).fetchone()[0]

    provider = row("providers", id="github" if "/" in subject else "nvd", date_captured="2026-01-01T00:00:00Z")
    described = row("blobs", value=json.dumps(record))
    handle = row("vulnerability_handles", name=record["id"], status="active", provider_id=provider, blob_id=described)
    link = {"vulnerability_id": handle, "blob_id": row("blobs", value=json.dumps(affected))}
    if provider == "github":
        ecosystem, name = subject.split("/")
        row("affected_package_handles", package_id=row("packages", ecosystem=ecosystem, name=name), **link)
    else:
        vendor, product = subject.split(":")
        rest = dict.fromkeys(
            ["edition", "language", "software_edition", "target_hardware", "target_software", "other"], ""
        )
        row("affected_cpe_handles", cpe_id=row("cpes", part="a", vendor=vendor, product=product, **rest), **link)
