"""Each file in tests/fixtures/manifests is what the first release wrote for the command on its first line."""

import shlex

import pytest
import yaml

from support.manifests import manifest_text
from support.nix import FIXTURES


def facts(value, where=()):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from facts(each, (*where, key))
    else:
        yield where, value


@pytest.mark.parametrize("kind", ["raycluster", "rayjob", "ray-up"])
def test_the_first_releases_flags_mean_what_they_did(kind):
    released = (FIXTURES / "manifests" / f"{kind}.yaml").read_text()
    text = manifest_text(*shlex.split(released.splitlines()[0])[3:]).replace(" --disable-usage-stats", "")
    then, now = (set(facts(list(yaml.safe_load_all(each)))) for each in (released, text))
    assert then - now == set()
    added = {"kubernetes.io/arch", "ray.io/node-group", "preRunningDeadlineSeconds"}
    added |= {"head_start_ray_commands", "worker_run_options", "submitterPodTemplate"}
    assert [where for where, _ in now - then if not added & set(where)] == []
