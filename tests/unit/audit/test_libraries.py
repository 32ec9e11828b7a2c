import os

import pytest

from rayflake_core.audit.findings import audit

IMPORTS_CORE = {"pkg/__init__.py": "from . import _core"}


@pytest.fixture(scope="module")
def needing(make_elf):
    return lambda *sonames, **options: make_elf(needs=[make_elf(soname) for soname in sonames], **options)


@pytest.fixture
def findings(layer):
    """Audits a layer for each argument, and gives {id: fatal}."""
    index = layer({"rayflake": {"/etc/ld.so.conf": "include /etc/ld.so.conf.d/*.conf\n/usr/lib\n"}})

    def run(*layers, **options):
        found = audit([index, *map(layer, layers)], **options)
        run.text = "\n".join(finding.message for finding in found)
        return {finding.id: finding.fatal for finding in found}

    return run


def test_a_library_that_an_import_needs_is_fatal_until_its_package_is_added(findings, needing, make_elf):
    qt = needing("libGL.so.1", soname="libQt.so.5")
    core = make_elf(needs=[qt], options=["-Wl,-rpath,$ORIGIN/../pkg.libs"])
    wheel = {"pypi:pkg": IMPORTS_CORE | {"pkg/_core.so": core, "pkg/other.so": core, "pkg.libs/libQt.so.5": qt}}
    assert findings(wheel) == {"library:pkg:libGL.so.1": True}
    assert 'Add "libgl" to native-packages' in findings.text
    libgl = {"/usr/lib/libGL.so.1": "-> libGL.so.1.7", "/usr/lib/libGL.so.1.7": make_elf("libGL.so.1")}
    assert findings({"conda:libgl": libgl}, wheel) == {}


def test_a_library_that_only_a_part_needs_is_a_warning(findings, needing, make_elf):
    files = IMPORTS_CORE | {"pkg/_core.so": make_elf(), "pkg/gui.so": needing("libX11.so.6")}
    assert findings({"pypi:pkg": files}) == {"library:pkg:libX11.so.6": False}


def test_an_import_fails_with_the_library_of_another_package(findings, needing, make_elf):
    broken = needing("libgone.so.1", soname="libmid.so.1")
    wheel = {"pypi:pkg": IMPORTS_CORE | {"pkg/_core.so": make_elf(needs=[broken])}}
    assert findings({"conda:mid": {"/usr/lib/libmid.so.1": broken}}, wheel) == {
        "library:pkg:libgone.so.1": True,
        "library:mid:libgone.so.1": False,
    }


@pytest.mark.parametrize(("version", "fix"), [("GLIBC_2.38", 'glibc = "2.39"'), ("GLIBC_2.41", "Use a build of pkg")])
def test_a_newer_symbol_version_names_its_fix(findings, make_elf, version, fix):
    old = make_elf("libc.so.6", defines=["GLIBC_2.4"])
    new = make_elf("libc.so.6", defines=["GLIBC_2.4", "GLIBC_2.35", version])
    wheel = {"pypi:pkg": IMPORTS_CORE | {"pkg/_core.so": make_elf(needs=[new])}}
    assert findings({"conda:glibc": {"/usr/lib64/libc.so.6": old}}, wheel) == {"library:pkg:libc.so.6": True}
    assert version in findings.text
    assert fix in findings.text
    assert findings({"conda:glibc": {"/usr/lib64/libc.so.6": new}}, wheel) == {}


def test_another_version_of_the_library_is_named(findings, needing, make_elf):
    ffmpeg = {"conda:ffmpeg": {"/usr/lib/libavcodec.so.62": make_elf("libavcodec.so.62")}}
    assert findings(ffmpeg, {"pypi:pkg": {"pkg/av.so": needing("libavcodec.so.60")}})
    assert 'libavcodec.so.62 instead. Ask for the version of "ffmpeg"' in findings.text


