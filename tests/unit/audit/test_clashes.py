import pytest

from rayflake_core.audit.findings import audit

FULL = {"pypi:opencv-python": {"cv2/__init__.py": "same", "cv2/a.py": "full", "cv2/b.py": "full"}}
HEADLESS = {"pypi:opencv-python-headless": {"cv2/__init__.py": "same", "cv2/a.py": "bare", "cv2/b.py": "bare"}}


@pytest.mark.parametrize("layers", [[FULL, HEADLESS], [FULL | HEADLESS]], ids=["two layers", "one layer"])
def test_two_owners_of_a_path_are_one_warning_that_names_the_winner(layer, layers):
    [finding] = audit([layer(packages) for packages in layers])
    assert (finding.id, finding.fatal) == ("clash:opencv-python:opencv-python-headless", False)
    assert finding.message.startswith("opencv-python-headless overwrites cv2/a.py and 1 more of opencv-python.")


def test_the_id_does_not_depend_on_who_wins(layer):
    assert [finding.id for finding in audit([layer(HEADLESS), layer(FULL)])] == [
        "clash:opencv-python:opencv-python-headless"
    ]


@pytest.mark.parametrize("path", ["LICENSE", "README.md", "tests/__init__.py", "nvidia/__init__.py", "/usr/NOTICE"])
def test_a_stray_file_is_harmless(layer, path):
    assert audit([layer({"pypi:a": {path: "a"}}), layer({"pypi:b": {path: "b"}})]) == []


@pytest.mark.parametrize("path", ["utils/__init__.py", "six.py", "pkg/tests/x.py", "/usr/bin/ninja"])
def test_code_is_not(layer, path):
    assert [finding.id for finding in audit([layer({"conda:a": {path: "a"}, "pypi:b": {path: "b"}})])] == ["clash:a:b"]


def test_the_two_kill_programs_of_every_image_are_harmless(layer):
    assert audit([layer({"conda:procps-ng": {"/usr/bin/kill": "a"}, "conda:util-linux": {"/usr/bin/kill": "b"}})]) == []


def test_rayflake_may_replace_a_file(layer):
    assert audit([layer({"conda:openssh": {"/usr/etc/c": "a"}}), layer({"rayflake": {"/usr/etc/c": "-> /c"}})]) == []


def test_last_only_leaves_the_lower_layers_clashes_out(layer):
    layers = [layer(FULL), layer(HEADLESS), layer({"project": {"cv2/__init__.py": "mine"}})]
    assert [finding.id for finding in audit(layers, last_only=True)] == [
        "clash:opencv-python-headless:project",
        "clash:opencv-python:project",
    ]
