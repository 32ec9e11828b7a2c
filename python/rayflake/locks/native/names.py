"""The names in `native-packages`: apt's count too."""

import difflib
import re
from collections.abc import Collection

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
    stem = re.sub(r"(-dev|-devel|-bin|-utils|-tools|[-\d.]+(t64)?)$", "", name)
    common = {*NATIVE_PACKAGES, *(each for native in NATIVE_PACKAGES.values() for each in native.apt_names.split())}
    near = [each for each in (stem, stem.removeprefix("lib"), name.replace("_", "-")) if each in known]
    near += difflib.get_close_matches(name, sorted(common), n=1, cutoff=0.8)
    return f" Did you mean `{near[0]}`?" if near else ""


def describe_unknown(names: Collection[str], known: Collection[str]) -> str:
    advice = {name: _advice(name, known) for name in names}
    lines = [f"conda-forge has no package `{name}`.{words}" for name, words in advice.items()]
    return "\n".join(lines + [_OTHERWISE.rstrip()] * (not all(advice.values())))
