"""A [tool.rayflake] table opens if, and only if, the schema that an earlier release shipped takes it."""

import datetime
import json

import jsonschema
import pytest

from rayflake.model.pyproject_check import errors_of_form
from rayflake.model.settings import settings_from, table_for
from support.nix import FIXTURES

SCHEMA = json.loads((FIXTURES / "released/settings.schema.json").read_text())
RELEASE = jsonschema.Draft202012Validator(SCHEMA)
DOWNLOAD, STEP = {"url": "https://a.test/b", "sha256": "aF" * 32}, {"name": "a b", "run": "c"}
TEXTS = [
    *("", " a", "a", "A_1", "a\n", "a\rb", "a`", "a" * 24, "a" * 25, "a" * 61, "a" * 100, "a" * 101, "é", "0" * 64),
    *("/", "/a", "/a/", "/a/./b", "/a/..", "/..a", "a/../b", "..", "a..b", "./a", "a\\b", "r.test:5000/a__b/c"),
    *("3.12", "3.12.1", "9.0a+PTX", "root", "1:2", "1:", "gzip", "uv.lock", "a/uv.lock", "a/pylock.b.toml", "a.in"),
    *("http://a/", "http://a", "https://me@a/b"),
]
PLAIN = [*TEXTS, True, -1, 0, 1, 2.0, 2.5, float("inf"), datetime.date(2020, 1, 1), [], {}, DOWNLOAD, STEP]
VALUES = [*PLAIN, *([each] for each in PLAIN), *({"A": each} for each in ("a", 1, [], ["a"], ["/a"], [1], {}))]
VALUES += [{key: each} for key in TEXTS for each in ("a", {}, DOWNLOAD)] + [{"/a": []}, {"/a": [DOWNLOAD]}]
TABLES = {
    "": lambda own: own,
    "source": lambda own: {"source": {"a": own}},
    "step": lambda own: {"step": [STEP | own]},
    "download": lambda own: {"files": {"/a": DOWNLOAD | own}},
    "manifest": lambda own: {"manifest": own},
    "worker-group": lambda own: {"manifest": {"worker-groups": {"a": own}}},
}


@pytest.mark.parametrize("name", TABLES)
def test_each_key_takes_the_same_values(name):
    keys = SCHEMA["$defs"].get(name, SCHEMA)["properties"]
    # Their texts are checked later, by `rayflake manifest`.
    values = VALUES if name not in ("manifest", "worker-group") else ["a", True, 1, 2.0, ["a"], [1], {}, {"a": "b"}]
    for key in keys:
        verdicts = set()
        for table in (TABLES[name]({key: value}) for value in values):
            verdicts.add(opens := RELEASE.is_valid(table))
            # The release held each variant against the whole schema too.
            if not any(table["variant"].values() if opens and key == "variant" else ()):
                assert opens != any(errors_of_form(table)), table
            if opens:
                settings_from(table_for(table, None))
        assert verdicts == {True, False}, key
