/* A stand-in for aws-ofi-nccl: it exports the interface given as -DINTERFACE, and is linked to libfabric. */
unsigned fi_version(void);

struct { const char *name; unsigned (*uses_libfabric)(void); } INTERFACE = {"Libfabric", fi_version};
