"""Steps, archives and stamps, in real images."""

import hashlib
import json
import os
import secrets
import shutil
import sys
import tarfile
import zipfile
from types import SimpleNamespace

import pytest

from rayflake.image.local_cache import cached_file
from rayflake.registry.image import open_image
from rayflake.run.loaded_images import remove_loaded_images
from rayflake.supply_chain.scan.packages import read_packages
from support.caches import cache_without, item_of
from support.empty_store import layers_built, with_empty_store
from support.examples import follow_readme
from support.made_up_tokens import made_up_token
from support.nix import ROOT, behind, build_project, copy_of
from support.podman import load, podman, run_in
from support.process import run
from support.projects import assert_refused, built, last_layout, layers_of, manifest_digest, rayflake, write_files
from support.web import serving_folder

HEAD = '[project]\nname = "stepped"\nversion = "1"\nrequires-python = "~=3.13"\ndependencies = ["six==1.17.0"]\n'
TOOL = {
    "tool/configure": "echo 'CFLAGS = -DWORD=\\\"made\\\"' >config.mk",
    "tool/Makefile": (
        "include config.mk\ninstall:\n\tcc $(CFLAGS) -shared -fPIC word.c -o /usr/local/lib/libword.so\n"
        "\tcc say.c -L/usr/local/lib -lword -o /usr/local/bin/say\n\trm config.mk\n"
    ),
    "tool/word.c": "const char *word(void) { return WORD; }\n",
    "tool/say.c": "#include <stdio.h>\nconst char *word(void);\nint main(void) { puts(word()); }\n",
}


def step(name, command, **more):
    pairs = {"name": name, "run": command} | more
    return "[[tool.rayflake.step]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in pairs.items())


def project_with(folder, *tables, files=None):
    return write_files(folder, {"pyproject.toml": HEAD + "\n".join(tables), "hello.py": "", **(files or {})})


def archives_in(site):
    """The `files` setting for a .deb, a tar and a zip, which it writes."""
    control = (
        "Package: vendor\nVersion: 1\nArchitecture: all\nMaintainer: Test <test@example.com>\nDescription: A tool\n"
    )
    tree = write_files(site / "vendor-1", {"DEBIAN/control": control, "bin/vendor": "#!/bin/sh\necho from a deb"})
    (tree / "bin/vendor").chmod(0o755)
    run("dpkg-deb", "-Zzstd", "--build", tree, site / "vendor.deb")
    with tarfile.open(site / "data.tar.xz", "w:xz") as tar:
        tar.add(tree / "DEBIAN", "data-1")
    with zipfile.ZipFile(site / "words.zip", "w") as archive:
        archive.writestr("words.txt", "from a zip")

    def download(address, name, more=""):
        digest = hashlib.sha256((site / name).read_bytes()).hexdigest()
        return f'{{ url = "{address}/{name}", sha256 = "{digest}", unpack = true{more} }}'

    return lambda address: (
        f'files."/" = {download(address, "vendor.deb")}\n'
        f'files."/opt/data" = [{download(address, "data.tar.xz", ", strip-components = 1")},\n'
        f"{download(address, 'words.zip')}]\n"
    )


