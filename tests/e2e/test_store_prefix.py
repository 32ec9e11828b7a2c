"""The prefix that source builds and `lib.mkPoetryEnv` run from: its glibc, its Python and its gcc."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
import rattler

from rayflake_builders.conda.channel import channel_url
from support.nix import ROOT, build_expression, nix_string
from support.process import run
from support.sandbox import SCOPE, output_in_sandbox

PYTHONS = ["3.10", *(pytest.param(version, marks=pytest.mark.slow) for version in ("3.11", "3.12", "3.13", "3.14"))]
GLIBC_OF_PYTHON = "import os, platform; print(platform.python_version_tuple()[1], os.confstr('CS_GNU_LIBC_VERSION'))"
# strlcpy came with glibc 2.38.
NEEDS_NEW_GLIBC = r"""
#include <gnu/libc-version.h>
#include <stdio.h>
#include <string.h>
int main(void) { char text[16]; strlcpy(text, gnu_get_libc_version(), sizeof text); puts(text); }
"""


def prefix_with(*specs):
    """The Nix expression for a prefix with glibc 2.39. It shares what it can with the stock one."""
    locked = {
        package["file"]: package["name"] for package in json.loads((ROOT / "rayflake.lock").read_bytes())["packages"]
    }
    node = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in {"__glibc": "2.39", "__linux": "5.10", "__unix": "0"}.items()
    ]

    async def solve():
        gateway, channels, platforms = rattler.Gateway(), [rattler.Channel(channel_url())], ["linux-64", "noarch"]
        known = await gateway.query(channels, platforms, list(locked.values()), recursive=False)
        return await rattler.solve(
            channels,
            ["sysroot_linux-64 2.39.*", "libstdcxx", *specs],
            gateway=gateway,
            platforms=platforms,
            locked_packages=[record for records in known for record in records if record.file_name in locked],
            virtual_packages=node,
        )

    packages = [
        {"name": each.name.normalized, "version": str(each.version), "build": str(each.build), "subdir": each.subdir}
        | {"file": each.file_name, "sha256": each.sha256.hex(), "license": each.license}
        for each in sorted(asyncio.run(solve()), key=lambda each: each.file_name)
    ]
    lock = nix_string(json.dumps(packages))
    return f'(conda.forStore "newer-glibc" (attrValues (condaPins (fromJSON {lock})).packages))'


def python_env(prefix, version, packages="[ ]"):
    expression = f'pythonEnv {{ prefix = {prefix}; pythonVersion = "{version}"; }} "env" {packages}'
    return Path(build_expression(SCOPE + expression).stdout.strip(), "bin/python")


@pytest.mark.parametrize("version", PYTHONS)
def test_python_runs_on_the_prefixs_glibc_and_has_its_bytecode(version):
    python = python_env(prefix_with(f"python {version}.*"), version)
    assert run(python, "-c", GLIBC_OF_PYTHON).stdout == f"{version[2:]} glibc 2.39\n"
    script = (
        "import ctypes, json, os, sqlite3, ssl; print(os.path.exists(json.__cached__), open('/proc/self/maps').read())"
    )
    has_bytecode, *maps = run(python, "-Bc", script).stdout.split()
    assert has_bytecode == "True"
    assert [word for word in maps if ".so" in word and not word.startswith("/nix/store/")] == []


@pytest.mark.parametrize("version", PYTHONS)
def test_the_doctor_and_the_benchmark_start_on_every_python(version):
    command = [python_env(prefix_with(f"python {version}.*"), version), "-Bm", "rayflake"]
    environment = {"PYTHONPATH": str(ROOT / "python")}
    (node,) = json.loads(run(*command, "doctor", "--json", env=environment).stdout)["nodes"]
    assert {check["name"]: check["status"] for check in node["checks"]}["nccl"] == "skip"
    assert "skip  nccl " in run(*command, "doctor", env=environment).stdout
    assert "--min-busbw" in run(*command, "bench", "allreduce", "--help", env=environment).stdout


def test_a_wheel_that_needs_a_newer_glibc_loads_nothing_from_the_host(tmp_path):
    platforms = ["--platform=manylinux_2_35_x86_64", "--python-version=3.13", "--only-binary=:all:", "--no-deps"]
    site_packages = tmp_path / "wheels/lib/python3.13/site-packages"
    run(sys.executable, "-m", "pip", "install", *platforms, "--target", site_packages, "mlx==0.30.1", "mlx-cpu==0.30.1")
    wheels = f"[ {{ installed = /. + {nix_string(tmp_path / 'wheels')}; }} ]"
    script = "import mlx.core as mx; print(mx.array([1, 2]).sum().item(), open('/proc/self/maps').read())"
    total, *maps = run(python_env(prefix_with("python 3.13.*"), "3.13", wheels), "-c", script).stdout.split()
    assert total == "3"
    assert [word for word in maps if ".so" in word and not word.startswith("/nix/store/")] == []


def test_a_program_compiled_in_the_sandbox_runs_on_the_prefixs_glibc():
    prefix = prefix_with("gcc 15.*", "bash", "coreutils")
    script = f"gcc -x c -o program - <<'END'\n{NEEDS_NEW_GLIBC}\nEND\n./program"
    assert output_in_sandbox(script, f"prefix = {prefix};") == "2.39\n"


def processor_in(help_text):
    values = dict(line.split() for line in help_text.splitlines() if line.split()[:1] in (["-march="], ["-mtune="]))
    return values["-march="], values["-mtune="]


@pytest.mark.parametrize(
    ("command", "processor"),
    [
        ("gcc -march=native", ("x86-64", "generic")),
        ("g++ -mtune=native", ("x86-64", "generic")),
        ("cc -mcpu=native", ("x86-64", "generic")),
        ("echo -march=native >flags; env -i $(which x86_64-conda-linux-gnu-gcc) @flags", ("x86-64", "generic")),
        ("gcc -march=x86-64-v3", ("x86-64-v3", "generic")),
        ("gcc -march=native -march=x86-64-v3", ("x86-64-v3", "generic")),
        ("c++ -march=x86-64-v3 -mtune=znver3 -O3 -march=native -mtune=native", ("x86-64-v3", "znver3")),
    ],
)
def test_the_builders_processor_does_not_count_in_the_sandbox(command, processor):
    assert processor_in(output_in_sandbox(f"{command} -Q --help=target")) == processor


def test_outside_the_sandbox_gcc_knows_the_processor():
    prefix = build_expression(SCOPE + "stock.prefix").stdout.strip()
    architecture, _ = processor_in(run(f"{prefix}/bin/gcc", "-march=native", "-Q", "--help=target").stdout)
    assert architecture != "x86-64"
