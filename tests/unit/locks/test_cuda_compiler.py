"""Which compiler an image gets."""

import pytest

from rayflake.locks.stock import stock_native
from rayflake.model.project import project_from
from rayflake.plan.cuda_compiler import compiler_for
from rayflake_core.errors import UserError


def chosen(folder, cuda, wheels, **settings):
    project = project_from(folder, {"tool": {"rayflake": {key.replace("_", "-"): settings[key] for key in settings}}})
    added, gcc = compiler_for(project, cuda, wheels, stock_native("3.13", "2.34"))
    names = "cuda-nvcc-tools", "gcc", "cuda-driver-dev_linux-64"
    return tuple(
        ".".join((added | gcc)[name].version.split(".")[:2]) if name in added | gcc else None for name in names
    )


@pytest.mark.parametrize(
    ("cuda", "wheels", "settings", "nvcc_gcc_and_stubs"),
    [
        ("12.8", ["torch"], {}, (None, None, None)),
        ("12.8", ["deepspeed"], {}, ("12.8", "13.4", "12.8")),
        ("12.5", ["flashinfer-python"], {}, ("12.4", "13.4", "12.4")),
        ("12.8", ["deepspeed"], {"cuda_compiler": False}, (None, None, None)),
        ("13.0", ["torch"], {"cuda_compiler": True}, ("13.0", None, "13.0")),
        ("13.2", ["nvidia-cuda-nvcc"], {}, (None, None, "13.2")),
        ("11.8", ["deepspeed"], {}, (None, None, None)),
        (None, ["deepspeed"], {}, (None, None, None)),
    ],
)
def test_what_is_added(tmp_path, cuda, wheels, settings, nvcc_gcc_and_stubs):
    assert chosen(tmp_path, cuda, wheels, **settings) == nvcc_gcc_and_stubs


def test_it_cannot_be_asked_for_without_cuda(tmp_path):
    with pytest.raises(UserError, match="sets `cuda-compiler`, and the image has no CUDA"):
        chosen(tmp_path, None, [], cuda_compiler=True)
