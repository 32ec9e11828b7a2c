"""The names in `native-packages`: apt's count too."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase

from rayflake_core.audit.native_names import NATIVE_PACKAGES, conda_name_for

_OTHERWISE = """\
For a program that conda-forge lacks, unpack its maker's archive or .deb under [tool.rayflake], as in
    files."/" = { url = "https://example.com/tool.deb", sha256 = "...", unpack = true }
or install it in a step:
    [[tool.rayflake.step]]
    name = "tool"
    network = true
    run = "curl -fsSL https://example.com/tool-1.0.tar.gz | tar -xz -C /usr/local"
"""

# What Dockerfiles install and an image has no use for, by the reason.
_NEEDLESS = {
    "it serves apt or dnf, which the image lacks": "apt-transport-https apt-utils dnf-* epel-release lsb-release "
    "software-properties-common yum-utils",
    "the image has the locales C.UTF-8 and en_US.UTF-8": "locales locales-all language-pack-en glibc-langpack-en",
    "the image has its own `ip` and `ss`": "iproute iproute2 net-tools",
    "the image runs as its `user`, with no setuid program and no service manager": "gosu sudo systemd",
    "the kernel and its modules are the node's": "dkms kmod kernel-devel linux-headers-* linux-image-*",
    "CUDA's libraries come from the project's wheels, such as torch's": "cuda-toolkit-* cudnn-cuda-* cudnn9-* "
    "libcudnn[0-9]* libcusparselt* libnccl2 libnccl-dev",
}


def name_in(spec: str) -> str:
    return re.split(r"[^\w.+-]", spec.rpartition("::")[2].strip())[0].lower()


def conda_spec(spec: str) -> str:
    """With conda-forge's name in place of apt's."""
    name = name_in(spec)
    counterpart = conda_name_for(name) if spec.strip().lower().startswith(name) else None
    if java := re.fullmatch(r"openjdk-(\d+)-[\w-]+", spec.strip().lower()):
        return f"openjdk {java[1]}.*"
    return counterpart + spec.strip()[len(name) :] if counterpart else spec


def _advice(name: str, known: Collection[str]) -> str:
    """Among conda-forge's 30,000 names, some stranger is like any word. So only the well-known ones are offered."""
    for reason, patterns in _NEEDLESS.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            return f" Take it out: {reason}."
    stem = re.sub(r"(-dev|-devel|-bin|-utils|-tools|[-\d.]+(t64)?)$", "", name)
    near = [each for each in (stem, stem.removeprefix("lib"), name.replace("_", "-")) if each in known]
    # Two libraries whose names differ in a letter, such as libomp and libgomp, are different things.
    if not name.startswith("lib"):
        common = {*NATIVE_PACKAGES, *(each for row in NATIVE_PACKAGES.values() for each in row.apt_names.split())}
        near += difflib.get_close_matches(name, sorted(each for each in common if "*" not in each), n=1, cutoff=0.8)
    return f" Did you mean `{near[0]}`?" if near else ""


def other_pythons(specs: Iterable[str], python: str) -> Iterator[str]:
    """A warning for each of apt's names that is for another release than `python`."""
    for name in map(name_in, specs):
        if (found := re.match(r"(?:lib)?python(3\.\d+)", name)) and found[1] != python:
            yield (
                f"warning: native-packages: {name} stands for the image's own Python, which is {python}. "
                f'To have {found[1]}, set python = "{found[1]}" under [tool.rayflake].'
            )


def describe_unknown(names: Collection[str], known: Collection[str]) -> str:
    advice = {name: _advice(name, known) for name in names}
    lines = [f"conda-forge has no package `{name}`.{words}" for name, words in advice.items()]
    return "\n".join(lines + [_OTHERWISE.rstrip()] * (not all(advice.values())))
