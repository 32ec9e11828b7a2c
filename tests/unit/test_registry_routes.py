"""A registry's challenge, and this machine's proxy."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.registry.authorization import bearer_challenge
from rayflake.registry.faults import RegistryError
from rayflake.registry.routes import proxy_for


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    parameters=st.dictionaries(st.sampled_from(["realm", "service", "scope"]), st.text("a:/, =?"), min_size=1),
    before=st.sampled_from(["", 'Basic realm="a b", ']),
    after=st.sampled_from(["", ', Basic realm="a b"']),
)
def test_the_bearer_challenge_is_found_among_others(parameters, before, after):
    own = ",".join(f'{name}="{value}"' for name, value in parameters.items())
    assert bearer_challenge(f"{before}Bearer {own}{after}") == parameters
    assert bearer_challenge(before + after) is None


@pytest.fixture
def variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return monkeypatch.setenv


@pytest.mark.parametrize(
    ("server", "is_proxied"),
    [("10.1.2.3:5000", False), ("a.corp.test", False), ("b.test", False), ("11.1.2.3", True), ("acorp.test", True)],
)
def test_no_proxy_takes_networks_and_stars(variables, server, is_proxied):
    variables("HTTPS_PROXY", "proxy.test:3128")
    variables("NO_PROXY", "10.0.0.0/8, *.corp.test,b.test")
    assert (proxy_for("https", server) is not None) == is_proxied


def test_a_proxy_that_cannot_be_read_is_named_without_its_password(variables):
    variables("HTTPS_PROXY", "http://me:ses#ame@proxy.test:3128")
    with pytest.raises(RegistryError, match="HTTPS_PROXY is no address") as refusal:
        proxy_for("https", "a.test")
    assert "ses" not in str(refusal.value)
