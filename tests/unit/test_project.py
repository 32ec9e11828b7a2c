"""Settings, locks, limits and the template, as far as they need no Nix."""

import tomllib
from pathlib import Path

import pytest
import rattler

from rayflake.cli import main
from rayflake.locks import record
from rayflake.locks.native.solve import base_specs
from rayflake.locks.stock import stock_native
from rayflake.model.project import load_project
from rayflake.model.target import GLIBCS, PYTHONS
from rayflake.plan.renew_stock import without_index_host
from rayflake_core.command_line import VERSION
from rayflake_core.errors import UserError
from support.made_up_tokens import made_up_token

ROOT = Path(__file__).parents[2]


def project_with(folder, settings, **options):
    (folder / "pyproject.toml").write_text(f"[tool.rayflake]\n{settings}\n", **options)
    return load_project(folder)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('native_packages = ["jq"]', "no setting `native_packages`. Did you mean `native-packages`"),
        ('Tag = "1"', "Did you mean `tag`"),
        ('step = { name = "a", run = "b" }', r"must be a list of tables, each written as \[\[tool.rayflake.step\]\]"),
        ('step = [{ name = "a", run = "curl https://me:sesame@a.test" }]', "the step `a` holds a password"),
        ('step = [{ name = "a" }]', "lacks `run`"),
        ('step = [{ name = "A b", run = "c" }, { name = "a-b", run = "d" }]', "two steps would be the layer step-a-b"),
        ('step = [{ name = "a", run = "b", secrets = ["C"] }]', "only a step with `network = true`"),
        ("variant.a.extra = []", r"\[tool.rayflake.variant.a\] has no setting `extra`. Did you mean `extras`"),
        ("variant.a.variant.b = {}", "has variants of its own"),
        ('variant."a/b" = {}', "must be up to 24 letters"),
        ('lazy = true\nvariant.a.compression = "zstd"', "in the variant a, .* SOCI reads gzip"),
        (f'files."/" = {{ url = "https://a.test/b", sha256 = "{"0" * 64}" }}', "Add `unpack = true`"),
        ("source.horovod.job = 2", r"\[tool.rayflake.source.horovod\] has no setting `job`. Did you mean `jobs`"),
        ('compression = "xz"', "compression: 'xz' must be .zstd. or .gzip."),
        ('name = "Team/Trainer"', "name: .* in lower case"),
        ("environment.DEBUG = 1", "environment.DEBUG: 1 must be text in quotes"),
        ('environment."A=B" = "1"', "'A=B' must be a variable's name"),
        ('include = ["../secrets"]', "must be a path inside the project"),
        ("include = ['src\\model']", "with / between folders"),
        ("source.a.cuda-architectures = [9.0]", "in quotes"),
        ('groups = "main"', "groups: 'main' must be a list of texts"),
        ('tag = "v1\\n"', "tag: 'v1\\\\n' must be"),
        ('name = "a\\n"', "name: .* must be"),
        ('user = "0\\n"', "user: .* must be"),
        ('user = "99999999999"', "user: .* must be"),
        ('environment."A\\n" = "1"', "must be a variable's name"),
        ('native-packages = ["jq\\n"]', "must be one line"),
        ('labels.a = "\\u0000"', "holds a NUL"),
        ("python = 3.10", "python: 3.1 must be a version in quotes"),
        ('lock = "Pipfile"', "must be poetry.lock, uv.lock"),
        ('files."/a/../b" = { url = "http://x/y", sha256 = "0" }', "must be a file's full path"),
        ('entrypoint = "python train.py"', "must be a list of words"),
        ("[project]\nname = 1", "project.name: 1 must be text"),
        ("tag = ", "not valid TOML.*line 2"),
        ("[tool.Rayflake]", r"Did you mean \[tool.rayflake\]"),
        ('[rayflake]\ntag = "1"', r"nothing reads \[rayflake\]. Did you mean \[tool.rayflake\]"),
        ('environment.PIP_INDEX_URL = "https://me:hunter2@x.test"', "PIP_INDEX_URL holds a password"),
        ('files."/a" = { url = "http://me:hunter2@x/y", sha256 = "0" }', "'http://x/y' must be an http"),
        ('[tool.setuptools]\npackage-dir = "src"', "package-dir: 'src' must be a table"),
        ('[tool.hatch.build]\ntargets = ["wheel"]', "targets: .* must be a table"),
        ('[tool.uv]\nno-binary = ["six"]', "no-binary"),
        ("[tools.rayflake]", r"nothing reads \[tools.rayflake\]"),
    ],
)
def test_a_wrong_setting_is_named_with_its_file(settings, message, tmp_path):
    with pytest.raises(UserError, match=f"pyproject.toml.*{message}"):
        project_with(tmp_path, settings)


