"""What uv itself would install for an image's target, beside what the plan has."""

import json

from support.uv_projects import uv


def synced_by_uv(project, python, glibc, *options, **run_options):
    """Names and versions. None if uv refuses. `python` is an interpreter."""
    command = ["sync", "--frozen", "--no-dev", "--dry-run", "--output-format=json", f"--python={python}"]
    platform = f"--python-platform=x86_64-manylinux_{glibc.replace('.', '_')}"
    result = uv(project, *command, platform, *options, check=False, **run_options)
    if result.returncode:
        return None
    return {change["name"]: change.get("version") for change in json.loads(result.stdout)["sync"]["changes"]}


def planned_versions(plan):
    return {each.name: each.version for each in plan.packages + plan.own}
