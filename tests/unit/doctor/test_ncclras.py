"""Our client of NCCL's RAS service, against the stand-in."""

import json
import sys

import pytest

from rayflake_node import ncclras
from support.stand_ins.ras_service import serving


@pytest.fixture
def ask(monkeypatch, capfd):
    def ask(port, *options):
        monkeypatch.setattr(sys, "argv", ["ncclras", "-h", "127.0.0.1", "-p", str(port), *options])
        return ncclras.main(), *capfd.readouterr()

    return ask


def test_the_options_that_ray_passes_give_the_services_json(ask):
    with serving({10: 7, 11: 8}) as (port, heard):
        status, out, _ = ask(port, "-f", "json", "-t", "8")
    assert (status, heard) == (0, ["CLIENT PROTOCOL 2", "TIMEOUT 8", "SET FORMAT json", "STATUS"])
    assert [rank["pid"] for rank in json.loads(out)["communicators"][0]["ranks"]] == [10, 11]


def test_an_nccl_without_formats_gives_its_text_and_refuses_json(ask):
    with serving({10: 7}, knows_formats=False) as (port, heard):
        assert ask(port, "-v")[1].startswith("Job summary")
        assert heard[-1] == "VERBOSE STATUS"
        status, out, error = ask(port, "-f", "json")
    assert (status, out) == (1, "")
    assert "Unknown command SET FORMAT json" in error


def test_without_a_service_it_says_when_there_is_one(ask):
    with serving({}) as (port, _):
        pass
    status, _, error = ask(port)
    assert status == 1
    assert "NCCL 2.24 or later" in error