def test_every_fault_is_named_at_once(tmp_path):
    with pytest.raises(UserError) as refusal:
        project_with(tmp_path, 'tags = "a"\nlazy = 1\nsource.a.jobs = true\nmanifest.worker-groups.b.cpus = "2"')
    assert [line.partition("pyproject.toml: ")[2] for line in str(refusal.value).splitlines()] == [
        "[tool.rayflake] has no setting `tags`. Did you mean `tag`?",
        "tool.rayflake.lazy: 1 must be true or false.",
        "tool.rayflake.manifest.worker-groups.b.cpus: '2' must be a whole number.",
        "tool.rayflake.source.a.jobs: True must be a whole number above 0.",
    ]


def test_windows_line_ends_and_a_byte_order_mark_give_the_same_settings(tmp_path):
    saved = project_with(tmp_path, 'tag = "1"', newline="\r\n", encoding="utf-8-sig")
    assert saved == project_with(tmp_path, 'tag = "1"')


def test_a_token_in_uvs_build_settings_is_refused_and_a_login_stays_out_of_the_labels(tmp_path):
    with pytest.raises(UserError, match=r"apex\.HF_TOKEN holds a Hugging Face token"):
        project_with(tmp_path, f'[tool.uv.extra-build-variables]\napex.HF_TOKEN = "{made_up_token("hugging-face")}"')
    project = project_with(tmp_path, '[project.urls]\nRepository = "https://me:hunter2@x.test/a"')
    assert project.description.repository == "https://x.test/a"


def test_an_encoding_that_toml_does_not_allow_is_named(tmp_path):
    with pytest.raises(UserError, match="not UTF-8"):
        project_with(tmp_path, "", encoding="utf-16")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 4}', "format 4.*Upgrade"),
        ('{"version": 0}', "damaged"),
        ('{"version": "2"}', "damaged"),
        ("[]", "damaged"),
        ('{"version": 1}', "damaged"),
        ("", "damaged"),
    ],
)
def test_a_lock_that_cannot_be_read_is_named(text, message, tmp_path):
    (tmp_path / "rayflake.lock").write_text(text)
    with pytest.raises(UserError, match=f"rayflake.lock .*{message}"):
        record.read(tmp_path / "rayflake.lock")


def test_an_oversized_lock_is_refused_before_nix_starts(tmp_path, capsys):
    project_with(tmp_path, "")
    with (tmp_path / "poetry.lock").open("wb") as sparse:
        sparse.truncate(51 * 2**20)
    assert main(["build", str(tmp_path)]) == 1
    assert "poetry.lock is larger than the limit of 50 MiB" in capsys.readouterr().err


def test_init_names_the_project_after_its_folder_and_overwrites_nothing(tmp_path, capsys):
    folder = tmp_path / "Été 2 (new)"
    assert main(["init", str(folder)]) == 0
    assert load_project(folder).pyproject["project"]["name"] == "ete-2-new"

    (folder / "poetry.lock").unlink()
    (folder / "train.py").write_text("mine")
    assert main(["init", str(folder)]) == 1
    assert "train.py" in capsys.readouterr().err
    assert (folder / "train.py").read_text() == "mine"
    assert not (folder / "poetry.lock").exists()


def test_the_template_has_the_stock_pins_and_the_quickstart():
    def pins(path, group):
        packages = tomllib.loads(path.read_text())["package"]
        # With this marker, only another group gets that version.
        packages = [package for package in packages if f"'{group}': '<empty>'" not in str(package.get("markers"))]
        return {(package["name"], package["version"]) for package in packages if group in package["groups"]}

    assert pins(ROOT / "template/poetry.lock", "main") == pins(ROOT / "poetry.lock", "image")
    assert pins(ROOT / "examples/horovod/poetry.lock", "main") > pins(ROOT / "poetry.lock", "image")
    for folder in ("examples/horovod", "examples/jax"):
        assert record.read(ROOT / folder / "rayflake.lock").packages == record.read(ROOT / "rayflake.lock").packages
    for ours, stock in (("rayflake.lock", "rayflake.lock"), ("train.py", "examples/quickstart/train.py")):
        assert (ROOT / "template" / ours).read_bytes() == (ROOT / stock).read_bytes()


def test_no_lock_names_the_index():
    locks = [lock.read_bytes() for lock in ROOT.glob("**/poetry.lock")]
    assert len(locks) > 1
    assert [without_index_host(lock) for lock in locks] == locks


@pytest.mark.parametrize("glibc", GLIBCS)
@pytest.mark.parametrize("python", PYTHONS)
def test_each_target_has_every_base_package_and_what_those_need(python, glibc):
    packages = stock_native(python, glibc)
    assert (packages["python"].version.rpartition(".")[0], packages["sysroot_linux-64"].version) == (python, glibc)
    for name, _, limit in (spec.partition(" ") for spec in base_specs()):
        assert rattler.VersionSpec(limit or "*").matches(rattler.Version(packages[name].version)), name
    assert {"libaio", "strace", "jq", "tini"} <= packages.keys()
    # The rest are Python libraries, which come from a project's own lock.
    assert {name for package in packages.values() for name in package.depends} - packages.keys() <= {
        "pip",
        "pygments",
        "six",
    }


def test_the_cli_reports_the_projects_version():
    assert load_project(ROOT).pyproject["project"]["version"] == VERSION
