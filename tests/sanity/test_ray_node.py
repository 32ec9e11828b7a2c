"""What KubeRay and Ray's own tools do to a running node."""

import os
import time

import pytest

from sanity.commands import bash, run
from sanity.greeting import greeting_wheel


def eventually(script):
    """Agents come up a little after `ray start` returns."""
    return bash(f"for _ in $(seq 120); do {script} && exit; sleep 1; done; exit 1")


@pytest.mark.parametrize("url", ["localhost:52365/api/local_raylet_healthz", "localhost:8265/api/gcs_healthz"])
def test_kuberays_probes(ray_cluster, url):
    assert eventually(f"wget -T 2 -q -O- http://{url} | grep success") == "success"


def test_metrics_are_served_to_whoever_has_the_token(ray_cluster):
    scrape = 'curl -s -H "Authorization: Bearer $RAY_AUTH_TOKEN" localhost:8080/metrics'
    assert eventually(f"{scrape} | grep ^ray_").startswith("ray_")
    assert bash("curl -s -o /dev/null -w '%{http_code}' localhost:8080/metrics") == "401"


def test_starting_ray_compiles_no_source():
    modules = "ray.scripts.scripts, ray.dashboard.agent, ray.dashboard.dashboard, ray.autoscaler._private.monitor"
    log = run("python", "-B", "-v", "-c", f"import {modules}").stderr.splitlines()
    sources = [line for line in log if line.startswith("# code object from")]
    assert len(sources) > 500
    assert [line for line in sources if line.endswith(".py")] == []


def test_ray_start_needs_a_token(monkeypatch):
    for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_MODE"):
        monkeypatch.delenv(name, raising=False)
    result = run("ray", "start", "--head", "--port=6399", check=False)
    assert result.returncode != 0
    assert "no authentication token" in result.stdout + result.stderr


def test_usage_statistics_are_off():
    from ray._common.usage import usage_lib

    assert not usage_lib.usage_stats_enabled()


@pytest.mark.parametrize(
    ("installer", "options"),
    [("pip", {"pip_install_options": ["--no-index"]}), ("uv", {"uv_pip_install_options": ["--offline"]})],
)
def test_runtime_env_installs_a_local_wheel(ray_cluster, tmp_path, installer, options):
    @ray_cluster.remote(runtime_env={installer: {"packages": [str(greeting_wheel(tmp_path))], **options}})
    def locations():
        import boto3
        import greeting

        return greeting.__file__, boto3.__file__

    added, shipped = ray_cluster.get(locations.remote(), timeout=240)
    assert "/runtime_resources/" in added
    assert shipped.startswith("/usr/")


@pytest.fixture(scope="module")
def worker_pid(ray_cluster):
    @ray_cluster.remote(num_cpus=0)
    class Spinner:
        def pid(self):
            import ctypes

            # PR_SET_PTRACER_ANY: where the kernel has Yama, it stands for the capability SYS_PTRACE.
            ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)
            return os.getpid()

        def spin_here(self):
            while True:
                bytearray(1 << 20)
                time.sleep(0.05)

    actor = Spinner.remote()
    pid = ray_cluster.get(actor.pid.remote())
    actor.spin_here.remote()
    yield pid
    ray_cluster.kill(actor)


def test_py_spy_reads_a_worker(worker_pid):
    assert "spin_here" in eventually(f"py-spy dump --pid {worker_pid} | grep spin_here")


def test_memray_attaches_to_a_worker(worker_pid, tmp_path):
    run("memray", "attach", "--duration=1", "-o", tmp_path / "profile", worker_pid)
    assert "spin_here" in eventually(f"memray stats {tmp_path}/profile | grep spin_here")
