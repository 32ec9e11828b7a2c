"""A layer's headers are tarfile's own, byte for byte: a locked step holds their hash."""

import tarfile

from hypothesis import example, given, settings
from hypothesis import strategies as st

from rayflake_core.layers.tar import FILE_TIME, header_of

LENGTHS = st.sampled_from([0, 1, 98, 99, 100, 101, 501, 502, 503, *range(986, 995)])
IDS = st.sampled_from([0, 0, 100, 1000, 8**7 - 1, 8**7])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    name=st.builds(lambda length, end: "a" * length + end, LENGTHS, st.sampled_from(["b", "/", "\n", "é", "\udcff"])),
    fields=st.fixed_dictionaries(
        {
            "type": st.sampled_from([tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE]),
            "mode": st.sampled_from([0o644, 0o1777, 0o104755]),
            "size": st.sampled_from([0, 1, 2**30, 8**11 - 1, 8**11]),
        },
        optional={"uid": IDS, "gid": IDS, "linkname": st.sampled_from(["b", "é", "b" * 100, "b" * 101])},
    ),
)
@example(name="a", fields={"mtime": float(FILE_TIME)})
@example(name="a", fields={"mtime": 1})
@example(name="a", fields={"uname": "ray"})
@example(name="a", fields={"pax_headers": {"SCHILY.xattr.user.a": "b"}})
def test_a_header_is_tarfiles(name, fields):
    info = tarfile.TarInfo(name)
    for field, value in ({"mtime": FILE_TIME} | fields).items():
        setattr(info, field, value)
    assert header_of(info) == info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def test_a_name_may_have_any_length():
    for length in range(1, 1100):
        info = tarfile.TarInfo("a" * length)
        info.mtime = FILE_TIME
        assert header_of(info) == info.tobuf(tarfile.PAX_FORMAT)
