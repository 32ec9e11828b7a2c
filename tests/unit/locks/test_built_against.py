"""Which native packages a source package's build sees."""

import pytest

from rayflake.model.package import NativePackage, by_name
from rayflake.model.settings import settings_from
from rayflake.plan.built_against import BuiltAgainst

NEEDS = {"libgcc": (), "oniguruma": ("libgcc",), "yq": ("oniguruma",), "libpq": ("krb5", "libgcc"), "krb5": ()}
NATIVE = by_name(NativePackage(name, "1", "0", "linux-64", "", "", None, needs) for name, needs in NEEDS.items())


@pytest.mark.parametrize(
    ("package", "chosen", "has_options", "hidden"),
    [
        ("psycopg2", None, False, ("oniguruma", "yq")),
        ("yq", None, False, ()),
        ("deepspeed", None, False, ("krb5", "libpq", "oniguruma", "yq")),
        ("deepspeed", None, True, ("oniguruma", "yq")),
        ("psycopg2", [], False, ("krb5", "libpq", "oniguruma", "yq")),
        ("psycopg2", ["YQ", "krb5"], False, ("libpq",)),
    ],
)
def test_what_is_hidden(package, chosen, has_options, hidden):
    source = {} if chosen is None else {package: {"native-packages": chosen}}
    settings = settings_from({"native-packages": ["yq 1.7.*", "conda-forge::libpq>=16"], "source": source})
    assert BuiltAgainst(settings, NATIVE, ["libgcc"]).hidden_from(package, has_options=has_options) == hidden
