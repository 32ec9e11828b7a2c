"""Defaults must not hold GPUs for nothing, and what may still do so is said when the file is written."""

import os
import shlex
import sys

import pytest
import yaml

from rayflake.cli import main
from rayflake.deploy.instances import known_type
from rayflake.deploy.values import mebibytes
from support.manifests import manifest_text
from support.process import run

EFA = "vpc.amazonaws.com/efa"


def document(kind, options):
    return yaml.safe_load(manifest_text(kind, "--image=trainer:1-efa", *shlex.split(options)))


def worker(options):
    return document("raycluster", options)["spec"]["workerGroupSpecs"][0]["template"]["spec"]


def requests(options):
    return worker(options)["containers"][0]["resources"]["requests"]


@pytest.mark.parametrize(
    ("options", "devices"),
    [("--workers=1", 0), ("--workers=1 --efa=1", 1), ("--workers=1 --max-workers=2", 1), ("--workers=2", 1)],
)
def test_a_lone_worker_needs_no_efa(options, devices):
    options += " --instance-type=g5.12xlarge"
    assert requests(options).get(EFA, 0) == devices
    assert ("initContainers" in worker(options)) == bool(devices)
    assert EFA in {each["key"] for each in worker(options)["tolerations"]}
    machine = document("ray-up", options)["available_node_types"]["workers"]["node_config"]
    assert ("NetworkInterfaces" in machine) == bool(devices)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("g5.12xlarge --gpus=1", {"cpu": 11, "memory": "37Gi", "nvidia.com/gpu": 1}),
        ("g5.12xlarge --gpus=1 --cpus=40 --efa=1", {"cpu": 40, "memory": "37Gi", "nvidia.com/gpu": 1, EFA: 1}),
        ("p5.48xlarge --gpus=4", {"cpu": 93, "memory": "864Gi", "nvidia.com/gpu": 4, EFA: 16}),
        ("m7i.8xlarge", {"cpu": 31, "memory": "106Gi"}),
        ("m7i.8xlarge --gpus=0", {"cpu": 31, "memory": "106Gi"}),
        ("c6a.large", {"cpu": 1, "memory": "1Gi"}),
        ("r7i.48xlarge --gpus=0 --efa=1", {"cpu": 186, "memory": "1293Gi", EFA: 1}),
        ("gr6.4xlarge", {"cpu": 15, "memory": "106Gi", "nvidia.com/gpu": 1}),
        ("g7.48xlarge", {"cpu": 186, "memory": "640Gi", "nvidia.com/gpu": 8, EFA: 2}),
    ],
)
def test_a_pod_takes_its_share_of_the_machine(options, expected):
    assert requests(f"--instance-type={options}") == expected


def test_ray_up_shares_no_machine_and_so_keeps_every_efa_device():
    workers = document("ray-up", "--instance-type=p5.48xlarge --gpus=4")["available_node_types"]["workers"]
    assert len(workers["node_config"]["NetworkInterfaces"]) == 1 + 32


@pytest.mark.parametrize(
    ("arguments", "words", "remedy"),
    [
        ("raycluster --instance-type=g5.12xlarge --gpus=2", "talk over TCP", "--efa=0"),
        ("raycluster --instance-type=x2idn.16xlarge --gpus=0", "4 CPUs and 16Gi", "--cpus=4 --memory=16Gi"),
        ("raycluster --instance-type=p6-b300.48xlarge", "`networkInterfaces`", "--efa=0"),
        ("rayjob --instance-type=g5.xlarge", "has no deadline", "--deadline=2h"),
        ("rayjob --instance-type=g5.xlarge", "has no deadline", "--gpus=0"),
    ],
)
def test_a_costly_default_is_named_until_the_user_has_chosen(arguments, words, remedy, capsys):
    kind, options = arguments.split(maxsplit=1)
    document(kind, options)
    assert words in capsys.readouterr().err
    document(kind, f"{options} {remedy}")
    assert words not in capsys.readouterr().err


