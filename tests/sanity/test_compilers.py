"""Compiling in the image, with the flags that work on an ordinary system."""

from sanity.commands import bash, run


def test_make_builds_c_and_cpp_with_openmp(tmp_path):
    (tmp_path / "a.c").write_text('#include <stdio.h>\nint main(void) { puts("c"); }')
    (tmp_path / "b.cc").write_text(
        "#include <iostream>\n#include <omp.h>\nint main() { std::cout << omp_get_max_threads(); }"
    )
    assert bash("make -s a b CXXFLAGS=-fopenmp; ./a; OMP_NUM_THREADS=3 ./b", cwd=tmp_path) == "c\n3"


def test_a_python_extension_builds_with_pythons_own_flags(tmp_path):
    (tmp_path / "tiny.c").write_text(
        "#include <Python.h>\n"
        'static PyModuleDef module = {PyModuleDef_HEAD_INIT, "tiny", "built here"};\n'
        "PyMODINIT_FUNC PyInit_tiny(void) { return PyModule_Create(&module); }"
    )
    (tmp_path / "setup.py").write_text("from setuptools import *\nsetup(ext_modules=[Extension('tiny', ['tiny.c'])])")
    run("python", "setup.py", "build_ext", "--inplace", cwd=tmp_path)
    assert bash("python -c 'import tiny; print(tiny.__doc__)'", cwd=tmp_path) == "built here"


def test_nvcc_compiles_a_kernel_and_links_nccl_with_no_other_flag(tmp_path):
    (tmp_path / "a.cu").write_text("""
        #include <cstdio>
        #include <nccl.h>
        __global__ void twice(float *values) { values[threadIdx.x] *= 2; }
        int main() {
            int version = 0;
            ncclGetVersion(&version);
            puts(version == NCCL_VERSION_CODE ? "header and library agree" : "they differ");
        }
    """)
    assert bash("nvcc -arch=sm_90 a.cu -lnccl; env -i ./a.out", cwd=tmp_path) == "header and library agree"


def test_the_driver_links_although_there_is_none(tmp_path):
    (tmp_path / "a.cu").write_text("#include <cuda.h>\nint main() { return cuInit(0); }")
    assert "libcuda.so.1 => not found" in bash("nvcc -arch=sm_90 a.cu -lcuda; ldd a.out", cwd=tmp_path)


def test_gcc_links_cuda_from_the_dlcs_paths(tmp_path):
    (tmp_path / "a.c").write_text(
        "#include <cuda_runtime_api.h>\n#include <stdio.h>\nint main(void) { puts(cudaGetErrorName(cudaSuccess)); }"
    )
    script = "gcc a.c -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart; ./a.out"
    assert bash(script, cwd=tmp_path) == "cudaSuccess"


def test_mpirun_sums_across_two_ranks(tmp_path):
    (tmp_path / "sum.c").write_text("""
        #include <mpi.h>
        #include <stdio.h>
        int main(void) {
            int sum = 21;
            MPI_Init(NULL, NULL);
            MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            printf("%d\\n", sum);
            return MPI_Finalize();
        }
    """)
    # Open MPI counts physical cores, and two virtual processors may be one.
    allow_one_core = {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
    lines = bash("mpicc sum.c; mpirun -n 2 ./a.out", cwd=tmp_path, env=allow_one_core).splitlines()
    # UCX complains that the sandbox has no /sys.
    assert [line for line in lines if "/sys/class/net" not in line] == ["42", "42"]


def test_torch_compile(tmp_path, monkeypatch):
    import torch

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    # One kernel doesn't repay a precompiled header, or a trial build for each vector instruction set.
    options = {"cpp_cache_precompile_headers": False, "cpp.vec_isa_ok": False}
    assert torch.compile(lambda x: x * 2 + 1, fullgraph=True, options=options)(torch.ones(3)).tolist() == [3, 3, 3]
    assert list(tmp_path.rglob("*.so"))


def test_triton_compiles_a_kernel_for_a_gpu(tmp_path):
    (tmp_path / "kernel.py").write_text("""
import triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def fill(pointer):
    tl.store(pointer + tl.arange(0, 32), 1.0)

source = triton.compiler.ASTSource(fill, {"pointer": "*fp32"})
print(triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"][1:4].decode())
""")
    assert bash("python kernel.py", cwd=tmp_path, env={"TRITON_CACHE_DIR": str(tmp_path)}) == "ELF"
