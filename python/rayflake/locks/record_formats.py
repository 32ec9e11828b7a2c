"""The earlier formats of rayflake.lock. Each is brought to the next as it is read, so no other module knows them."""

from rayflake.model.reading import Table

FORMAT = 3


def _from_1(content: Table) -> Table:
    """poetry.lock was the only lock that could rule."""
    return content | {"version": 2, "lock": "poetry.lock"}


def _from_2(content: Table) -> Table:
    """`python` held the packages of any lock but Poetry's. Only a requirements file has no other place for them."""
    python = content.get("python") or {}
    if "requirements" in python:
        own = [each | {"origin": {"kind": "folder", "path": each["path"], "editable": True}} for each in python["own"]]
        packages = sorted(python["packages"] + own, key=lambda package: package["name"])
        content = content | {"requirements": {"digest": python["requirements"], "packages": packages}}
    return content | {"version": 3}


def migrated(content: Table) -> Table:
    if content["version"] not in range(1, FORMAT + 1):
        raise ValueError(f"there is no format {content['version']}")
    for step in (_from_1, _from_2)[content["version"] - 1 :]:
        content = step(content)
    return content
