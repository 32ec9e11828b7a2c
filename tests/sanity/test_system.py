"""A program that knows nothing of Nix finds an ordinary system: its tools, its data files and the DLC's paths."""

import importlib.metadata
import json
import os
import select
import shutil
import socket
import ssl
import subprocess
import sysconfig
from pathlib import Path

import pytest

from sanity.commands import bash, run

# A script, and what it must print.
TOOLS = {
    "sh": ("/bin/sh -c 'echo a'", "a"),
    "env": ("printf '#!/usr/bin/env python3\\nprint(1)' >s; chmod +x s; ./s", "1"),
    "text": ("printf 'b 1\\na 2\\n' | sort | sed s/a/c/ | grep c | awk '{print $2}'", "2"),
    "find": ("touch a.x; find . -name '*.x' | xargs basename", "a.x"),
    "diff": ("echo a >a; echo b >b; diff a b >p || patch -s a p; cmp a b; cat a", "b"),
    "tar": ("echo a >a; for z in gz bz2 xz zst; do tar caf t.tar.$z a; tar xOf t.tar.$z; done | uniq", "a"),
    "unzip": ("echo a >a; python -m zipfile -c z.zip a; unzip -p z.zip", "a"),
    "file": ("file -bL --mime-type /usr/lib/libz.so.1", "application/x-sharedlib"),
    "procps": ("sleep 9 & ps -o ppid= -p $! | grep -cw $$; free >/dev/null; kill $!", "1"),
    "util-linux": ("flock lock setsid -w prlimit --nofile=99 sh -c 'ulimit -n'; getopt a -a", "99\n -a --"),
    "nano": ("nano --version | grep -o 'GNU nano'", "GNU nano"),
    "which": ("which gcc", "/usr/bin/gcc"),
    "git": ("git init -q; git -c user.name=a -c user.email=a@b commit -q --allow-empty -m m; git log --format=%s", "m"),
    "git-over-https": ("git ls-remote https://localhost:1/a 2>&1 | grep -ci 'connect to' || true", "1"),
    "curl": ("echo a >a; curl -s file://$PWD/a", "a"),
    "rsync": ("echo a >a; rsync -a a b; cat b", "a"),
    "ssh-keygen": ("ssh-keygen -q -t ed25519 -N '' -f k; cut -d' ' -f1 k.pub", "ssh-ed25519"),
    "tini": ("tini -- echo a", "a"),
    "gdb": ("gdb -q -batch -ex 'python print(6 * 7)'", "42"),
    "aws": ("AWS_CONFIG_FILE=./c aws configure set region eu-west-1; grep -o eu-west-1 c", "eu-west-1"),
    "uv": ("uv venv -q --offline v; v/bin/python -c 'print(1)'", "1"),
    "venv": ("python -m venv --without-pip --system-site-packages v; v/bin/python -m pip -V | cut -c1-3", "pip"),
    "ibverbs": ("ibv_devices 2>&1 | grep -ciE 'GUID|devices list' || true", "1"),
    "hostname": ('[ "$(hostname)" = "$(uname -n)" ]; hostname -I | wc -w', "0"),
    "ldd": ("ldd /bin/bash | grep -c 'libc.so.6 =>'", "1"),
    "getconf": ("getconf PAGESIZE", "4096"),
    "iconv": ("printf '\\xe9' | iconv -f latin1 -t utf-8", "é"),
    "terminfo": ("TERM=xterm-256color tput colors", "256"),
    "users": ("id -un; id -gn; getent passwd root | cut -d: -f6", "ray\nusers\n/root"),
    "hosts": ("getent hosts 127.0.0.1 | grep -ow localhost | head -1", "localhost"),
    "locale": ("printf é | wc -m; locale charmap", "1\nUTF-8"),
    "time-zones": ("TZ=Asia/Tokyo date -d @0 +%H; date +%Z", "09\nUTC"),
    "os-release": (". /etc/os-release; echo $ID; . /usr/lib/os-release", "rayflake"),
    "temporary-folders": ("mktemp >/dev/null; mktemp -p /var/tmp >/dev/null; stat -c %a /tmp", "1777"),
    "working-directory": ("echo $OLDPWD", "/workspace"),
    "dlc-python": ("/opt/venv/bin/python -c 'import sys, boto3; print(sys.prefix)'", "/usr"),
    "dlc-openmpi": ("/opt/amazon/openmpi/bin/mpirun -n 1 echo a", "a"),
    "dlc-efa": (
        "python -c 'import ctypes; print(ctypes.CDLL(\"/opt/amazon/efa/lib/libfabric.so.1\").fi_version()>0)'",
        "True",
    ),
}


