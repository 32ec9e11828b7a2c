"""What the audit knows of particular libraries and packages."""

# The node's GPU driver supplies them when the container starts.
DRIVER_LIBRARIES = [
    "libcuda.so*",
    "libcudadebugger.so*",
    "libnvcuvid.so*",
    "libnvidia-*",
    "libnvoptix.so*",
    "lib*_nvidia.so*",
]

# By package, the files that it works without, as patterns for the end of a path. They are still judged where another
# file links to them.
OPTIONAL_FILES = {
    # In any package: Qt's plugins, and the libraries that auditwheel bundles.
    "*": ["Qt*/plugins/*", "qt/plugins/*", "Qt*/qml/*", "*.libs/*"],
    # For other makers' GPUs.
    "bitsandbytes": ["libbitsandbytes_rocm*", "libbitsandbytes_xpu*"],
    # It has a module for each MPI, and the image's is Open MPI.
    "mpi4py": ["MPI.mpich.*"],
    # One of three thread pools.
    "numba": ["tbbpool.*"],
    "nvidia-cufile": ["libcufile_rdma.*"],
    "nvidia-nvshmem": ["nvshmem_bootstrap_*", "nvshmem_transport_*"],
    # For projects that have torch or TensorFlow too.
    "open3d": ["open3d_torch_ops.so", "open3d_tf_ops.so"],
    # The clipboard.
    "pygame": ["scrap.*"],
    "pygame-ce": ["scrap.*"],
    # Tk comes with Python, and needs a display.
    "python": ["_tkinter.*"],
    "tk": ["*"],
    # It goes with a wheel that torch does not depend on.
    "torch": ["_nccl_ep.*"],
    # Two of its three ways to read audio. The third is the soundfile package.
    "torchaudio": ["*_sox.so", "*torio_ffmpeg*", "*torchaudio_ffmpeg*"],
    "torchcodec": ["libtorchcodec_heic.so"],
    # They skip a transport that does not load.
    "ucc": ["ucc/*"],
    "ucx": ["ucx/*"],
}

# Packages that open a library through ctypes or cffi: the library, then the packages that bring it with them.
OPENED_AT_IMPORT = {
    "cairocffi": ["libcairo.so.2"],
    "openslide-python": ["libopenslide.so.1", "openslide-bin"],
    "psycopg": ["libpq.so.5", "psycopg-binary"],
    "python-magic": ["libmagic.so.1"],
    "pyturbojpeg": ["libturbojpeg.so.0"],
    "pyvips": ["libvips.so.42", "pyvips-binary"],
    "pyzbar": ["libzbar.so.0"],
    "sounddevice": ["libportaudio.so"],
    "soundfile": ["libsndfile.so.1"],
    "weasyprint": ["libpango-1.0.so.0"],
}

# Regular expressions for the paths that may have two owners, since no program depends on which one wins.
HARMLESS_CLASHES = [
    # What wheels install by mistake.
    r"/site-packages/(tests?|docs?|examples?|benchmarks?)/",
    r"/site-packages/(__init__|conftest|setup)\.py$",
    r"^/usr/(lib/python[^/]+/site-packages/)?[^/]+\.(md|rst|txt|toml|cfg|in)$",
    r"/(AUTHORS|CHANGELOG|CHANGES|COPYING|LICEN[CS]E|NOTICE|README)[^/]*$",
    r"^/usr/(share/)?(doc|info|man)/",
    # procps-ng and util-linux, both in every image, each have one.
    r"^/usr/bin/kill$",
    # Each package of an old-style namespace has its own wording of this file.
    r"/site-packages/(azure|backports|google|jaraco|nvidia|ruamel|sphinxcontrib|zope)/__init__\.py$",
]
