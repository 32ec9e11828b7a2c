import pytest

from rayflake_core.audit.findings import audit
from rayflake_core.audit.ray_needs import OF_EVERY_DASHBOARD

TELEMETRY = ("opentelemetry-sdk", "opentelemetry-exporter-prometheus", "opentelemetry-proto")


def installed(*names):
    return {f"{name.replace('-', '_')}-1.dist-info/METADATA": "" for name in names}


def ray(*default):
    lines = [
        f'Requires-Dist: {name.replace("-", "_")}>=1; python_version >= "3" and extra == "default"' for name in default
    ]
    lines += ["Requires-Dist: opentelemetry-sdk; extra == 'observability'"]
    return {"ray-2.dist-info/METADATA": "\n".join(["Name: ray", *lines])}


@pytest.fixture
def said(layer):
    return lambda *layers: " ".join(each.message for each in audit(list(map(layer, layers))) if each.id == "ray:jobs")


def test_each_ray_is_held_to_its_own_default_extra(said):
    others = {"pypi:others": installed(*OF_EVERY_DASHBOARD)}
    assert said(others, {"pypi:ray": ray(*OF_EVERY_DASHBOARD, "colorful")}) == ""
    assert "it lacks opentelemetry-sdk" in said(others, {"pypi:ray": ray(*OF_EVERY_DASHBOARD, *TELEMETRY)})


def test_what_a_step_installs_or_removes_counts(said):
    bare, full = {"pypi:ray": ray("aiohttp")}, {"step:one": installed("aiohttp")}
    assert "it lacks aiohttp" in said(bare, {"step:one": {"/opt/tool": ""}})
    assert said(bare, full) == ""
    assert "it lacks aiohttp" in said(bare, full, {"step:two": {".wh.aiohttp-1.dist-info": ""}})
    assert "has no Ray" in said(bare, full, {"step:two": {".wh.ray-2.dist-info": ""}})
    assert "has no Ray" in said(full)
    assert said(full, {"step:two": ray("aiohttp")}) == ""
