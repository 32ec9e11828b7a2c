"""Which workers the cluster of `cluster up` gives back."""

from dataclasses import replace

import pytest

from rayflake.jobs.clusters import giving_workers_back
from rayflake.jobs.manifests.choices import choose
from rayflake.jobs.manifests.writing import manifest_of
from rayflake.model.project import project_from


@pytest.mark.parametrize(
    ("table", "ranges"),
    [
        ({}, [(2, 0, 2)]),
        ({"workers": 3, "worker-groups": {"cpu": {"workers": 1, "max-workers": 4}}}, [(3, 0, 3), (1, 1, 4)]),
        ({"workers": 3, "max-workers": 3}, [(3, 3, 3)]),
        ({"queue": "training"}, [(2, 2, 2)]),
    ],
)
def test_a_group_shrinks_to_none_unless_its_range_is_set(tmp_path, table, ranges):
    project = replace(project_from(tmp_path, {}), manifest=table)
    choices = giving_workers_back(choose("raycluster", {"image": "example.com/a:1"}, project))
    spec = manifest_of("raycluster", choices, project, None).documents[0]["spec"]
    assert [(each["replicas"], each["minReplicas"], each["maxReplicas"]) for each in spec["workerGroupSpecs"]] == ranges
    idle = spec["autoscalerOptions"]["idleTimeoutSeconds"] if spec.get("enableInTreeAutoscaling") else None
    assert (idle, "autoscalerOptions" in spec) == ((600, True) if ranges[0][1] == 0 else (None, False))
