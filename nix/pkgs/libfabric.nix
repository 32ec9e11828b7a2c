# libfabric with CUDA. It goes to /usr, where libmpi looks for it, and /opt/amazon/efa leads there.
{ lib, autotools, buildFromSource, cuda, gdrcopy, project
, cflags ? "-O2"
, releases, release ? releases.libfabric
}:
let
  # 2.6.0 has code for a draft of the completion counters, which doesn't compile against those of rdma-core 65.
  # Upstream's commits 36401a74a and 9253294b3 fix that after the tag. An older rdma-core has no counters.
  hasCounters = builtins.compareVersions release.version "2.6.0" > 0
    && builtins.compareVersions project.native.packages.rdma-core.version "65" >= 0;

  options = [
    "--prefix=/usr" "--sysconfdir=/etc" "--disable-static" "--disable-dependency-tracking" "CFLAGS=${lib.quoteForShell cflags}"
    # efa uses shm within a node, and tcp serves a node without EFA.
    "--enable-only" "--enable-efa" "--enable-shm" "--enable-tcp"
    # Opened at run time, so that the library loads on a node without a GPU.
    "--with-cuda=${cuda}" "--enable-cuda-dlopen"
  ] ++ (if gdrcopy == null then [ "--without-gdrcopy" ] else [ "--with-gdrcopy=${gdrcopy}" "--enable-gdrcopy-dlopen" ])
  ++ lib.optional (!hasCounters) "ac_cv_have_decl_ibv_create_comp_cntr=no ac_cv_have_decl_efadv_create_comp_cntr=no";
in
buildFromSource {
  name = "libfabric";
  inherit release;
  inputs = [ autotools ];
  against = { inherit cuda gdrcopy; inherit (project.native.packages) rdma-core; };
  steps = [ "autoreconf --force --install" "./configure ${toString options}" "make" "make install" ];
  expect = {
    # The efa provider lists itself only where it has a device, so its library is the evidence.
    "lib/libfabric.so.1" = {
      exports = [ "fi_getinfo" ];
      mentions = [ "libefa.so.1" "libcudart.so" ] ++ lib.optional (gdrcopy != null) "libgdrapi.so";
    };
    "bin/fi_info" = { arguments = [ "--list" ]; prints = [ "shm:" "tcp:" ]; };
  };
} // { inherit hasCounters; }
