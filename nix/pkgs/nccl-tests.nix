# NVIDIA's benchmarks of NCCL, such as all_reduce_perf, started with mpirun.
{ lib, buildFromSource, cuda, nccl, openmpi
  # From p3dn's V100 on, as far as nvcc knows them. Code for 8.0 also runs on 8.6 and 8.9, and code for 10.0 on 10.3.
, architectures ?
    let isBefore = release: builtins.compareVersions cuda.nvccRelease release < 0;
    in lib.optional (isBefore "13") "70" ++ [ "75" "80" "90" ] ++ (if isBefore "12.8" then [ ] else [ "100" "120" ])
, releases, release ? releases.nccl-tests
}:
let
  gencode = toString (map (number: "-gencode=arch=compute_${number},code=sm_${number}") architectures);
in
buildFromSource {
  name = "nccl-tests";
  inherit release;
  inputs = [ cuda nccl ];
  against = { inherit cuda nccl openmpi; };
  steps = [
    # From NCCL 2.30.7 on, MPI=1 would add the device API's programs. They link libcuda, of which the wheels have no stub.
    "make MPI=1 DEVICE_API_GIN_MPI_ENABLED= MPI_HOME=${openmpi} CUDA_HOME=${cuda} NCCL_HOME=${nccl} NVCC_GENCODE='${gencode}'"
    "install -D -t $DESTDIR/usr/local/bin build/*_perf"
  ];
  expect."bin/all_reduce_perf" = {
    mentions = [ "libmpi.so" "libnccl.so" ];
    arguments = [ "--help" ];
    prints = [ "USAGE" ];
  };
}
