/* A stand-in for libfabric on a node with two EFA devices. With STAND_IN_FAULT=host-memory it refuses GPU memory.
 * The image has no libfabric headers; a test of the real library's tcp provider vouches for the layout. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct attributes { void *handle; const char *name, *provider; char rest[256]; };
struct info { struct info *next; uint64_t caps; void *unused[9]; struct attributes *endpoint, *domain, *fabric; };

uint32_t fi_version(void) { return 2 << 16 | 6; }

struct info *fi_dupinfo(const struct info *original) {
    struct info *info = calloc(1, sizeof *info);
    struct attributes *attributes = calloc(3, sizeof *attributes);
    info->endpoint = attributes, info->domain = attributes + 1, info->fabric = attributes + 2;
    return info;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct info *hints,
               struct info **found) {
    const int no_data = -61;
    const char *fault = getenv("STAND_IN_FAULT");
    if (strcmp(hints->fabric->provider, "efa") != 0) return no_data;
    if (hints->caps >> 47 & 1 && fault && strcmp(fault, "host-memory") == 0) {
        fputs("libfabric:1:1::efa:core:stand_in():1<warn> not compiled with FI_HMEM\n", stderr);
        return no_data;
    }
    *found = NULL;
    /* Each device twice, as for the fabrics efa and efa-direct. */
    for (int entry = 0; entry < 4; entry++) {
        struct info *info = fi_dupinfo(NULL);
        info->domain->name = entry % 2 ? "rdmap1-rdm" : "rdmap2-rdm";
        info->next = *found, *found = info;
    }
    return 0;
}
