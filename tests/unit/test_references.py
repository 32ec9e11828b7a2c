import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.registry.destination import parse_destination
from rayflake.registry.reference import Reference, is_tag, parse_reference, valid_name, valid_tag
from rayflake_core.errors import UserError
from support.documented import commands

DIGEST = "sha256:" + "0f" * 32
quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)
part = st.from_regex(r"[a-z0-9]{1,4}((_|__|-{1,3})[a-z0-9]{1,4})?", fullmatch=True)
references = st.builds(
    Reference,
    registry=st.sampled_from([None, "localhost", "host:5000", "Registry.example.com", "[::1]:5000", "10.0.0.1"]),
    path=st.lists(part, min_size=1, max_size=3).map("/".join),
    tag=st.none() | st.from_regex(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,9}", fullmatch=True),
    digest=st.sampled_from([None, DIGEST, "sha512:" + "0f" * 64]),
)
texts = st.text() | st.text("aB1/:@._-[]\né")


@quick
@given(references)
def test_a_reference_is_read_as_it_was_written(reference):
    assert parse_reference(str(reference)) == reference
    assert valid_name(reference.name) == reference.name


@quick
@given(texts)
def test_any_text_is_refused_or_kept_whole_and_gives_a_valid_name_and_tag(text):
    reference = parse_reference(text)
    assert reference is None or str(reference) == text
    assert parse_reference(f"{valid_name(text)}:v1").name == valid_name(text)
    assert is_tag(valid_tag(text, "0"))


@pytest.mark.parametrize(
    ("text", "name"),
    [("Noë Vévö", "noe-vevo"), ("Straße", "strasse"), ("a:1", "a-1"), ("_a..b\n", "a-b"), ("训练", "image")],
)
def test_a_projects_name_becomes_an_images(text, name):
    assert valid_name(text) == name


@pytest.mark.parametrize("text", ["", "A", "a/", "/a", "a:", "a@", "a\n", "a:1\n", "a:-1", "a___b", "a.b:x/c", "é"])
def test_what_is_no_reference(text):
    assert parse_reference(text) is None


def test_a_near_miss_is_refused_at_once():
    started = time.process_time()
    assert [parse_reference(each * 60 + "!/a") for each in ("a", "a-", "a.", "a__", "a/")] == [None] * 5
    assert time.process_time() - started < 0.5


def test_only_this_machine_is_on_loopback():
    local = ["localhost", "localhost:5000", "127.0.0.1:5000", "127.1.2.3", "[::1]", "[::1]:5000"]
    others = ["localhost.example.com", "127.0.0.1.example.com", "127.0.0.999", "10.0.0.1:5000", "team"]
    assert [host for host in local + others if parse_reference(f"{host}/a").is_on_loopback] == local


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("docker://localhost:5000/a", ":v1"),
        ("docker://localhost:5000/a:mine", ""),
        (f"docker://localhost:5000/a@{DIGEST}", ""),
        ("docker-daemon:a", ":v1"),
        ("containers-storage:[vfs@/store:a=b]localhost/a", ":v1"),
        ("docker-archive:a.tar", ":demo:v1"),
        ("docker-archive:a.tar:team/a", ":v1"),
        ("docker-archive:a.tar:team/a:mine", ""),
        ("oci:my folder", ":v1"),
        ("oci:a:team/a:mine", ""),
        ("oci-archive:a.tar", ":v1"),
        ("dir:a:b", ""),
    ],
)
def test_a_destination_with_no_tag_gets_the_projects(text, added):
    assert parse_destination(text).for_skopeo("demo", "v1") == text + added


def test_a_layout_goes_without_a_tag_that_it_cannot_hold():
    assert parse_destination("oci:a").for_skopeo("demo", "_v1") == "oci:a"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("example.com/a", "write docker://example.com/a"),
        ("docker://example.com/Team", "NAME in lower case"),
        (f"docker://example.com/a:v1@{DIGEST}", "docker://REGISTRY/NAME"),
        ("oci:", "oci:DIR"),
        ("oci:a:b c", "oci:DIR"),
        ("dir:", "dir:DIR"),
        ("containers-storage:[vfs", "containers-storage:NAME"),
    ],
)
def test_a_bad_destination_is_told_its_form(text, advice):
    with pytest.raises(UserError, match=advice):
        parse_destination(text)


@pytest.mark.parametrize("example", ["horovod", "jax"])
def test_an_example_runs_the_image_that_it_has_built(example):
    [build], [run] = (commands(f"examples/{example}/README.md", start) for start in ("rayflake build", "podman run"))
    destination = parse_destination(build.split()[3]).for_skopeo(example, "eks")
    assert destination.removeprefix("containers-storage:") in run.split()
