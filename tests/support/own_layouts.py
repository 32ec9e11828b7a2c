"""Random projects that say where their code is in each backend's ways."""

import json
import random

BACKENDS = {
    "flit-core": "flit_core.buildapi",
    "hatchling": "hatchling.build",
    "pdm-backend": "pdm.backend",
    "poetry-core": "poetry.core.masonry.api",
    "setuptools": "setuptools.build_meta",
    "uv_build": "uv_build",
}
MODULES = ("my_app", "my_app.inner", "engine", "engine.inner", "helper", "src", "src.my_app", "src.engine")


def _in_pyproject(backend, root, package):
    """The ways that need no backend, each as lines of [tool]."""
    place, where = f"{root}/{package}".removeprefix("./"), json.dumps(root)
    return {
        "flit-core": [f'flit.module.name = "{package}"'],
        "hatchling": [
            f'hatch.build.targets.wheel.packages = ["{place}"]',
            f'hatch.build.packages = ["{place}/"]\nhatch.build.targets.wheel.exclude = ["*.md"]',
            f'hatch.build.targets.wheel = {{ only-include = ["{place}"], sources = [{where}] }}',
            f'hatch.build.include = ["{place}"]',
            f'hatch.build.targets.wheel = {{ include = ["{place}", "helper.py"], sources = {{ {where} = "" }} }}',
            f'hatch.build.targets.wheel.packages = ["{root}"]',
        ],
        "pdm-backend": [f"pdm.build.package-dir = {where}", f'pdm.build.includes = ["{place}"]'],
        "poetry-core": [
            f'poetry.packages = [{{ include = "{package}", from = {where} }}]',
            f'poetry.packages = [{{ include = "{place}" }}, {{ include = "helper.py" }}]',
        ],
        "setuptools": [
            f"setuptools.packages.find.where = [{where}]",
            f'setuptools.packages.find.include = ["{place.partition("/")[0]}*"]',
            f'setuptools = {{ package-dir."" = {where}, packages = ["{package}"] }}',
            f'setuptools.package-dir."" = {where}',
            f'setuptools.packages = ["{place.replace("/", ".")}"]',
            'setuptools.py-modules = ["helper"]',
        ],
        "uv_build": [f'uv.build-backend = {{ module-root = "{root.strip(".")}", module-name = "{package}" }}'],
    }[backend]


def _for_the_backend(backend, root, package):
    """Each as lines of [tool], and more files."""
    place = f"{root}/{package}".removeprefix("./")
    setup = "from setuptools import setup\nsetup({})\n".format
    script = {"bin/start": "#!/bin/sh\n"}
    return {
        "flit-core": [(f'flit = {{ module.name = "{package}", external-data.directory = "data" }}', {"data/a/b": ""})],
        "hatchling": [
            ("", {"hatch.toml": f'[build.targets.wheel]\npackages = ["{place}"]'}),
            (f'hatch.build = {{ packages = ["{place}"], dev-mode-dirs = ["{root}"] }}', {}),
            (f'hatch.build.targets.wheel = {{ packages = ["{place}"], shared-scripts."bin/start" = "go" }}', script),
        ],
        "pdm-backend": [(f'pdm.build.package-dir = "{root}"', {"pdm_build.py": ""})],
        "poetry-core": [
            (
                f'poetry.packages = [{{ include = "{package}", from = "{root}" }}]\npoetry.build.script = "make.py"',
                {"make.py": f"open('{place}/made.py', 'w')"},
            )
        ],
        "setuptools": [
            ("", {"setup.cfg": f"[options]\npackage_dir =\n  ={root}\npackages = {package}\n"}),
            ("", {"setup.py": setup(f"packages=['engine'], package_dir={{'engine': '{place}'}}")}),
            ("", {"setup.py": setup("py_modules=['helper'], scripts=['bin/start']")} | script),
            (f'setuptools = {{ package-dir.my_app = "{place}", packages = ["my_app"] }}', {}),
        ],
        "uv_build": [
            (
                f'uv.build-backend = {{ module-root = "{root}", module-name = "{package}", data.scripts = "bin" }}',
                script,
            )
        ],
    }[backend]


def random_project(seed, *, for_the_backend):
    """Its files. Some are of no use to their backend, as users' may be."""
    chance = random.Random(seed)
    backend = sorted(BACKENDS)[seed % len(BACKENDS)]
    root, package = chance.choice([".", "src", "src", "lib"]), chance.choice(["my_app", "my_app", "engine"])
    files = {f"{root}/{package}/{name}.py": "" for name in ("__init__", "inner")} | {"helper.py": ""}
    # What a guess could take for the package.
    files |= dict.fromkeys(chance.sample(["src/fast.c", "my_app/notes.md", "src/my_app/__init__.py", "x/y.py"], 1), "")
    if for_the_backend:
        tool, more = chance.choice(_for_the_backend(backend, root, package))
    else:
        is_usual = package == "my_app" and root != "lib" and chance.random() < 0.4
        tool, more = "" if is_usual else chance.choice(_in_pyproject(backend, root, package)), {}
    pyproject = (
        '[project]\nname = "my-app"\nversion = "1"\ndescription = ""\nrequires-python = ">=3.11"\n'
        f'scripts.train = "{package}:main"\n'
        f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BACKENDS[backend]}"\n[tool]\n{tool}\n'
    )
    return files | more | {"pyproject.toml": pyproject}