@pytest.fixture(scope="module")
def team(tmp_path_factory, registry):
    """A project with a step of each kind, locked and pushed."""
    folder, token = tmp_path_factory.mktemp("steps"), secrets.token_hex()
    site = write_files(folder / "site", {"data.txt": secrets.token_hex()})
    files = archives_in(site)
    with serving_folder(site) as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DATA_TOKEN", token)
        fetch = f"""
            echo "using $DATA_TOKEN"; mkdir ~/data
            curl -fsS -H "Authorization: $DATA_TOKEN" {address}/data.txt >~/data/a
        """
        change = """
            cd tool; sh configure; make install
            pip uninstall -qy six; rm -r /usr/share/terminfo; echo 'extra 1234/tcp' >>/etc/services
            umask 077; mkdir /opt/private; id -u >/opt/private/id; date +%N >/tmp/left
            mkdir -p /opt/env/vendored-2.dist-info /opt/t/.locks /var/log/app; touch /opt/t/.locks/a
            printf 'Name: vendored\\nVersion: 2\\nLicense-Expression: MIT' >/opt/env/vendored-2.dist-info/METADATA
        """
        project = project_with(
            folder / "project",
            f'[tool.rayflake]\nexclude = ["tool"]\n{files(address)}',
            step("data", fetch, network=True, secrets=["DATA_TOKEN"]),
            step("tool", change, files=["tool"]),
            step("smoke test", f"say; vendor; test ! -e hello.py; python -c 'import ssl'; ! curl -s {address}"),
            files=TOOL,
        )
        assert_refused(rayflake("plan", project, check=False), "Run `rayflake lock`")
        results = [rayflake("lock", project, timeout=1800)]
        results.append(rayflake("build", project, f"--to=docker://{registry}/steps:1", timeout=1800))
        said = "".join(each.stdout + each.stderr for each in results)
        yield SimpleNamespace(project=project, oci=last_layout(project), said=said, token=token, site=site)


def test_the_image_has_what_the_steps_and_archives_gave_and_lacks_what_they_deleted(team):
    image = load(team.oci, "localhost/rayflake-test:steps")
    script = """
        say; vendor; cat /opt/private/id; tail -n1 /etc/services; cat /opt/data/words.txt; echo
        head -n1 /opt/data/control; cat ~/data/a; echo; touch ~/data/b
        stat -c '%a %u' /tmp /root /bin/ ~; readlink /bin; ls -A /tmp /workspace
        test -e /opt/t/.locks/a; test -d /var/log/app
        test ! -e /usr/share/terminfo; ! python -c 'import six' 2>/dev/null
    """
    assert run_in(image, "bash", "-ec", script).stdout.split("\n") == [
        *("made", "from a deb", "0", "extra 1234/tcp", "from a zip", "Package: vendor"),
        *((team.site / "data.txt").read_text(), "1777 0", "700 0", "755 0", "1777 1000", "usr/bin"),
        *("/tmp:", "", "/workspace:", "hello.py", "pyproject.toml", "rayflake.lock", "uv.lock", ""),
    ]
    podman("rmi", image)
    assert list(layers_of(team.oci))[-5:] == ["etc", "step-data", "step-tool", "code", "inventory"]


def test_nix_gives_the_same_image_and_the_plan_names_the_steps(team):
    rayflake("fetch", team.project, timeout=1800)
    assert manifest_digest(build_project(team.project)) == manifest_digest(team.oci)
    assert "step-smoke-test: the step `smoke test`" in rayflake("plan", team.project).stdout


def test_the_inventory_and_the_sbom_follow_what_the_steps_installed_and_removed(team, tmp_path):
    listed = {each["name"]: each["layer"] for each in open_image(str(team.oci), tmp_path).inventory["packages"]}
    assert (listed["vendored"], "six" in listed, "pip" in listed) == ("step-tool", False, True)
    rayflake("build", team.project, "--sbom", sbom := tmp_path / "sbom.cdx.json")
    assert sbom.read_bytes() == (build_project(team.project, "eks-image.sbom") / "sbom.cdx.json").read_bytes()
    scanned = {each.purl for each in read_packages(sbom)}
    assert ("pkg:pypi/vendored@2" in scanned, "pkg:pypi/six@1.17.0" in scanned) == (True, False)


def test_the_secret_is_in_no_output_lock_derivation_or_layer(team):
    assert "using $DATA_TOKEN" in team.said
    small = [path for path in behind(team.project) if path.endswith((".drv", ".json"))]
    assert any(path.endswith("network-step.tar.drv") for path in small)
    small += [item_of(team.oci, layers_of(team.oci)["step-data"]), team.project / ".rayflake"]
    assert run("grep", "-rlF", team.token, team.project / "rayflake.lock", *small, check=False).returncode == 1
    assert team.token not in team.said


