"""The real podman takes a CDI file of each version, in a container of the host's /usr. The GPU is a stand-in."""

import json
import os
import sys

import pytest
import yaml

from support.nix import ROOT
from support.podman import PODMAN, RUN_OPTIONS
from support.process import run

# In a mount namespace of its own, the folder's `cdi` is /etc/cdi.
_WITH_CDI = """
mount -t tmpfs tmpfs mounts
mkdir mounts/upper mounts/work
cp -r cdi mounts/upper
mount -t overlay overlay -o lowerdir=/etc,upperdir=mounts/upper,workdir=mounts/work /etc
exec "$@"
"""
_OPTIONS = """
import json
from rayflake.run import engine, gpus
gpus._SIGNS_OF_A_DRIVER = ["/"]
print(json.dumps(gpus.gpu_options(engine.Podman())))
"""


def stand_in_spec(folder, version):
    def hook(word):
        script = f'echo "{word}$MARK" >>{folder}/hooks.log'
        return {"hookName": "createContainer", "path": "/bin/sh", "args": ["sh", "-c", script], "env": ["MARK=!"]}

    (folder / "libcuda.so").write_text("driver\n")
    library = {"hostPath": str(folder / "libcuda.so"), "containerPath": "/lib32/libcuda.so"}
    shared = {
        "env": ["STAND_IN=given"],
        "mounts": [library | {"options": ["ro", "nosuid", "nodev", "rbind", "rprivate"]}],
        "hooks": [hook(number) for number in range(11)],
    }
    own = {"deviceNodes": [{"path": "/dev/nvidia0", "hostPath": "/dev/zero"}], "hooks": [hook("own")]}
    own |= {"additionalGids": [44]} if version == "0.7.0" else {}
    devices = [{"name": "0", "containerEdits": {"env": ["STAND_IN=wrong"]}}, {"name": "all", "containerEdits": own}]
    return {"cdiVersion": version, "kind": "nvidia.com/gpu", "devices": devices, "containerEdits": shared}


@pytest.mark.parametrize("version", ["0.5.0", "0.7.0"])
def test_the_container_gets_all_that_the_file_says(tmp_path, version):
    for name in ("cdi", "mounts", "root/usr"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (tmp_path / "root" / name).symlink_to(f"usr/{name}")
    (tmp_path / "cdi/nvidia.yaml").write_text(yaml.safe_dump(stand_in_spec(tmp_path, version)))
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python"), "XDG_STATE_HOME": str(tmp_path)}

    def with_cdi(*command):
        return run("unshare", "--mount", "sh", "-ec", _WITH_CDI, "-", *command, cwd=tmp_path, env=variables).stdout

    options = json.loads(with_cdi(sys.executable, "-c", _OPTIONS))
    options += [*RUN_OPTIONS, "--rm", "--network=none", "--volume=/usr:/usr:ro", "--rootfs", tmp_path / "root"]
    script = 'echo "$STAND_IN"; cat /lib32/libcuda.so; test -c /dev/nvidia0; test ! -w /lib32/libcuda.so; id -G'
    variable, library, *groups = with_cdi(*PODMAN, "run", *options, "sh", "-ec", script).split()
    assert (variable, library, "44" in groups) == ("given", "driver", version == "0.7.0")
    assert (tmp_path / "hooks.log").read_text().split() == [f"{word}!" for word in (*range(11), "own")]
