"""How each way of starting a container passes GPUs on. The engines and NVIDIA's files are stand-ins."""

import json
import os
import shlex

import pytest

from rayflake.run import gpus
from rayflake.run.engine import Docker, Podman
from support.manifests import manifest_object
from support.nix import ROOT
from support.process import run

CDI = "--device=nvidia.com/gpu=all"
HOOK = "nvidia-container-runtime-hook"


def write_programs(folder, **scripts):
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def prepare(*parts, podman="4.9.3", cdi_version="0.5.0"):
        write_programs(tmp_path, podman=f"echo podman version {podman}", **{HOOK: ""} if HOOK in parts else {})
        if "driver" in parts:
            (tmp_path / "nvidiactl").symlink_to("/dev/null")
            (tmp_path / "nvidia-caps").mkdir()
        if "cdi" in parts:
            library = str(tmp_path / ("gone" if "stale" in parts else "podman"))
            edits = {"mounts": [{"hostPath": library, "containerPath": "/a"}]}
            spec = {"cdiVersion": cdi_version, "kind": "nvidia.com/gpu", "devices": [{"name": "all"}]}
            (tmp_path / "nvidia.json").write_text(json.dumps(spec | {"containerEdits": edits}))
        discovered = [{"Source": "cdi", "ID": "nvidia.com/gpu=all"}] if "discovered" in parts else None
        monkeypatch.setattr(Docker, "info", {"CDISpecDirs": [tmp_path], "DiscoveredDevices": discovered})

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(gpus, "_SIGNS_OF_A_DRIVER", [tmp_path / "nvidiactl"])
    monkeypatch.setattr(gpus, "_PODMANS_CDI_FOLDERS", [tmp_path])
    monkeypatch.setattr(gpus, "_DEVICES", tmp_path)
    return prepare


@pytest.mark.parametrize(
    ("engine", "parts", "options", "warns"),
    [
        (Podman, "cdi", "", False),
        (Podman, "driver cdi", CDI, False),
        (Podman, f"driver {HOOK}", "", True),
        (Podman, "driver cdi stale", "", True),
        (Docker, f"driver {HOOK} cdi discovered", CDI, False),
        (Docker, f"driver {HOOK} cdi discovered stale", "--gpus=all --device=DEV/nvidiactl", False),
        (Docker, f"driver {HOOK} cdi", "--gpus=all --device=DEV/nvidiactl", False),
        (Docker, "driver cdi", CDI, False),
        (Docker, "driver", "", True),
    ],
)
def test_run_prefers_cdi_where_it_works(machine, tmp_path, capsys, engine, parts, options, warns):
    machine(*parts.split())
    assert gpus.gpu_options(engine()) == options.replace("DEV", str(tmp_path)).split()
    assert ("container toolkit" in capsys.readouterr().err) == warns


@pytest.mark.parametrize(
    ("podman", "cdi_version", "reads_it"),
    [("3.4.4", "0.5.0", False), ("4.9.3", "0.7.0", False), ("5.0.3", "0.7.0", False), ("5.1.0-dev", "0.7.0", True)],
)
def test_a_file_that_podman_cannot_read_is_spelt_out(machine, tmp_path, podman, cdi_version, reads_it):
    machine("driver", "cdi", podman=podman, cdi_version=cdi_version)
    assert gpus.gpu_options(Podman()) == [CDI if reads_it else f"--volume={tmp_path}/podman:/a"]


@pytest.mark.parametrize("text", ["", "[", "\udcff", "nvidia.com/gpu", "kind: nvidia.com/gpu\ndevices: [3]"], ids=ascii)
def test_a_damaged_file_is_passed_over(machine, tmp_path, text):
    machine("driver", "cdi")
    (tmp_path / "z.yaml").write_bytes(os.fsencode(text))
    assert gpus.gpu_options(Podman()) == [CDI]


def start_node(folder, engine, *, has_cdi):
    refuse_cdi = "" if has_cdi else f'case "$*" in *{CDI}*) echo unresolvable >&2; exit 125 ;; esac'
    script = f'[ "$1" != --version ] || exec echo {engine} version 4\n{refuse_cdi}\necho "$@"'
    write_programs(folder, **{"engine": script, "nvidia-smi": "", "find": "echo --device=/dev/nvidia0"})
    variables = {"PATH": f"{folder}:{os.environ['PATH']}", "ENGINE": "engine", "IMAGE": "a", "RAY_AUTH_TOKEN": "b"}
    return run("bash", ROOT / "examples/machines/start-node.sh", env=os.environ | variables, check=False)


@pytest.mark.parametrize(
    ("engine", "has_cdi", "options"),
    [("podman", True, [CDI]), ("Docker", True, [CDI]), ("Docker", False, ["--gpus=all", "--device=/dev/nvidia0"])],
)
def test_start_node_prefers_cdi_where_it_works(tmp_path, engine, has_cdi, options):
    [started] = (line for line in start_node(tmp_path, engine, has_cdi=has_cdi).stdout.splitlines() if "--head" in line)
    assert [word for word in started.split() if "nvidia" in word or "gpus" in word] == options


def test_start_node_starts_no_podman_without_the_gpus(tmp_path):
    result = start_node(tmp_path, "podman", has_cdi=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "unresolvable" in result.stderr and "no-additional-gids-for-device-nodes" in result.stderr


def test_ray_up_names_the_devices_too(tmp_path):
    (tmp_path / "nvidia0").symlink_to("/dev/null")
    (tmp_path / "nvidia-caps").mkdir()
    options = manifest_object("ray-up", "--instance-type=g5.xlarge")["docker"]["worker_run_options"]
    # Ray joins them into a command for the machine's shell.
    command = "echo " + " ".join(options).replace(" /dev ", f" {shlex.quote(str(tmp_path))} ")
    assert run("bash", "-c", command).stdout.split() == ["--gpus=all", f"--device={tmp_path}/nvidia0"]
