"""Reports of one node and of many, and the command line."""

import json
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import rayflake
from rayflake.cli import main
from rayflake_node.doctor.cluster import only_coordinates
from rayflake_node.doctor.connection import RayNode, live_nodes
from rayflake_node.doctor.report import NodeReport, Report, as_json, as_text
from rayflake_node.doctor.result import FAIL, PASS, Result

GOOD, BAD = Result(PASS, "8 x H100"), Result(FAIL, "no GPU", "It fell off the bus.", "Reboot.")


def report(**results):
    return Report(frozenset({"gpu"}), [NodeReport(name, "eks", {"gpu": each}) for name, each in results.items()])


def test_the_json_keeps_its_shape():
    check = {"name": "gpu", "status": "fail", "summary": "no GPU", "cause": "It fell off the bus.", "fix": "Reboot."}
    assert json.loads(json.dumps(as_json(report(a=BAD)))) == {
        "ok": False,
        "required": ["gpu"],
        "nodes": [{"name": "a", "address": None, "image": "eks", "checks": [check]}],
        "differences": [],
    }


def test_like_nodes_share_a_block_and_the_odd_one_is_named():
    assert as_text(report(a=GOOD, b=BAD, c=GOOD)).splitlines() == [
        "a, c (image eks)",
        "pass  gpu             8 x H100",
        "",
        "b (image eks)",
        "fail  gpu             no GPU",
        "      cause: It fell off the bus.",
        "      fix:   Reboot.",
        "",
        "gpu differs on b",
        "1 failure, 0 warnings on 3 nodes",
    ]


def test_nodes_that_pass_can_differ_and_a_tie_names_all():
    tie = report(a=GOOD, b=Result(PASS, "7 x H100"))
    assert tie.ok
    assert tie.differences == {"gpu": ["a", "b"]}


def test_a_head_that_only_coordinates_is_not_compared():
    head, *workers = report(head=Result(PASS, "no GPU"), a=GOOD, b=GOOD).nodes
    assert Report(frozenset(), [replace(head, compared=False), *workers]).differences == {}


def test_only_a_gpu_clusters_head_is_excused():
    head = RayNode("0", "head", "10.0.0.1", cpus=4, gpus=0, is_head=True)
    working, broken = replace(head, gpus=8, is_head=False), replace(head, is_head=False)
    assert [only_coordinates(node, [head, working, broken]) for node in (head, working, broken)] == [True, False, False]
    assert not only_coordinates(head, [head, broken])


def test_dead_nodes_are_left_out_and_names_are_unique():
    def row(node_id, host, alive=True, **resources):
        fields = {"NodeManagerHostname": host, "NodeManagerAddress": "10.0.0.1", "Resources": resources}
        return {"NodeID": node_id, "Alive": alive, **fields}

    head = row("3", "z", **{"node:__internal_head__": 1.0})
    nodes = live_nodes([row("1", "a", GPU=8.0), row("2", "a"), head, row("4", "z", alive=False)])
    assert [(node.name, node.gpus) for node in nodes] == [("z", 0), ("a/1", 8), ("a/2", 0)]


def test_the_command_reports_every_check_by_its_lasting_name(capsys):
    status = main(["doctor", "--json", "--require", "GPU, efa"])
    printed = json.loads(capsys.readouterr().out)
    assert status == (0 if printed["ok"] else 1)
    assert printed["required"] == ["efa", "gpu"]
    assert " ".join(check["name"] for check in printed["nodes"][0]["checks"]) == (
        "driver gpu gpu-memory nvlink gpu-throttling kernels nvjitlink nccl nccl-interface nccl-network nccl-plugin "
        "nccl-infiniband efa efa-gpu-memory gdrdrv memlock open-files shm ray-token"
    )


def test_an_unknown_requirement_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["doctor", "--require", "gpu,tpu"])
    assert "'gpu,tpu' is not gpu, efa or gpu,efa" in capsys.readouterr().err


@pytest.mark.parametrize("address", ["", "local", "head", "head:port", "http://head:8265", "[::1"])
def test_a_bad_address_is_refused_before_ray_is_imported(address, capsys):
    assert main(["doctor", "--address", address]) == 1
    assert "is not the address of a Ray cluster" in capsys.readouterr().err


def test_a_closed_port_is_refused(capsys):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert main(["doctor", "--address", f"127.0.0.1:{reserved.getsockname()[1]}"]) == 1
    assert "nothing answers at 127.0.0.1" in capsys.readouterr().err


def test_the_commands_import_with_the_standard_library_alone():
    code = "import rayflake_node.commands.doctor, rayflake_node.commands.bench"
    subprocess.run([sys.executable, "-S", "-c", code], cwd=Path(rayflake.__file__).parents[1], check=True)
