/* Lets CFLAGS=-march=x86-64-v3 count in a build that adds -march=native after it.
 *
 * In the sandbox gcc's specs ignore `native` (see python/rayflake_builders/conda/prefix.py), but gcc drops all but the
 * last -march before it reads them. Preloaded into gcc, this repeats the earlier choice in the place of `native`.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>

static int is_compiler(const char *program) {
    const char *dash = strrchr(program, '-'), *name = dash ? dash + 1 : program;
    const char *drivers[] = {"cc", "c++", "cpp", "gcc", "g++", "gfortran"};
    for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++)
        if (!strcmp(name, drivers[i])) return 1;
    return 0;
}

static void repeat_explicit(const char *option, char **argv) {
    size_t length = strlen(option);
    for (char *chosen = NULL; *argv; argv++) {
        if (strncmp(*argv, option, length)) continue;
        if (strcmp(*argv + length, "native")) chosen = *argv;
        else if (chosen) *argv = chosen;
    }
}

/* glibc hands a constructor the very list that main will get. */
__attribute__((constructor)) static void keep_explicit_processor(int argc, char **argv) {
    if (argc < 1 || !is_compiler(program_invocation_short_name)) return;
    repeat_explicit("-march=", argv);
    repeat_explicit("-mtune=", argv);
}
