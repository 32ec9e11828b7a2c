import json
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.supply_chain.scan.allowlist import Entry, read_allowlist
from rayflake.supply_chain.scan.grype import Finding
from rayflake.supply_chain.scan.verdict import judge
from rayflake_core.errors import UserError

VERSION_1 = Path(__file__).parents[1] / "fixtures/allowlist/version-1.toml"
ENTRIES = [
    Entry("CVE-2023-4911", "It needs a setuid program, and the image has none.", date(2027, 3, 31), "sysroot_linux-64"),
    Entry(
        "GHSA-8q59-q68h-6hv4",
        "We load no YAML from outside — reviewed by the café's security team.",
        date(2027, 1, 15),
        None,
    ),
]
TODAY = date(2027, 1, 15)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("allowlist") / "list.toml"

    def run(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_allowlist(path)

    return run


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("\n", "\r\n"),
        ("# Users", "\ufeff# Users"),
        ("version = 1", ""),
        ("2027-03-31", "2027-03-31T12:00:00Z"),
        ('"2027-01-15"', '" 2027-01-15 "'),
        ('"CVE-2023-4911"', '" CVE-2023-4911 "'),
    ],
)
def test_version_1_reads_the_same_however_it_is_saved(read, old, new):
    assert read(VERSION_1.read_text(encoding="utf-8").replace(old, new)) == ENTRIES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2\nnew-key = 1", "has version 2, and this rayflake reads up to 1"),
        ("version = 1", 'version = "one"', "Write `version = 1`"),
        ("package =", "packages =", "entry 1: 'packages' is not a key here. Did you mean package?"),
        ("review-by", "review_by", "Did you mean review-by?"),
        ("[[allow]]", "[[ignore]]", "The keys are version, allow"),
        ('"sysroot_linux-64"', '""', "needs some text for package"),
        ('"CVE-2023-4911"', '"CVE-*"', "not the id of one vulnerability"),
        (
            '"It needs a setuid program, and the image has none."',
            '" "',
            r"\(CVE-2023-4911\) needs some text for reason",
        ),
        ("review-by = 2027-03-31", "", "needs a date as year-month-day"),
        ("2027-03-31", '"01/02/2027"', "year-month-day.*not '01/02/2027'"),
        ("2027-03-31", "31.03.2027", "not valid TOML.*line 8"),
    ],
)
def test_a_mistake_is_named(read, old, new, message):
    with pytest.raises(UserError, match=f"list.toml.*{message}"):
        read(VERSION_1.read_text(encoding="utf-8").replace(old, new))


def test_single_brackets_and_utf_16_are_named(read):
    with pytest.raises(UserError, match="double brackets"):
        read('[allow]\nid = "CVE-2023-4911"')
    with pytest.raises(UserError, match="Save it as UTF-8"):
        read("version = 1".encode("utf-16"))


_values = st.one_of(
    st.sampled_from(['"CVE-2020-1"', "true", "[]", "{}", "1", "12:00:00"]),
    st.dates().map(str),
    st.text(max_size=12).map(json.dumps),
)


@settings(derandomize=True, max_examples=200, database=None, deadline=None)
@given(st.dictionaries(st.sampled_from(["id", "package", "reason", "review-by"]), _values, max_size=2))
def test_any_values_give_a_whole_entry_or_a_message(read, changed):
    table = {"id": '"CVE-2020-1"', "reason": '"why"', "review-by": "2027-01-01"} | changed
    try:
        (entry,) = read("[[allow]]\n" + "".join(f"{key} = {value}\n" for key, value in table.items()))
    except UserError:
        assert changed
    else:
        assert entry.id and entry.reason and entry.package != "" and type(entry.review_by) is date


def finding(package="PyYAML", ids=("GHSA-8q59-q68h-6hv4", "CVE-2020-14343"), severity="high", is_fixable=True):
    return Finding(package, "5.3", ids, severity, ("5.4",) * is_fixable, is_fixable)


@pytest.mark.parametrize(
    ("severity", "is_fixable", "group"),
    [
        ("critical", True, "blocking"),
        ("high", True, "blocking"),
        ("critical", False, "watched"),
        ("unknown", True, "watched"),
        ("medium", True, "minor"),
    ],
)
def test_only_fixable_high_and_critical_findings_fail(severity, is_fixable, group):
    found = finding(severity=severity, is_fixable=is_fixable)
    verdict = judge([found], [], TODAY)
    assert getattr(verdict, group) == [found]
    assert verdict.passed == (group != "blocking")


@pytest.mark.parametrize(
    ("identifier", "package", "covers"),
    [
        ("GHSA-8Q59-Q68H-6HV4", None, True),
        ("cve-2020-14343", "pyyaml", True),
        ("CVE-2020-14343", "ruamel-yaml", False),
        ("CVE-2020-1434", None, False),
    ],
)
def test_an_entry_covers_its_vulnerability_by_any_name_and_is_unused_otherwise(identifier, package, covers):
    entry = Entry(identifier, "why", TODAY, package)
    verdict = judge([finding()], [entry], TODAY)
    assert (verdict.passed, verdict.unused) == (covers, [] if covers else [entry])


def test_an_unused_entry_passes_until_the_day_after_its_date():
    assert judge([], ENTRIES, TODAY).passed
    verdict = judge([], ENTRIES, date(2027, 1, 16))
    assert (verdict.passed, verdict.expired, verdict.unused) == (False, ENTRIES[1:], ENTRIES[:1])
