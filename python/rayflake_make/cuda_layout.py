"""Where each file of NVIDIA's wheels belongs in a CUDA toolkit."""

import re
from collections.abc import Iterable

from rayflake_core.cpu import CPU

# CUDA 13's wheels share nvidia/cu13. CUDA 12's have a folder each, and cuSPARSELt 0.6's is outside nvidia/.
_IN_TOOLKIT = re.compile(r"lib/python[^/]+/site-packages/(?:nvidia/[^/]+|cusparselt)/((?:bin|include|lib|nvvm)/.+)")
# From conda's layout to that of NVIDIA's installer, which build scripts know.
CONDA_PLACES = {
    "bin": "bin",
    "nvvm": "nvvm",
    f"targets/{CPU.machine}-linux/include": "include",
    f"targets/{CPU.machine}-linux/lib": "lib64",
}


def toolkit_layout(installed_paths: Iterable[str]) -> dict[str, str]:
    """Maps each path in the toolkit to one of the given paths, which are below the wheels' prefix. The later wins."""
    files = {}
    for installed in installed_paths:
        found = _IN_TOOLKIT.fullmatch(installed)
        if found and not installed.endswith((".py", ".pyc")):
            files[re.sub("^lib/", "lib64/", found[1])] = installed
    # The wheels lack the unversioned names, which linkers and libfabric ask for.
    for name, installed in sorted(files.items()):
        library = re.fullmatch(r"(lib64/[^/]+\.so)\.[0-9.]+", name)
        if library:
            files.setdefault(library[1], installed)
    return files