@pytest.mark.parametrize("name", TOOLS)
def test_tool(name, tmp_path):
    script, expected = TOOLS[name]
    assert bash(f"cd {tmp_path}; {script}") == expected


def test_the_dlcs_bin_folders_are_on_the_path():
    folders = {"/opt/venv/bin", "/opt/amazon/openmpi/bin", "/opt/amazon/efa/bin", "/usr/local/cuda/bin"}
    assert folders <= set(os.environ["PATH"].split(":"))


@pytest.mark.parametrize("flags", ["-c", "-lc", "-lic"])
def test_ray_is_found_by_every_kind_of_shell(flags):
    result = run("/bin/bash", flags, "source ~/.bashrc; ray --version")
    assert "version" in result.stdout
    assert "No such file" not in result.stderr


def test_a_login_shell_restores_an_emptied_environment_and_keeps_a_changed_one():
    assert bash("env -i /bin/bash -lc 'which nvcc; echo $CUDA_HOME $RAY_USAGE_STATS_ENABLED'").split() == [
        shutil.which("nvcc"),
        "/usr/local/cuda",
        "0",
    ]
    path = f"/mine:{os.environ['PATH']}"
    assert run("bash", "-lc", "echo $CUDA_HOME $PATH", env={"CUDA_HOME": "/x", "PATH": path}).stdout == f"/x {path}\n"


@pytest.mark.parametrize(
    "bundle", [None, "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt"]
)
def test_certificates_are_where_each_family_of_programs_looks(bundle):
    assert ssl.create_default_context(cafile=bundle).cert_store_stats()["x509_ca"] > 100


def test_names_of_services_and_protocols():
    assert (socket.getservbyname("https"), socket.getprotobyname("tcp")) == (443, 6)


def test_pythons_own_native_modules_and_time_zones():
    code = "import bz2, curses, dbm, lzma, readline, sqlite3, uuid, zoneinfo; zoneinfo.ZoneInfo('Europe/Oslo')"
    run("env", "-i", "/usr/bin/python", "-S", "-c", code)


def test_output_is_unbuffered():
    command = ["python", "-c", "import os; print('a'); os.read(0, 1)"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert select.select([child.stdout], [], [], 60)[0]


def test_every_package_states_its_licence():
    natives = [json.loads(record.read_bytes()) for record in Path("/usr/conda-meta").glob("*.json")]
    assert len(natives) > 50
    unstated = [
        package["name"]
        for package in natives
        if package["files"] and not (package["license"] or Path("/usr/share/licenses", package["name"]).is_dir())
    ]
    for wheel in importlib.metadata.distributions(path=[sysconfig.get_path("purelib")]):
        fields = [wheel.metadata.get(key) for key in ("License", "License-Expression", "License-File")]
        classifiers = [line for line in wheel.metadata.get_all("Classifier", []) if line.startswith("License")]
        files = wheel.read_text("RECORD").lower().splitlines()
        has_code = any(".dist-info" not in file for file in files)
        if has_code and not (any(fields) or classifiers or any("licen" in file for file in files)):
            unstated.append(wheel.name)
    assert unstated == []


def test_no_key_or_token_is_built_in():
    assert bash("grep -rlsE 'PRIVATE KEY|aws_secret' /etc /usr/etc /usr/ssl /root /opt || true") == ""
    assert not Path("/home/ray/.ray/auth_token").exists()