def test_an_edit_with_stamps_runs_no_step_and_changes_the_code_and_the_configuration_alone(team, registry, tmp_path):
    checkout = write_files(copy_of(team.project, tmp_path / "checkout"), {"hello.py": "# edited"})
    stamps = "--label=commit=a=b", "--env=PATH=/mine:$PATH"
    result = rayflake("build", checkout, f"--to=docker://{registry}/steps:2", *stamps)
    assert "A registry has every layer below the code" in result.stderr
    report = json.loads(rayflake("diff", "--json", team.oci, result.stdout.strip()).stdout)
    assert [layer["name"] for layer in report["layers"]] == ["code"]
    config = {each["name"]: each for each in report["config"]}
    assert config.keys() == {"Env.PATH", "Labels.commit"}
    assert (config["Labels.commit"]["b"], config["Env.PATH"]["b"]) == ("a=b", f"/mine:{config['Env.PATH']['a']}")


def test_a_changed_step_runs_on_layers_that_only_the_registry_has(team, registry, tmp_path):
    checkout = copy_of(team.project, tmp_path / "checkout")
    write_files(checkout, {"tool/configure": TOOL["tool/configure"].replace("made", "remade")})
    variables = cache_without(tmp_path, "layer-(step|etc|mpi)")
    result = rayflake("build", checkout, f"--to=docker://{registry}/steps:3", env=variables, timeout=1800)
    assert layers_built(result.stderr) == {"step-tool", "step-smoke-test", "inventory"}
    report = json.loads(rayflake("diff", "--json", f"{registry}/steps:1", result.stdout.strip()).stdout)
    assert [each["path"] for each in report["files"]] == ["/usr/local/lib/libword.so"]


def test_a_download_that_has_changed_stops_the_build_until_it_is_locked_again(tmp_path):
    site = write_files(tmp_path / "site", {"a": "same", "b": secrets.token_hex()})
    with serving_folder(site) as address:
        project = project_with(
            tmp_path / "project", step("data", f"cd /opt; curl -fsSO {address}/a -O {address}/b", network=True)
        )
        rayflake("lock", project, timeout=1800)
        recorded = json.loads((project / "rayflake.lock").read_text())["steps"]["data"]["sha256"]
        shutil.rmtree(cached_file(recorded).parents[1])
        write_files(site, {"b": secrets.token_hex()})
        refusal = rayflake("build", project, check=False)
        assert_refused(refusal, "the step `data` wrote other bytes", "changed: /opt/b", "rayflake lock --update data")
        assert "/opt/a" not in refusal.stderr
        assert "The step `data` wrote 3 files" in rayflake("lock", project, "--update=data").stdout
    assert "step-data" in layers_of(built(project))


def test_a_step_that_writes_its_secret_locks_nothing(tmp_path):
    project = project_with(tmp_path, step("login", "echo $KEY >/etc/key", network=True, secrets=["KEY"]))
    assert_refused(rayflake("lock", project, check=False), "needs the secret KEY")
    result = rayflake("lock", project, env=os.environ | {"KEY": (key := secrets.token_hex())}, check=False)
    assert_refused(result, "wrote the secret in KEY to /etc/key")
    assert (key in result.stderr, (project / "rayflake.lock").exists()) == (False, False)


def test_the_rule_set_finds_a_token_that_a_step_puts_together(tmp_path):
    token = made_up_token("groq", secrets.token_hex())
    rayflake("lock", project := project_with(tmp_path, step("login", f"echo {token[:3]}''{token[3:]} >/etc/key")))
    assert_refused(rayflake("build", project, check=False), "the step `login` wrote a secret", "[token:/etc/key]")


