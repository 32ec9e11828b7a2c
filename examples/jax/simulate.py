"""Runs train.py on simulated TPU nodes: Ray nodes on this machine that carry a TPU's labels, and compute on the CPU."""

import argparse
import os

import ray
from ray.cluster_utils import Cluster
from train import CHIPS_PER_HOST, fit

ACCELERATOR = "TPU-V4"
# The topology and the pod type of a slice, by its number of hosts.
SLICES = {1: ("2x2x1", "v4-8"), 2: ("2x2x2", "v4-16")}
SMALL = {"object_store_memory": 100 * 2**20}


def add_simulated_slice(cluster: Cluster, name: str, hosts: int) -> None:
    topology, pod_type = SLICES[hosts]
    for host in range(hosts):
        resources = {"TPU": CHIPS_PER_HOST, f"accelerator_type:{ACCELERATOR}": 1}
        if host == 0:
            resources[f"TPU-{pod_type}-head"] = 1
        cluster.add_node(
            num_cpus=1,
            resources=resources,
            labels={
                "ray.io/accelerator-type": ACCELERATOR,
                "ray.io/tpu-pod-type": pod_type,
                "ray.io/tpu-slice-name": name,
                "ray.io/tpu-topology": topology,
                "ray.io/tpu-worker-id": str(host),
            },
            env_vars={"TPU_NAME": name, "TPU_WORKER_ID": str(host)},
            **SMALL,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=1)
    parser.add_argument("--hosts-per-slice", type=int, choices=SLICES, default=2)
    args = parser.parse_args()

    # At Ray's usual low priority, workers on a busy machine miss JAX's deadlines.
    os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=str(CHIPS_PER_HOST), RAY_worker_niceness="0")
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False, **SMALL})
    try:
        for number in range(args.slices):
            add_simulated_slice(cluster, f"simulated-{number}", args.hosts_per_slice)
        ray.init(address=cluster.address)
        fit(ACCELERATOR, SLICES[args.hosts_per_slice][0], args.slices * args.hosts_per_slice)
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    main()
