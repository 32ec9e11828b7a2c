# What decides the layers. A package's layer follows from its name alone, so adding, removing or updating one
# package changes one layer. The tables run from the bottom of the image to the top.
{ lib, stock }:
with builtins;
let
  native = [
    [ "glibc" "sysroot_linux-64|kernel-headers_linux-64|tzdata" ]
    [ "compilers" "(gcc|gxx|binutils|ld)(_impl_linux-64)?|lib(gcc|stdcxx)-devel_linux-64|libsanitizer|conda-gcc-specs" ]
    [ "python" "python|libpython" ]
    [ "mpi" "openmpi|mpi|libpmix|libhwloc|ucx|ucc|rdma-core" ]
    # Alone, since the EFA images replace it.
    [ "libfabric" "libfabric1?" ]
    [ "system" ".*" ]
  ];

  # Big libraries stand alone, so that a node pulls them side by side.
  wheels = [
    [ "cublas" "nvidia-cublas.*" ]
    [ "cudnn" "nvidia-cudnn.*" ]
    [ "cufft" "nvidia-cu(fft|rand).*" ]
    [ "cusolver" "nvidia-cusolver.*" ]
    [ "cusparselt" "nvidia-cusparselt.*" ]
    [ "cusparse" "nvidia-cusparse.*" ]
    [ "nccl" "nvidia-nccl.*" ]
    [ "nvshmem" "nvidia-nvshmem.*" ]
    [ "cuda" "nvidia-.*|cuda-toolkit" ]
    [ "triton" "triton" ]
    [ "torch" "torch" ]
    [ "numerics" "numpy|scipy|pandas|scikit-learn|pyarrow|sympy|networkx|pillow" ]
    [ "training" "transformers|tokenizers|datasets|accelerate|peft|trl|deepspeed|evaluate|pytorch-lightning|torch.*|huggingface-hub|hf-xet" ]
    [ "aws" "awscli|boto3|botocore|s3transfer" ]
    [ "python-tools" "pip|uv|py-spy|memray" ]
    [ "ray" "ray" ]
    [ "python-libraries" ".*" ]
  ];

  # A project's own packages are spread by their name's hash, so that a small one seldom shares a layer with a big one.
  added = map (digit: "added-${digit}") (lib.characters "01234567");
  addedLayerOf = name: elemAt added (bitAnd (fromTOML "n = 0x${substring 0 2 (hashString "sha256" name)}").n 7);

  lookUp = table: name: head (lib.findFirst (row: lib.matches (lib.last row) name) null table);
in
{
  order = map head native ++ [ "added-native" ] ++ map head wheels ++ added;
  native = name: if stock.native.packages ? ${name} then lookUp native name else "added-native";
  wheel = name: if stock.packages ? ${name} then lookUp wheels name else addedLayerOf name;
}