def test_a_failing_step_shows_its_name_and_output(tmp_path):
    rayflake("lock", project := project_with(tmp_path, step("the check", "echo its last words; false | true; echo no")))
    result = rayflake("build", project, check=False)
    assert_refused(result, "the step `the check` ended with status 1", "its last words")
    assert "> no\n" not in result.stderr


def test_a_step_may_generate_code_unless_the_projects_own_file_would_hide_it(tmp_path):
    project = project_with(tmp_path, step("generate", "echo 'print(7)' >api.py"))
    rayflake("lock", project)
    assert (
        rayflake("run", "--no-network", "--", "python", "-c", "import api", cwd=project, timeout=1800).stdout == "7\n"
    )
    remove_loaded_images(project)
    write_files(project, {"api.py": "print(6)"})
    assert_refused(rayflake("build", project, check=False), "the step `generate` wrote /workspace/api.py", "`exclude`")


def test_no_reuse_names_what_differs_between_two_runs(tmp_path):
    command = "date +%N >/opt/now; echo same >/opt/same; sleep 1000 &"
    rayflake("lock", project := project_with(tmp_path, step("clock", command)))
    result = rayflake("build", project, "--no-reuse", check=False)
    assert_refused(result, "the step `clock` is not reproducible", "changed: /opt/now")
    assert "/opt/same" not in result.stderr


def test_a_step_cannot_change_the_machines_settings(tmp_path):
    command = "test -r /proc/sys/vm/swappiness; test ! -w /proc/sys/vm/swappiness; touch /opt/looked"
    rayflake("lock", project := project_with(tmp_path, step("look", command)))
    assert "step-look" in layers_of(built(project))


def test_a_machine_without_user_namespaces_is_told_so(tmp_path):
    # The limit is that of this test's own namespace.
    script = 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"'
    probe = "from rayflake_builders.step.container import require_namespaces; require_namespaces('it')"
    result = run(
        "unshare", "--user", "--map-root-user", "sh", "-ec", script, "-", sys.executable, "-c", probe, check=False
    )
    assert "the step `it` runs in a user namespace, and this machine refuses one" in result.stderr


@pytest.mark.slow
def test_the_example_works_with_no_network_and_gives_one_digest_in_two_stores(cli, tmp_path):
    project = copy_of(ROOT / "examples/steps", tmp_path / "steps")
    assert follow_readme(cli, "steps", project).splitlines()[-1] == "dog"
    podman("rmi", "localhost/words:eks-report")
    here = cli.shell("rayflake build --variant report --no-reuse", project).stdout
    checkout = copy_of(project, tmp_path / "checkout")
    there, _ = with_empty_store(cli, tmp_path / "machine", "rayflake build --variant report", checkout)
    assert "Running the step `model`" in there.stderr
    assert there.stdout == here

    cli.shell("rayflake build --variant cluster", project)
    report, cluster = (layers_of(project / f".rayflake/variants/{name}/eks/oci") for name in ("report", "cluster"))
    assert {name for name in report if report[name] == cluster.get(name)} >= {"python", "step-model", "step-yaml-words"}
    assert "ray" in cluster.keys() - report.keys()


@pytest.mark.slow
def test_pip_installs_a_package_without_its_dependencies_to_the_same_bytes_each_time(tmp_path):
    project = project_with(tmp_path, step("requests", "pip install --no-deps requests==2.32.3", network=True))
    rayflake("lock", project, timeout=1800)
    assert "no pin moved" in rayflake("lock", project, "--update=requests").stdout
    listed = open_image(str(built(project)), tmp_path).inventory["packages"]
    assert [(each["name"], each["version"]) for each in listed if "path" in each] == [("requests", "2.32.3")]
    listing = "pip list --format=freeze | grep -i 'requests\\|urllib3'"
    assert (
        run_in(load(built(project), "localhost/rayflake-test:no-deps"), "sh", "-c", listing).stdout
        == "requests==2.32.3\n"
    )
