"""Fifty packages with compiled code that training uses: each imports in its image, or the build said what it lacks."""

import json
import re

import pytest

from support.podman import load, podman, run_in
from support.projects import rayflake

# It downloads gigabytes, and builds five images.
pytestmark = pytest.mark.slow

# Each requirement, and the module that loads its compiled code.
PROJECTS = {
    "vision": {
        "imagecodecs": "imagecodecs",
        "kornia-rs": "kornia_rs",
        "open3d": "open3d",
        "opencv-python==4.11.0.86": "cv2",
        "openexr": "OpenEXR",
        "pillow": "PIL.Image",
        "pycocotools": "pycocotools.mask",
        "pyvips": "pyvips",
        "pyzbar": "pyzbar.pyzbar",
        "rasterio": "rasterio",
        "scikit-image": "skimage.transform",
        "shapely": "shapely",
    },
    "media": {
        "av": "av",
        "decord": "decord",
        "librosa": "librosa",
        "pedalboard": "pedalboard",
        "python-magic": "magic",
        "sentencepiece": "sentencepiece",
        "sounddevice": "sounddevice",
        "soundfile": "soundfile",
        "soxr": "soxr",
        "tiktoken": "tiktoken",
        "tokenizers": "tokenizers",
    },
    "data": {
        "confluent-kafka": "confluent_kafka",
        "duckdb": "duckdb",
        "faiss-cpu": "faiss",
        "h5py": "h5py",
        "lmdb": "lmdb",
        "polars": "polars",
        "psycopg": "psycopg",
        "psycopg2-binary": "psycopg2",
        "pyarrow": "pyarrow",
        "pylance": "lance",
        "pymongo": "pymongo",
        "pyodbc": "pyodbc",
        "tensorstore": "tensorstore",
    },
    "environments": {
        "ale-py": "ale_py",
        "box2d": "Box2D",
        "glfw": "glfw",
        "mujoco": "mujoco",
        "pygame": "pygame",
        "pyopengl": "OpenGL.GL",
        "vizdoom": "vizdoom",
    },
    "numerics": {
        "jax": "jax",
        "lightgbm": "lightgbm",
        "mpi4py": "mpi4py.MPI",
        "numba": "numba",
        "onnxruntime": "onnxruntime",
        "scipy": "scipy.linalg",
        "xgboost": "xgboost",
    },
}

PYPROJECT = """
[project]
name = "trial"
version = "1"
requires-python = "==3.12.*"
dependencies = {dependencies}

[tool.uv]
package = false

[tool.rayflake]
python = "3.12"
ignore-findings = ["*"]
"""


def try_project(folder, modules):
    """Gives, for each package, the result of its import and the findings about its libraries."""
    (folder / "pyproject.toml").write_text(PYPROJECT.format(dependencies=json.dumps(list(modules))))
    rayflake("lock", folder)
    rayflake("build", folder, timeout=3600)
    findings = json.loads((folder / ".rayflake/eks/findings.json").read_bytes())
    image = load(folder / ".rayflake/eks/oci", f"localhost/rayflake-test:{folder.name}")
    try:
        results = {}
        for requirement, module in modules.items():
            package = re.match(r"[\w-]+", requirement)[0]
            imported = run_in(image, "python", "-c", f"import {module}", check=False)
            results[package] = imported, [found for found in findings if found["id"].startswith(f"library:{package}:")]
        return results
    finally:
        podman("rmi", image)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    results = {}
    for name, modules in PROJECTS.items():
        results |= try_project(tmp_path_factory.mktemp(name), modules)
    return results


def test_each_package_imports_or_a_finding_names_it(trial, capsys):
    failing = [package for package, (imported, _) in trial.items() if imported.returncode]
    alarms = [found["id"] for imported, findings in trial.values() if not imported.returncode for found in findings]
    with capsys.disabled():
        print(f"\n{len(trial) - len(failing)} of {len(trial)} packages import. These do not: {', '.join(failing)}.")
        print(f"False alarms, about a package that imports: {', '.join(alarms) or 'none'}.")
    assert len(trial) == 50
    assert {package: trial[package][0].stderr[-300:] for package in failing if not trial[package][1]} == {}


def test_no_fatal_finding_names_a_package_that_imports(trial):
    fatal = {package for package, (_, findings) in trial.items() if any(found["fatal"] for found in findings)}
    assert fatal and "opencv-python" not in fatal
    assert [package for package in fatal if not trial[package][0].returncode] == []
