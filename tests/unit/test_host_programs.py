import sys

import pytest

from rayflake.image import host_programs
from rayflake.model.package import NativePackage
from support.projects import write_files

_MACH_O = b"\xcf\xfa\xed\xfe"


@pytest.mark.parametrize(("system", "signed"), [("darwin", ["python3.13"]), ("linux", [])])
def test_a_macs_programs_are_signed_again_once_their_prefix_is_written(system, signed, tmp_path, monkeypatch):
    def unpack(package, used, downloads, prefix):
        write_files(prefix, {"bin/pydoc": "#!/usr/bin/python"})
        (prefix / "bin/python3.13").write_bytes(_MACH_O)
        (prefix / "bin/python3").symlink_to("python3.13")

    stand_in = '#!/bin/sh\n[ "$1 $2 $3" = "--force --sign -" ] && shift 3 && for file; do echo >> "$file"; done\n'
    (codesign := write_files(tmp_path, {"codesign": stand_in}) / "codesign").chmod(0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(host_programs, "_unpack", unpack)
    monkeypatch.setattr(host_programs, "_CODESIGN", str(codesign))
    monkeypatch.setattr(sys, "platform", system)
    python = NativePackage(**dict.fromkeys(NativePackage.__struct_fields__, "python"))
    programs = host_programs.host_program(python, None) / "bin"
    changed = [each.name for each in programs.iterdir() if not each.is_symlink() and each.read_bytes().endswith(b"\n")]
    assert changed == signed
    # The cache has checked the signed file, and keeps it.
    monkeypatch.setattr(host_programs, "_unpack", None)
    assert host_programs.host_program(python, None) / "bin" == programs
