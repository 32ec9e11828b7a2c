"""These tests run inside the image's root, as the user ray, with loopback alone."""

import os
import secrets
import subprocess

import pytest


@pytest.fixture(scope="session")
def ray_cluster():
    """A head on the default ports, started as KubeRay starts it. The test process is connected to it."""
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(), RAY_worker_niceness="0")
    # Four logical CPUs leave room for Ray Data beside two workers.
    options = ["--head", "--num-cpus=4", "--object-store-memory=500000000", "--metrics-export-port=8080"]
    subprocess.run(["ray", "start", *options], check=True, timeout=300)
    import ray

    ray.init(address="auto")
    yield ray
    ray.shutdown()
    subprocess.run(["ray", "stop", "--force"], timeout=120)
