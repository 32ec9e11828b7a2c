"""Files that nothing in an image can use, by package, in the notation of the `leave-out` setting.

Unlike that setting's patterns, these need not match: a project may lock any version.
"""

from rayflake_core.cpu import CPU

# The image has no man or info, and no locale that has translations.
_DOCUMENTATION = [
    *("/man", "/share/doc", "/share/gtk-doc", "/share/info", "/share/locale", "/share/man"),
    "sysroot/usr/share/locale",
]
_NATIVE = {
    # Objective-C has no runtime here.
    f"gcc_impl_{CPU.conda_subdir}": ["cc1obj*"],
    # Its Python bindings, so that one build serves every Python.
    "util-linux": ["/lib/python3*"],
    # Linked against CUDA 12.
    "ucc": ["libucc_ec_cuda.*", "libucc_mc_cuda.*", "libucc_tl_cuda.*", "libucc_tl_nccl.*"],
}
_WHEELS = {name: ["tests"] for name in ("mpmath", "networkx", "pandas", "scikit-learn", "scipy", "sympy")} | {
    # Its profiler opens the shared libraries beside the first two. The last compiles for AMD's GPUs.
    "triton": ["libcupti_static.a", "libnvperf_host_static.a", "libtriton_amd_codegen.so"],
}


def unused_in_native(name: str) -> list[str]:
    return _DOCUMENTATION + _NATIVE.get(name, [])


def unused_in_wheel(name: str) -> list[str]:
    return _WHEELS.get(name, [])
