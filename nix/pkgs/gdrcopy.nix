# GDRCopy's library. Its kernel module, gdrdrv, belongs to the node.
{ buildFromSource, project
, releases, release ? releases.gdrcopy
}:
buildFromSource {
  name = "gdrcopy";
  inherit release;
  steps = [
    # Its Makefile calls ldconfig.
    "PATH=$PATH:${project.prefix}/x86_64-conda-linux-gnu/sysroot/sbin"
    "make lib"
    "make lib_install prefix=/usr DESTDIR=$DESTDIR"
  ];
  expect = {
    # libfabric opens it by this name.
    "lib/libgdrapi.so".exports = [ "gdr_open" "gdr_pin_buffer" ];
    "include/gdrapi.h" = { };
  };
}