def test_the_drivers_libraries_are_rightly_absent(findings, needing):
    assert findings({"pypi:pkg": IMPORTS_CORE | {"pkg/_core.so": needing("libcuda.so.1", "libnvidia-ml.so.1")}}) == {}


def test_another_wheels_library_serves_unless_it_is_a_system_library(findings, needing, make_elf):
    other = {"pypi:torch": {f"torch/lib/{name}": make_elf(name) for name in ("libtorch.so", "libGL.so.1")}}
    wheel = {"pypi:pkg": IMPORTS_CORE | {"pkg/_core.so": needing("libtorch.so", "libGL.so.1")}}
    assert findings(other, wheel) == {"library:pkg:libGL.so.1": False}
    assert findings(wheel) == {"library:pkg:libGL.so.1": True, "library:pkg:libtorch.so": True}


def test_one_build_of_several_is_enough_and_else_the_newest_is_named(findings, needing, make_elf):
    wheel = {"pypi:pkg": {f"pkg/libpkg_cuda{n}.so": needing(f"libcudart.so.{n}") for n in (9, 12, 13)}}
    assert findings(wheel) == {"library:pkg:libcudart.so.13": False}
    assert findings({"conda:cudart": {"/usr/lib/libcudart.so.12": make_elf()}}, wheel) == {}


def test_a_plugin_is_optional_with_what_only_it_loads(findings, needing, make_elf):
    helper = needing("libxcb.so.1", soname="libhelper.so")
    files = {"cv2/qt/plugins/platforms/libqxcb.so": make_elf(needs=[helper]), "cv2.libs/libhelper.so": helper}
    assert findings({"pypi:opencv": files}) == {}
    assert findings({"pypi:opencv": files | {"cv2/gui.so": make_elf(needs=[helper])}}) == {
        "library:opencv:libxcb.so.1": False
    }


def test_a_packages_exception_is_its_own(findings, needing):
    files = {"nvidia/lib/libcufile_rdma.so.1": needing("libmlx5.so.1")}
    assert findings({"pypi:nvidia-cufile-cu12": files}) == {}
    assert findings({"pypi:other": files}) == {"library:other:libmlx5.so.1": False}


def test_a_library_that_is_opened_by_name_is_missed(findings, make_elf):
    psycopg = {"pypi:psycopg": {"psycopg/__init__.py": ""}}
    assert findings(psycopg) == {"library:psycopg:libpq.so.5": False}
    assert findings(psycopg, {"pypi:psycopg-binary": {"psycopg_binary/__init__.py": ""}}) == {}
    assert findings({"conda:libpq": {"/usr/lib/libpq.so.5": make_elf()}}, psycopg) == {}


@pytest.mark.parametrize("replacement", ["-> gone", "-> libGL.so.1", "INPUT(-lGL)"])
def test_a_library_that_a_later_layer_spoils_is_missing(findings, needing, make_elf, replacement):
    layers = [{"conda:libgl": {"/usr/lib/libGL.so.1": content}} for content in (make_elf(), replacement)]
    assert findings(*layers, {"pypi:pkg": {"pkg/x.so": needing("libGL.so.1")}}) == {"library:pkg:libGL.so.1": False}


def test_the_images_library_path_counts(findings, needing, make_elf):
    layers = {"pypi:pkg": {"pkg/x.so": needing("libGL.so.1")}}, {"project": {"/workspace/lib/libGL.so.1": make_elf()}}
    assert findings(*layers) == {"library:pkg:libGL.so.1": False}
    assert findings(*layers, library_path="/none:/workspace/lib") == {}


def test_last_only_judges_the_last_layer_against_all(findings, needing, make_elf):
    base = {"pypi:pkg": {"pkg/x.so": needing("libGL.so.1"), "/usr/lib/libz.so.1": make_elf()}}
    code = {"project": {os.fsdecode(b"/workspace/caf\xe9\n.so"): needing("libz.so.1", "libaio.so.1")}}
    assert findings(base, code, last_only=True) == {"library:project:libaio.so.1": False}
    assert findings.text.isprintable()
