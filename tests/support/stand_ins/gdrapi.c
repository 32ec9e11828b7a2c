/* A stand-in for GDRCopy on a node with gdrdrv. With STAND_IN_FAULT=gdrdrv the device is missing. */
#include <stdlib.h>
#include <string.h>

void *gdr_open(void) {
    const char *fault = getenv("STAND_IN_FAULT");
    return fault && strcmp(fault, "gdrdrv") == 0 ? NULL : malloc(1);
}
