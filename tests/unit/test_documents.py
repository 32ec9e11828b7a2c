"""msgspec's complaints are reworded by their text, so each wording is held here."""

import pytest

from rayflake.documents import BadDocument, Versioned, decode
from rayflake.registry import oci


@pytest.mark.parametrize(
    ("content", "kind", "words"),
    [
        (b"[]", Versioned, "it is not an object"),
        (b"{}", Versioned, "version is missing"),
        (b'{"version": true}', Versioned, "version is not a whole number of a usual size"),
        (b'{"version": -1}', Versioned, "version is not a whole number of a usual size"),
        (b'{"manifests": {}}', oci.IndexOrManifest, "manifests is not a list"),
        (b'{"manifests": [{}]}', oci.Index, "manifests[0].digest is missing"),
        (b'{"config": {"Cmd": [[]]}}', oci.AllSettings, "config[...][0] is not valid: Expected"),
        (b'{\n"version": 1,\n<<<<<<<\n}', Versioned, "it is not JSON: object keys must be strings in line 3"),
        (b'{"manifests": [{"digest": "\xff"}]}', oci.Index, "it is not JSON"),
    ],
)
def test_a_fault_is_named_with_its_place(content, kind, words):
    with pytest.raises(BadDocument) as error:
        decode(content, kind)
    assert str(error.value).startswith(words)


def test_an_editors_byte_order_mark_is_no_fault():
    assert decode('{"version": 1}'.encode("utf-8-sig"), Versioned).version == 1
