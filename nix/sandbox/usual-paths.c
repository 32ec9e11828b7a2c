/* Lets build scripts run in Nix's sandbox, which has no /bin/sh, /usr/bin/env or /lib64 loader.
 *
 * Preloaded, it retries a program that failed to start with ENOENT: /bin/X and /usr/bin/X come from PREFIX, a script
 * gets its interpreter from there, and an executable gets LOADER. A user namespace would do the same, but some
 * distributions forbid those. Nothing here allocates, since callers run it after vfork.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef char *const *strings;

/* With `pid` the program is spawned; without, it replaces this process. */
struct launch {
    strings environment;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static __typeof__(execve) *real_execve;
static __typeof__(posix_spawn) *real_spawn;

__attribute__((constructor)) static void find_real_functions(void) {
    real_execve = dlsym(RTLD_NEXT, "execve");
    real_spawn = dlsym(RTLD_NEXT, "posix_spawn");
}

/* Returns 0 or an errno value. */
static int start(const char *path, strings argv, const struct launch *how) {
    int error;
    if (how->pid) {
        error = real_spawn(how->pid, path, how->actions, how->attributes, argv, how->environment);
    } else {
        real_execve(path, argv, how->environment);
        error = errno;
    }
    if (error != ENOENT) return error;

    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        if (strncmp(path, "/bin/", 5) && strncmp(path, "/usr/bin/", 9)) return ENOENT;
        char moved[PATH_MAX];
        snprintf(moved, sizeof moved, PREFIX "/bin%s", strrchr(path, '/'));
        return start(moved, argv, how);
    }
    char head[256] = {0};
    ssize_t size = read(file, head, sizeof head - 1);
    close(file);
    if (size < 4) return ENOENT;

    size_t count = 0, used = 0;
    while (argv[count]) count++;
    char *longer[count + 8];
    if (!memcmp(head, "#!", 2)) {
        head[strcspn(head, "\n")] = 0;
        char *interpreter = head + 2 + strspn(head + 2, " \t");
        char *end = interpreter + strcspn(interpreter, " \t");
        char *option = end + strspn(end, " \t");
        longer[used++] = interpreter;
        if (*option) longer[used++] = option;
        *end = 0;
    } else if (!memcmp(head, "\177ELF", 4) && strcmp(path, LOADER)) {
        char *loader[] = {LOADER, "--library-path", LIBRARY_PATH, "--argv0", count ? argv[0] : (char *)path};
        memcpy(longer, loader, sizeof loader);
        used = sizeof loader / sizeof *loader;
    } else {
        return ENOENT;
    }
    longer[used++] = (char *)path;
    for (size_t i = 1; i < count; i++) longer[used++] = argv[i];
    longer[used] = NULL;
    return start(longer[0], longer, how);
}

static int search_and_start(const char *name, strings argv, const struct launch *how) {
    if (strchr(name, '/')) return start(name, argv, how);
    const char *folder = getenv("PATH");
    char path[PATH_MAX];
    for (folder = folder ? folder : PREFIX "/bin"; *folder; folder += *folder == ':') {
        int length = strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "./", name);
        int error = access(path, X_OK) ? EACCES : start(path, argv, how);
        if (error != EACCES) return error;
        folder += length;
    }
    return ENOENT;
}

static int failed(int error) {
    errno = error;
    return -1;
}

int execve(const char *path, strings argv, strings envp) { return failed(start(path, argv, &(struct launch){.environment = envp})); }
int execv(const char *path, strings argv) { return execve(path, argv, environ); }
int execvpe(const char *name, strings argv, strings envp) {
    return failed(search_and_start(name, argv, &(struct launch){.environment = envp}));
}
int execvp(const char *name, strings argv) { return execvpe(name, argv, environ); }

#define WITH_LISTED_ARGUMENTS(name, call)                                                         \
    int name(const char *path, const char *first, ...) {                                          \
        char *argv[256] = {(char *)first};                                                        \
        va_list rest;                                                                             \
        va_start(rest, first);                                                                    \
        for (int i = 1; i < 255 && argv[i - 1]; i++) argv[i] = va_arg(rest, char *);              \
        va_end(rest);                                                                             \
        return call(path, argv);                                                                  \
    }
WITH_LISTED_ARGUMENTS(execl, execv)
WITH_LISTED_ARGUMENTS(execlp, execvp)

#define SPAWNING(name, call)                                                                      \
    int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,             \
             const posix_spawnattr_t *attributes, strings argv, strings envp) {                   \
        pid_t unused;                                                                             \
        return call(path, argv, &(struct launch){envp, pid ? pid : &unused, actions, attributes}); \
    }
SPAWNING(posix_spawn, start)
SPAWNING(posix_spawnp, search_and_start)

/* GNU make looks for its shell before it starts it. __xstat is stat, in a program built for an older glibc. */
static const char *with_shell(const char *path) { return strcmp(path, "/bin/sh") ? path : PREFIX "/bin/sh"; }
int eaccess(const char *path, int mode) { return faccessat(AT_FDCWD, with_shell(path), mode, AT_EACCESS); }
int stat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, with_shell(path), status, 0); }
int __xstat(int version, const char *path, struct stat *status) { return (void)version, stat(path, status); }

/* glibc's own system and popen start /bin/sh without passing through any function above. */
static pid_t start_shell(const char *command, const posix_spawn_file_actions_t *actions) {
    pid_t pid;
    int error = posix_spawn(&pid, PREFIX "/bin/sh", actions, NULL, (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    return error ? failed(error) : pid;
}

static int wait_for(pid_t pid) {
    int status;
    if (pid < 0) return -1;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR) return -1;
    return status;
}

int system(const char *command) { return command ? wait_for(start_shell(command, NULL)) : 1; }

static pid_t shell_of_descriptor[1024];

FILE *popen(const char *command, const char *mode) {
    int ends[2], writing = mode[0] == 'w';
    if (pipe2(ends, O_CLOEXEC)) return NULL;
    int ours = ends[writing], theirs = ends[!writing];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, writing ? STDIN_FILENO : STDOUT_FILENO);
    pid_t pid = ours < 1024 ? start_shell(command, &actions) : failed(EMFILE);
    posix_spawn_file_actions_destroy(&actions);
    close(theirs);
    if (pid < 0) {
        close(ours);
        return NULL;
    }
    shell_of_descriptor[ours] = pid;
    return fdopen(ours, writing ? "w" : "r");
}

int pclose(FILE *stream) {
    pid_t pid = shell_of_descriptor[fileno(stream)];
    fclose(stream);
    return wait_for(pid);
}
