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


def test_nccl_2_27_gives_its_text(ask):
    with serving({10: 7}, knows_formats=False) as (port, heard):
        assert ask(port, "-f", "text", "-t", "8")[1].startswith("Job summary")
        assert ask(port, "-v")[1].startswith("Job summary")
        assert heard[-1] == "VERBOSE STATUS"


@pytest.mark.parametrize("options", [("-f", "json"), ("-m",)])
def test_what_nccl_2_27_lacks_is_refused_as_its_own_client_would(ask, options):
    with serving({10: 7}, knows_formats=False) as (port, _):
        status, out, error = ask(port, *options)
    assert (status, out) == (1, "")
    assert f"invalid option -- '{options[0][1]}'" in error


def test_without_a_service_it_says_when_there_is_one(ask):
    with serving({}) as (port, _):
        pass
    status, _, error = ask(port)
    assert status == 1
    assert "NCCL 2.24 or later" in error
