# The plugin through which NCCL reaches libfabric, and so EFA.
{ lib, autotools, buildFromSource, cuda, efaParts, gdrcopy, libfabric, project
, releases, release ? releases.aws-ofi-nccl
}:
let
  inherit (efaParts.aws-ofi-nccl) prefix;

  options = [
    "--prefix=${prefix}" "--libdir=${prefix}/lib64" "--disable-tests"
    "--with-libfabric=${libfabric}" "--with-cuda=${cuda}" "--with-hwloc=${project.prefix}"
    "--with-gdrcopy=${if gdrcopy == null then "no" else gdrcopy}"
    # Without it, the result depends on whether the build runs on EC2.
    "--enable-platform-aws"
  ]
  # configure turns GDAKI on by libfabric's headers, which declare the counters even where the library has only a stub.
  # GDAKI would then be offered to NCCL, and fail at its first context. Without it, GIN goes through the CPU's proxy.
  ++ lib.optional (!libfabric.hasCounters) "ac_cv_have_decl_FI_EFA_GDA_OPS=no";
in
buildFromSource {
  name = "aws-ofi-nccl";
  inherit release;
  inputs = [ libfabric cuda autotools ];
  against = { inherit cuda gdrcopy libfabric; inherit (project.native.packages) libhwloc; };
  steps = [
    # A tag's archive has no git history to take its version from.
    "echo ${release.version} > .release_version"
    "./autogen.sh"
    "./configure ${toString options}"
    "make"
    "make install"
  ];
  expect = {
    # NCCL opens this name unasked.
    "lib64/libnccl-net.so" = {
      exports = [ "ncclNetPlugin_v[0-9]+" ];
      mentions = [ "libfabric.so.1" ];
    };
    # It looks for these under the prefix that it was compiled for.
    "share/aws-ofi-nccl/xml/p4d-24xl-topo.xml" = { };
  };
}
