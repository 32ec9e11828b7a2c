"""A training run of two ranks on the node: what it is given, what its log says, and the loss of its pods."""

import json
import re

import pytest

from support.kubernetes.services import S3

STEPS = 80
# Two CPUs for each worker pod: one trains, and one is left for Ray Data.
SIZE = ("--workers=2", "--cpus=2", "--memory=4Gi")
ACCESS = ("--volume=data:/data", "--env-from-secret=s3", "--service-account=trainer")


def give_access(node, s3):
    """Makes what ACCESS names, and returns the volume's folder."""
    node.kubectl("create", "serviceaccount", "trainer")
    # A graceful deletion must interrupt a run that takes less than Ray's usual 30 seconds of draining.
    variables = s3.client_environment | {"RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "3"}
    variables["RAY_DEDUP_LOGS"] = "0"  # Ray would fold the workers' similar lines into one.
    variables["RAY_worker_niceness"] = "0"  # On two cores, the pods' agents would starve the workers.
    node.kubectl("create", "secret", "generic", "s3", *(f"--from-literal={k}={v}" for k, v in variables.items()))
    return node.add_claim("data")


def attempts(log):
    """The log of each group of workers that began to train, in order of time."""
    return [part for part in log.split("Started training worker group") if starts(part)]


def starts(log):
    """The pod and the step from which each rank of one attempt started."""
    # Ray may log a line twice, and may put both ranks in one pod.
    found = set(re.findall(r"rank (\d+) on (\S+) starts after step (\d+)", log))
    return [(pod, int(step)) for _, pod, step in sorted(found)]


def losses(log):
    return {int(step): float(loss) for step, loss in re.findall(r"saved step (\d+), loss ([\d.]+)", log)}


def outcome(log):
    return json.loads(re.search(r"^finished: (.*)", log, re.MULTILINE)[1])


def assert_trained_in(pods, log, s3, model):
    assert len(pods) == 2
    assert sorted(starts(log)) == [(pod, 0) for pod in sorted(pods)]
    assert outcome(log)["step"] == STEPS
    assert outcome(log)["checkpoint"].removeprefix(f"{S3.BUCKET}/") + f"/{model}" in s3.files()


def assert_survives_deletions(node, job, undisturbed_log):
    """The first rank's pod is deleted by force, and then gracefully."""

    def progress(log, attempt):
        """The first rank's pod in this attempt, and a step that the attempt has saved for good."""
        own = "".join(attempts(log)[attempt : attempt + 1])
        # A report returns once it is queued, and the queue holds one: the controller has all but the last.
        registered = sorted(losses(own))[:-1]
        return registered and (starts(own)[0][0], registered[-1])

    deletions = []
    for attempt, manner in enumerate([("--force", "--grace-period=0"), ("--wait=false",)]):
        pod, saved = job.wait_for_log("a new checkpoint", lambda log, attempt=attempt: progress(log, attempt))
        node.kubectl("delete", "pod", pod, *manner)
        deletions.append((pod, saved))
    log = job.finish()

    assert [len(starts(each)) for each in attempts(log)] == [2, 2, 2], log
    for (deleted, saved), resumed in zip(deletions, attempts(log)[1:], strict=True):
        for pod, step in starts(resumed):
            assert pod != deleted, log
            assert saved <= step < STEPS, log
    assert outcome(log)["step"] == STEPS
    assert losses(log) == pytest.approx(losses(undisturbed_log), abs=1e-4)
