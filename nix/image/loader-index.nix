# loaderIndex { layers }: the links to glibc and CUDA, and the ld.so.cache, from those layers' summaries.
# With `cacheOnly`, the layers have the links already.
{ runPython }:
{ layers, cacheOnly ? false }: runPython {
  name = "loader-index";
  module = "rayflake_builders.image.loader_index";
  allowedReferences = [ ];
  spec = {
    inherit layers cacheOnly;
    # NVIDIA's runtime adds its own file to ld.so.conf.d, and runs ldconfig again.
    configuration = [
      "include /etc/ld.so.conf.d/*.conf"
      "/usr/local/nvidia/lib64"
      "/usr/local/lib"
      "/usr/lib"
      "/usr/lib/x86_64-linux-gnu"
      "/usr/local/cuda/lib64"
      "/opt/amazon/ofi-nccl/lib64"
    ];
  };
}
