"""Which conda-forge package provides a library, and which stands for a Debian or Ubuntu package."""

from fnmatch import fnmatchcase
from typing import NamedTuple


class Native(NamedTuple):
    """Both lists are patterns, between spaces. A star stands for a version that moves with the package's."""

    sonames: str
    apt_names: str
    # Every image has it.
    in_image: bool = False


NATIVE_PACKAGES = {
    "alsa-lib": Native("libasound.so.2", "libasound2 libasound2-dev"),
    "aria2": Native("", "aria2"),
    "autoconf": Native("", "autoconf"),
    "automake": Native("", "automake"),
    "bc": Native("", "bc"),
    "bison": Native("", "bison"),
    "cairo": Native("libcairo.so.2", "libcairo2 libcairo2-dev"),
    "ccache": Native("", "ccache"),
    "clang": Native("", "clang"),
    "cmake": Native("", "cmake"),
    "dbus": Native("libdbus-1.so.3", "libdbus-1-3"),
    "eigen": Native("", "libeigen3-dev"),
    "fd-find": Native("", "fd-find"),
    "ffmpeg": Native(
        "libavcodec.so.* libavdevice.so.* libavfilter.so.* libavformat.so.* libavutil.so.* libswresample.so.* "
        "libswscale.so.*",
        "ffmpeg libavcodec-dev libavformat-dev libavutil-dev libswscale-dev",
    ),
    "flex": Native("", "flex"),
    "fontconfig": Native("libfontconfig.so.1", "fontconfig libfontconfig1"),
    "gdal": Native("", "gdal-bin"),
    "geos": Native("", "libgeos-dev"),
    "gettext": Native("", "gettext gettext-base"),
    "gflags": Native("", "libgflags-dev"),
    "gfortran": Native("", "gfortran"),
    "git-lfs": Native("", "git-lfs"),
    "glew": Native("", "libglew-dev"),
    "glfw": Native("libglfw.so.3", "libglfw3 libglfw3-dev"),
    "glog": Native("", "libgoogle-glog-dev"),
    "gmp": Native("", "libgmp-dev"),
    "gnupg": Native("", "gnupg gnupg2"),
    "go": Native("", "golang golang-go"),
    "gperftools": Native("", "google-perftools libgoogle-perftools-dev libtcmalloc-minimal4"),
    "graphviz": Native("libcgraph.so.* libgvc.so.*", "graphviz libgraphviz-dev"),
    "hdf5": Native("libhdf5.so.*", "libhdf5-dev"),
    "htop": Native("", "htop"),
    "imagemagick": Native("", "imagemagick"),
    "jemalloc": Native("", "libjemalloc2 libjemalloc-dev"),
    "jq": Native("", "jq"),
    "krb5": Native("", "krb5-user libkrb5-dev"),
    "libaio": Native("libaio.so.1", "libaio1 libaio-dev"),
    "libboost-devel": Native("", "libboost-all-dev libboost-dev"),
    "libcurl": Native("", "libcurl4 libcurl4-openssl-dev"),
    "libdrm": Native("libdrm.so.2", "libdrm2"),
    "libegl": Native("libEGL.so.1", "libegl1 libegl1-mesa"),
    "libfreetype6": Native("libfreetype.so.6", "libfreetype6"),
    "libgdal": Native("", "libgdal-dev"),
    "libgl": Native("libGL.so.1", "libgl1 libgl1-mesa-glx"),
    "libgl-devel": Native("", "libgl-dev libgl1-mesa-dev"),
    "libgles": Native("libGLESv2.so.2", "libgles2"),
    "libglib": Native(
        "libgio-2.0.so.0 libglib-2.0.so.0 libgmodule-2.0.so.0 libgobject-2.0.so.0 libgthread-2.0.so.0", "libglib2.0-0"
    ),
    "libglu": Native("libGLU.so.1", "libglu1-mesa"),
    "libglx": Native("libGLX.so.0", "libglx0"),
    "libjpeg-turbo": Native("libjpeg.so.8 libturbojpeg.so.0", "libjpeg-dev libjpeg-turbo8 libturbojpeg libturbojpeg0"),
    "libnuma": Native("libnuma.so.1", "libnuma1 libnuma-dev"),
    "libopenblas": Native("libopenblas.so.0", "libopenblas0"),
    "libopengl": Native("libOpenGL.so.0", "libopengl0"),
    "libpng": Native("libpng16.so.16", "libpng16-16 libpng-dev"),
    "libpq": Native("libpq.so.5", "libpq5 libpq-dev"),
    "libprotobuf": Native("", "libprotobuf-dev protobuf-compiler"),
    "libsndfile": Native("libsndfile.so.1", "libsndfile1 libsndfile1-dev"),
    "libtiff": Native("", "libtiff-dev libtiff5 libtiff6"),
    "libtool": Native("", "libtool"),
    "libunwind": Native("", "libunwind-dev libunwind8"),
    "libusb": Native("libusb-1.0.so.0", "libusb-1.0-0"),
    "libvips": Native("libvips.so.42", "libvips42 libvips-dev"),
    "libvulkan-loader": Native("libvulkan.so.1", "libvulkan1"),
    "libwebp": Native("", "libwebp-dev"),
    "libxcb": Native("libxcb.so.1 libxcb-shm.so.0", "libxcb1"),
    "libxcrypt1": Native("libcrypt.so.1", "libcrypt1"),
    "libxkbcommon": Native("libxkbcommon.so.0 libxkbcommon-x11.so.0", "libxkbcommon0 libxkbcommon-x11-0"),
    "libxml2-devel": Native("", "libxml2-dev"),
    "libxslt": Native("", "libxslt1-dev"),
    "mesalib": Native("", "libosmesa6 libosmesa6-dev"),
    "ninja": Native("", "ninja-build"),
    "nodejs": Native("", "nodejs npm"),
    "numactl": Native("", "numactl"),
    "ocl-icd": Native("libOpenCL.so.1", "ocl-icd-libopencl1"),
    "openblas": Native("", "libopenblas-dev liblapack-dev libblas-dev"),
    "openjdk": Native("", "default-jdk default-jre openjdk-*"),
    "openslide": Native("libopenslide.so.1", "libopenslide-dev openslide-tools"),
    "p7zip": Native("", "p7zip-full"),
    "pango": Native("libpango-1.0.so.0", "libpango-1.0-0"),
    "patchelf": Native("", "patchelf"),
    "perl": Native("", "perl"),
    "poppler": Native("", "poppler-utils"),
    "portaudio": Native("libportaudio.so", "libportaudio2 portaudio19-dev"),
    "postgresql": Native("", "postgresql-client"),
    "pulseaudio-client": Native("libpulse.so.0 libpulse-mainloop-glib.so.0", "libpulse0"),
    "redis-server": Native("", "redis-server redis-tools"),
    "rust": Native("", "cargo rustc"),
    "sox": Native("libsox.so", "sox libsox-dev"),
    "sqlite": Native("", "sqlite3 libsqlite3-dev"),
    "swig": Native("", "swig"),
    "tbb": Native("libtbb.so.12", "libtbb12"),
    "tesseract": Native("", "tesseract-ocr"),
    "tmux": Native("", "tmux"),
    "tree": Native("", "tree"),
    "unixodbc": Native("libodbc.so.2", "unixodbc unixodbc-dev libodbc2"),
    "vim": Native("", "vim"),
    "xorg-libice": Native("libICE.so.6", "libice6"),
    "xorg-libsm": Native("libSM.so.6", "libsm6"),
    "xorg-libx11": Native("libX11.so.6 libX11-xcb.so.1", "libx11-6 libx11-dev"),
    "xorg-libxext": Native("libXext.so.6", "libxext6 libxext-dev"),
    "xorg-libxi": Native("", "libxi6 libxi-dev"),
    "xorg-libxrandr": Native("", "libxrandr2 libxrandr-dev"),
    "xorg-libxrender": Native("libXrender.so.1", "libxrender1 libxrender-dev"),
    "yaml": Native("", "libyaml-dev"),
    "zbar": Native("libzbar.so.0", "libzbar0"),
    "zeromq": Native("", "libzmq3-dev libzmq5"),
    "zip": Native("", "zip"),
    "bzip2": Native("", "libbz2-dev", in_image=True),
    "ca-certificates": Native("", "ca-certificates", in_image=True),
    "gxx": Native("", "build-essential g++", in_image=True),
    "libffi": Native("", "libffi-dev", in_image=True),
    "libgcc": Native("libgcc_s.so.1", "libgcc-s1", in_image=True),
    "libgomp": Native("libgomp.so.1", "libgomp1", in_image=True),
    "libhwloc": Native("", "libhwloc-dev", in_image=True),
    "libmagic": Native("libmagic.so.1", "libmagic1", in_image=True),
    "libstdcxx": Native("libstdc++.so.6", "libstdc++6", in_image=True),
    "ncurses": Native("", "libncurses-dev libncurses5-dev libncursesw5-dev", in_image=True),
    "openmpi": Native("libmpi.so.40", "openmpi-bin libopenmpi-dev", in_image=True),
    "openssh": Native("", "openssh-client openssh-server", in_image=True),
    "openssl": Native("libcrypto.so.3 libssl.so.3", "libssl3 libssl-dev", in_image=True),
    "procps-ng": Native("", "procps", in_image=True),
    "python": Native("", "python3 python3-dev python3-pip python3-venv python-is-python3", in_image=True),
    "rdma-core": Native(
        "libibverbs.so.1 librdmacm.so.1",
        "ibverbs-providers ibverbs-utils libibverbs1 libibverbs-dev librdmacm1 librdmacm-dev",
        in_image=True,
    ),
    "readline": Native("", "libreadline-dev", in_image=True),
    "xz": Native("", "xz-utils", in_image=True),
    "zlib": Native("", "zlib1g zlib1g-dev", in_image=True),
    "zstd": Native("", "libzstd-dev", in_image=True),
}


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def provider_of(soname: str) -> str | None:
    return next((name for name, native in NATIVE_PACKAGES.items() if _matches(soname, native.sonames)), None)


def conda_name_for(apt_name: str) -> str | None:
    """NATIVE_PACKAGES[the answer].in_image tells whether there is anything to add."""
    # Ubuntu 24.04 and Debian 13 put this suffix on many libraries.
    plain = apt_name.removesuffix("t64")
    # Many of dnf's names differ in this ending alone.
    plain = plain.removesuffix("el") if plain.endswith("-devel") and plain not in NATIVE_PACKAGES else plain
    return next((name for name, native in NATIVE_PACKAGES.items() if _matches(plain, native.apt_names)), None)
