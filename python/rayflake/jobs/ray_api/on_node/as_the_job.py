"""Runs on a node, with nothing of rayflake's: `as_the_job.py JOB COMMAND...` runs the command as the job would.

Only Ray knows all that a runtime_env does to a process. So an actor of the job's kind is started on this node, and the
command gets its variables and its folder. The actor stays meanwhile, and with it the job's files.
"""

import json
import logging
import os
import signal
import subprocess
import sys
from contextlib import redirect_stdout

import ray
from ray.job_submission import JobSubmissionClient
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

# What Ray sets in a worker for that worker alone.
_A_WORKERS_OWN = ("RAY_", "OMP_NUM_THREADS", "PYTHONBREAKPOINT", "SPT_NOENV")
# The dashboard lists no driver of such a namespace among its jobs.
_UNSEEN = {"namespace": "_ray_internal_rayflake", "log_to_driver": False, "logging_level": logging.ERROR}


class Sample:
    def surroundings(self) -> tuple[dict[str, str], str]:
        return dict(os.environ), os.getcwd()  # noqa: PTH109


def main(job: str, *command: str) -> int:
    own = dict(os.environ)
    with redirect_stdout(sys.stderr):
        address = ray.init("auto", **_UNSEEN).address_info["gcs_address"]
    logging.disable(logging.WARNING)
    try:
        runtime_env = JobSubmissionClient().get_job_info(job).runtime_env or {}
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        sample = ray.remote(num_cpus=0, scheduling_strategy=here, runtime_env=runtime_env)(Sample).remote()
        found, folder = ray.get(sample.surroundings.remote())
    except (RuntimeError, ray.exceptions.RayError) as error:
        sys.exit(f"rayflake: Ray can't give out the job's code: {str(error).strip().splitlines()[-1]}")
    asked = runtime_env.get("env_vars") or {}
    variables = own | {
        name: value
        for name, value in found.items()
        # An actor with no GPU is shown none.
        if name in asked or not (name.startswith(_A_WORKERS_OWN) or name.endswith("_VISIBLE_DEVICES"))
    }
    variables |= {name: own[name] for name in ("TERM",) if name in own}
    # So a driver that is started here gives its workers the job's code too.
    variables |= {"RAY_ADDRESS": address, "RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps({"runtime_env": runtime_env})}
    # A shell looks for the program, as the job's own does.
    process = subprocess.Popen(["sh", "-c", 'exec "$@"', "rayflake", *command], env=variables, cwd=folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    status = process.wait()
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
