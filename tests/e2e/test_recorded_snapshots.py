"""Records what the real operator, scheduler and kubelet say of RayJobs, for the unit tests of the diagnosis."""

import json
import os
import sys

import pytest

from rayflake.jobs.kuberay.diagnosis import report_of
from rayflake.jobs.kuberay.snapshot import Snapshot
from support.kubernetes.node import REGISTRY
from support.kubernetes.ray_cluster import Deployment
from support.process import run
from support.snapshots import RECORDED

pytestmark = [pytest.mark.slow, pytest.mark.kuberay]

_TAKE = """
import dataclasses, json, sys
from rayflake.jobs.kuberay.kubectl import Kubectl
from rayflake.jobs.kuberay.snapshot import take_snapshot
print(json.dumps(dataclasses.asdict(take_snapshot(Kubectl(None, "recorded"), sys.argv[1])), separators=(",", ":")))
"""
SIZE = "--namespace=recorded", "--head-cpu=1", "--head-memory=4Gi", "--workers=1", "--cpus=1", "--memory=2Gi"
OPTIONS = {
    "no-node": ["--node-selectors=pool=absent"],
    "absent-image": [f"--image={REGISTRY}/trainer:absent"],
    "absent-secret": ["--env-from-secret=absent"],
    "as-root": ["--user=root"],
    "deadline": ["--node-selectors=pool=absent", "--deadline=1s"],
    "fails": ["--entrypoint=sh -c 'exit 3'"],
}


@pytest.fixture(scope="module")
def node(kuberay_node):
    kuberay_node.add_namespace("recorded")
    return kuberay_node


@pytest.mark.parametrize("name", RECORDED)
def test_a_real_job_is_diagnosed_as_its_recording_is(name, node, ray_image, tmp_path):
    """To renew tests/fixtures/snapshots, copy there the files that this leaves."""
    variables = os.environ | {"KUBECONFIG": str(node.kubeconfig)}

    def is_diagnosed():
        text = run(*node.network, sys.executable, "-c", _TAKE, name, env=variables).stdout
        (tmp_path / f"{name}.json").write_text(text)
        report = report_of(Snapshot(**json.loads(text)))
        state, kind, words = RECORDED[name]
        said = [each.text for each in report.reasons if each.kind == kind]
        return report.state == state and (not kind or any(words in text for text in said))

    job = Deployment(node, "rayjob", name, f"--image={ray_image}", "--entrypoint=true", *SIZE, *OPTIONS[name])
    try:
        node.wait_for(f"the diagnosis of {name}", is_diagnosed, timeout=180)
    finally:
        job.delete()
