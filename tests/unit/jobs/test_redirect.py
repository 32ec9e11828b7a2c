"""The library that gives a job its own /workspace, under the real programs. A scratch folder plays the node's."""

import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rayflake.jobs.ray_api.on_node import rayflake_job
from support.process import run
from support.projects import write_files

ANSWER = "int answer(void) {{ return {}; }}"
# It prints its first argument, with no libc.
STATIC = r"""
__asm__(".globl _start; _start: mov 16(%rsp), %rdi; call show");
void show(char *text) {
    long size = 0, result;
    while (text[size]) size++;
    __asm__ volatile("syscall" : "=a"(result) : "a"(1), "D"(1), "S"(text), "d"(size) : "rcx", "r11", "memory");
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
"""


def compiled(file, source, *options):
    run("gcc", "-fPIC", "-o", file, "-xc", "-", "-xnone", *options, input=source)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    top = tmp_path_factory.mktemp("node")
    old, job = top / "workspace", top / "job"
    new = Path(f"{job}{old}")
    for folder, word, number in ((old, "old", 1), (new, "new", 2)):
        write_files(folder, {"note": word, f"only-{word}": "", "bin/say": f"#!{shutil.which('sh')}\necho {word}"})
        (folder / "bin/say").chmod(0o755)
        compiled(folder / "libanswer.so", ANSWER.format(number), "-shared")
    write_files(top, {"usr/script": "old", "usr/other": "the image's", "workspace-2/note": "apart"})
    write_files(Path(f"{job}{top}"), {"usr/script": "new"})
    (job / "installed").write_text(f"\0/a{top}/usr/other\0{top}/usr/script\0{top}/usr/gone-1.dist-info\0")
    for name in ("usr/gone-1.dist-info", "usr/kept-1.dist-info", "workspace-2/gone-1.dist-info"):
        (top / name).mkdir()
    (top / "app").symlink_to(old)
    library, source = job / rayflake_job.LIBRARY, Path(rayflake_job.__file__).with_name("redirect.c")
    warnings = "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter"
    run("gcc", "-O2", *warnings, "-shared", "-fPIC", f'-DWORKSPACE="{old}"', "-o", library, source, "-ldl")
    # The sandbox preloads a library of its own, which passes no call on.
    preload = ":".join(filter(None, [str(library), os.environ.get("LD_PRELOAD")]))
    variables = os.environ | {"LD_PRELOAD": preload, "W": str(old), "PYTHON": sys.executable}

    def shell(script):
        return run("bash", "-euc", script, cwd=top, env=variables).stdout.strip()

    return SimpleNamespace(top=top, old=old, new=new, shell=shell)


@pytest.mark.parametrize(
    "script",
    [
        "cat $W/note",
        "cd $W && cat note",
        "cat workspace/note",
        "cat /$W/../workspace/./note",
        "cat app/note",
        "cd app && cat note",
        "ls app/ | sed -n s/^only-//p",
        "find $W -name 'only-*' | sed s/.*only-//",
        "test -e $W/only-new && ! test -e $W/only-old && echo new",
        "sed -n p $W/note",
        "$W/bin/say",
        "app/bin/say",
        "env PATH=$W/bin say",
        'env -i "$(command -v cat)" $W/note',
        'LD_PRELOAD=libm.so.6 "$(command -v cat)" $W/note',
        "ln -sf $W/only-new link && test -e link && echo new",
        "cat $PWD/usr/script",
        """$PYTHON -I -c "import subprocess, shutil; subprocess.run([shutil.which('cat'), '$W/note'], env={})" """,
    ],
)
def test_each_way_leads_to_the_jobs_file(node, script):
    assert node.shell(script) == "new"


def test_other_files_stay_where_they_are(node):
    assert node.shell("cat $W-2/note $PWD/usr/other") == "apartthe image's"


def test_what_a_job_writes_is_its_own(node):
    before = sorted(node.old.rglob("*"))
    made = node.shell(
        "mkdir -p $W/out/a; echo 1 >$W/out/b; cp $W/out/b $W/out/c; mv $W/out/c $W/out/a; mktemp -p $W/out"
    )
    assert Path(made).parent == node.old / "out"
    assert {file.name for file in (node.new / "out").rglob("*")} == {"a", "b", "c", Path(made).name}
    assert sorted(node.old.rglob("*")) == before


@pytest.mark.parametrize(
    ("start", "name"), [("", "$W/libanswer.so"), ("", "app/libanswer.so"), ("LD_LIBRARY_PATH=/a:$W", "libanswer.so")]
)
def test_the_loader_gets_the_jobs_library(node, start, name):
    assert node.shell(f"""{start} $PYTHON -c "import ctypes; print(ctypes.CDLL('{name}').answer())" """) == "2"


def test_a_library_still_finds_what_it_loads_from_beside_itself(node, tmp_path):
    """As CUDA's libraries do."""
    compiled(tmp_path / "libbeside.so", ANSWER.format(3), "-shared")
    loads = '#include <dlfcn.h>\nint loads(void) { return dlopen("libbeside.so", RTLD_NOW) != 0; }'
    compiled(tmp_path / "libloads.so", loads, "-shared", "-ldl", "-Wl,-rpath,$ORIGIN")
    assert node.shell(f"""$PYTHON -c "import ctypes; print(ctypes.CDLL('{tmp_path}/libloads.so').loads())" """) == "1"


def test_realpath_finds_room_by_itself(node, tmp_path):
    """As Rust's programs, and so uv, ask it to."""
    source = '#include <stdio.h>\n#include <stdlib.h>\nint main(int n, char **w) { puts(realpath(w[1], 0) ?: ""); }'
    compiled(tmp_path / "libreal.so", source, "-shared")
    call = f"import ctypes as c; c.CDLL('{tmp_path}/libreal.so').main(2, (c.c_char_p * 2)(b'', b'$W/note'))"
    assert node.shell(f'$PYTHON -c "{call}"') == f"{node.new}/note"


def test_a_static_program_is_given_the_jobs_paths(node, tmp_path):
    compiled(tmp_path / "show", STATIC, "-static", "-nostdlib")
    assert node.shell(f"{tmp_path}/show --file=$W/note") == f"--file={node.new}/note"


@pytest.mark.parametrize("lister", ["ls", "$PYTHON -c 'import os, sys; print(*os.listdir(sys.argv[1]), sep=chr(10))'"])
def test_a_removed_package_is_not_listed(node, lister):
    assert node.shell(f"{lister} usr | grep dist-info") == "kept-1.dist-info"
    assert node.shell(f"{lister} workspace-2 | grep dist-info") == "gone-1.dist-info"