@pytest.mark.parametrize(("option", "seconds"), [("", None), ("--deadline=90m", 5400), ("--deadline=2d", 172800)])
def test_the_deadline(option, seconds):
    assert document("rayjob", option)["spec"].get("activeDeadlineSeconds") == seconds


@pytest.mark.parametrize(
    ("option", "seconds"),
    [("", 7200), ("--queue=a --deadline=3d", 7200), ("--start-deadline=1d", 86400), ("--start-deadline=none", None)],
)
def test_a_job_that_never_starts_gives_its_nodes_back(option, seconds):
    assert document("rayjob", option)["spec"].get("preRunningDeadlineSeconds") == seconds
    needed = "1.6" if seconds else "1.5.1"
    assert f"KubeRay {needed} or later" in manifest_text("rayjob", "--image=a", *option.split())


def test_where_kuberay_would_delete_a_failed_pod_its_doctor_tries_again(tmp_path):
    [doctor] = worker("--instance-type=p5.48xlarge --max-workers=4")["initContainers"]
    # Stand-ins: a doctor that passes at its third try, and a pause that takes no time.
    for name, script in {"rayflake": 'echo "$@" | tee -a tries; [ "$(wc -l <tries)" = 3 ]', "sleep": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = run(*doctor["command"], cwd=tmp_path, env=variables, timeout=30)
    assert result.stdout == "doctor --require gpu,efa\n" * 3


# The most pods that EKS allows on each, from Karpenter 1.15's table of network interfaces.
@pytest.mark.parametrize(
    ("name", "most_pods"),
    [
        *((f"{family}.4xlarge", 394) for family in ("c8i", "c8id", "c8in", "c8i-flex")),
        *(("c8a.4xlarge", 314), ("c8a.12xlarge", 758), ("c8a.16xlarge", 1010), ("c8i.16xlarge", 1010)),
        *(("c8i.8xlarge", 492), ("c8in.large", 78), ("c7i.4xlarge", 234), ("g7.2xlarge", 254), ("g7.4xlarge", 506)),
    ],
)
def test_karpenter_finds_room_for_a_worker_and_the_daemonsets(name, most_pods):
    allocatable = known_type(name).memory_gib * 1024 * 0.925 - (255 + 11 * most_pods) - 100
    assert 1536 < allocatable - mebibytes(requests(f"--instance-type={name}")["memory"]) < 4096


@pytest.mark.parametrize("text", ["", "90", "0h", "1.5h", "1h30m", "-1h", "99999d", "9" * 5000 + "s"], ids=len)
@pytest.mark.parametrize("flag", ["--deadline", "--start-deadline"])
def test_a_bad_deadline_is_shown_a_good_one(flag, text, capsys):
    assert main(["manifest", "rayjob", "--image=a", f"{flag}={text}"]) == 1
    said = capsys.readouterr().err
    assert flag in said and "such as 12h" in said


@pytest.mark.parametrize(
    ("options", "has_torch", "command"),
    [
        ("", True, "bench allreduce --address auto"),
        ("", False, "doctor --address auto"),
        ("--instance-type=g5.12xlarge --workers=1", True, "bench allreduce --address auto"),
        ("--instance-type=g5.12xlarge --workers=1", False, "doctor --address auto --require gpu"),
        ("--instance-type=g5.xlarge --workers=1", True, "doctor --address auto --require gpu"),
        ("--instance-type=g5.xlarge --workers=0 --max-workers=2", True, "doctor --address auto"),
    ],
)
def test_the_default_job_is_one_that_can_run(options, has_torch, command, tmp_path):
    # Stand-ins: a rayflake that says what it was asked, and a Python that sees this folder's packages alone.
    stand_ins = f'rayflake() {{ echo "$@"; }}; python() {{ {shlex.quote(sys.executable)} -ES "$@"; }}'
    if has_torch:
        (tmp_path / "torch.py").touch()
    entrypoint = document("rayjob", options)["spec"]["entrypoint"]
    output = run("bash", "-c", f"{stand_ins}; export -f rayflake python; {entrypoint}", cwd=tmp_path).stdout
    assert output.splitlines()[-1] == command
