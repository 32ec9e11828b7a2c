"""The names under which the NVD files the vulnerabilities of native packages.

A scanner finds a native package's vulnerabilities by its CPE alone, and a CPE guessed from the package's name
(`sysroot_linux-64`, `libzlib`) finds none. `rayflake scan` names the packages that have no row here, and those whose
rows its database has never heard of.
"""

import re
from fnmatch import fnmatchcase

# VENDOR:PRODUCT, and patterns for the packages that hold its code. The NVD has renamed some products without moving
# their older records, so a package may stand in several rows: the first is today's name.
_NATIVE = {
    "bzip:bzip2": "bzip2",
    "c-ares:c-ares": "c-ares",
    "c-ares_project:c-ares": "c-ares",
    "facebook:zstandard": "zstd",
    "ffmpeg:ffmpeg": "ffmpeg",
    "file_project:file": "file libmagic",
    "git-scm:git": "git",
    "git:git": "git",
    "gmplib:gmp": "gmp",
    "gnu:bash": "bash",
    "gnu:binutils": "binutils binutils_* ld_impl_*",
    "gnu:coreutils": "coreutils",
    "gnu:diffutils": "diffutils",
    "gnu:findutils": "findutils",
    "gnu:gawk": "gawk",
    "gnu:gcc": "gcc gcc_* gxx gxx_* libgcc libgcc-* libgfortran* libgomp libsanitizer libstdcxx libstdcxx-*",
    "gnu:gdb": "gdb",
    "gnu:gettext": "gettext gettext-tools libasprintf libgettextpo",
    "gnu:glibc": "sysroot_linux-*",
    "gnu:gnutls": "gnutls",
    "gnu:grep": "grep",
    "gnu:gzip": "gzip",
    "gnu:libiconv": "libiconv",
    "gnu:libidn2": "libidn2",
    "gnu:make": "make",
    "gnu:nano": "nano",
    "gnu:patch": "patch",
    "gnu:readline": "readline",
    "gnu:sed": "sed",
    "gnu:tar": "tar",
    "gnu:wget": "wget",
    "gnupg:libgcrypt": "libgcrypt libgcrypt-lib",
    "greenwoodsoftware:less": "less",
    "gnu:less": "less",
    "haxx:curl": "curl libcurl",
    "haxx:libcurl": "libcurl",
    "hdfgroup:hdf5": "hdf5",
    "invisible-island:ncurses": "ncurses",
    "gnu:ncurses": "ncurses",
    "jqlang:jq": "jq",
    "kernel:util-linux": "util-linux libuuid",
    "keyutils_project:keyutils": "keyutils",
    "libarchive:libarchive": "libarchive",
    "libcap_project:libcap": "libcap",
    "libevent_project:libevent": "libevent",
    "libexpat_project:libexpat": "expat libexpat",
    "libffi_project:libffi": "libffi",
    "libjpeg-turbo:libjpeg-turbo": "libjpeg-turbo",
    "libnl_project:libnl": "libnl",
    "libpng:libpng": "libpng",
    "libsndfile_project:libsndfile": "libsndfile",
    "libssh2:libssh2": "libssh2",
    "libtiff:libtiff": "libtiff",
    "libuv:libuv": "libuv",
    "lz4_project:lz4": "lz4-c",
    "mit:kerberos_5": "krb5",
    "mpfr:gnu_mpfr": "mpfr",
    "nettle_project:nettle": "nettle",
    "nghttp2:nghttp2": "libnghttp2",
    "open-mpi:hwloc": "libhwloc",
    "openbsd:openssh": "openssh",
    "openpmix:openpmix": "libpmix",
    "openssl:openssl": "openssl",
    "pcre:pcre2": "pcre2",
    "perl:perl": "perl",
    "popt_project:popt": "popt",
    "procps_project:procps": "procps-ng",
    "procps-ng_project:procps-ng": "procps-ng",
    "python:python": "python libpython",
    "samba:rsync": "rsync",
    "sqlite:sqlite": "sqlite libsqlite",
    "systemd_project:systemd": "libsystemd0 libudev1",
    "tcl:tcl": "tk",
    "tini_project:tini": "tini",
    "tukaani:xz": "xz xz-* liblzma liblzma-*",
    "unicode:international_components_for_unicode": "icu",
    "icu-project:international_components_for_unicode": "icu",
    "unzip_project:unzip": "unzip",
    "vim:vim": "vim",
    "xmlsoft:libxml2": "libxml2 libxml2-*",
    "zlib:zlib": "zlib libzlib",
}

# Wheels are matched by name, but NVIDIA reports on the toolkit as a whole, and only to the NVD.
_WHEELS = {"nvidia:cuda_toolkit": "cuda-toolkit"}


def cpes_for(package_type: str, name: str, version: str) -> tuple[str, ...]:
    table = _WHEELS if package_type == "pypi" else _NATIVE
    # Only letters, digits, dots, dashes and underscores stand unquoted in a CPE.
    quoted = re.sub(r"[^A-Za-z0-9._-]", r"\\\g<0>", version)
    # The NVD files OpenSSH 9.6p1 as version 9.6, update p1. Written as one, it would lie outside "up to 9.6".
    portable = re.fullmatch(r"([\d.]+)(p\d+)", version)
    release = ":".join(portable.groups()) if portable else f"{quoted}:*"
    return tuple(
        f"cpe:2.3:a:{product}:{release}:*:*:*:*:*:*"
        for product, patterns in table.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns.split())
    )
