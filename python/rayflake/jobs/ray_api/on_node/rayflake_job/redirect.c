/* Gives each process of a job on a cluster that is up the job's own /workspace.
 *
 * The node's /workspace has the code that the cluster was started with, and a pod may not mount anything. So this is
 * preloaded from the job's folder, and has each call that takes a path use that folder in place of the root: for
 * /workspace, and for the files that `installed` beside it lists. Nothing here allocates, since callers run it after
 * vfork and from inside malloc.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef WORKSPACE
#define WORKSPACE "/workspace"
#endif
#define PRELOAD "LD_PRELOAD="

/* Integers and pointers are passed alike, so one signature serves every function that is wrapped. */
typedef long word;
#define WORDS word a, word b, word c, word d, word e, word f
typedef word (*function)(WORDS);
typedef char *const *strings;

static char library[PATH_MAX];
static size_t folder_length;
/* Paths, with a NUL before and after each. */
static const char *installed;
static size_t installed_size;

static word fail(int error) {
    errno = error;
    return -1;
}

/* glibc's `syscall` is among the functions that this file replaces. */
static word kernel(const word call[7]) {
    register word fourth __asm__("r10") = call[4], fifth __asm__("r8") = call[5], sixth __asm__("r9") = call[6];
    word result;
    __asm__ volatile("syscall" : "=a"(result)
                     : "a"(call[0]), "D"(call[1]), "S"(call[2]), "d"(call[3]), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return result < 0 && result > -4096 ? fail(-result) : result;
}
#define KERNEL(...) kernel((word[7]){__VA_ARGS__})

static int open_unmoved(const char *path) { return KERNEL(SYS_openat, AT_FDCWD, (word)path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

/* Other libraries' constructors run before this one, so the first call may come earlier. */
__attribute__((constructor)) static void start(void) {
    Dl_info self;
    if (folder_length || !dladdr(library, &self)) return;
    int error = errno;
    strcpy(library, self.dli_fname);
    folder_length = strrchr(library, '/') - library;
    char list[PATH_MAX + 16];
    strcpy(mempcpy(list, library, folder_length), "/installed");
    int file = open_unmoved(list);
    off_t size = lseek(file, 0, SEEK_END);
    if (size > 0 && (installed = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0)) != MAP_FAILED) installed_size = size;
    close(file);
    errno = error;
}

/* Paths */

static int starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static int is_in_workspace(const char *path) {
    return starts_with(path, WORKSPACE) && (!path[strlen(WORKSPACE)] || path[strlen(WORKSPACE)] == '/');
}

static int is_installed(const char *path) {
    size_t size = strlen(path) + 1;
    const char *end = installed + installed_size, *found = installed;
    while (installed_size && (found = memmem(found + 1, end - found - 1, path, size)))
        if (!found[-1]) return 1;
    return 0;
}

static int is_the_jobs(const char *path) {
    if (!path || *path != '/') return 0;
    start();
    return is_in_workspace(path) || is_installed(path);
}

#define MOVED_SIZE(path) (folder_length + strlen((char *)(path)) + 1)

static char *move(const char *path, char *room) {
    strcpy(mempcpy(room, library, folder_length), path);
    return room;
}

/* The result lasts until the caller returns. */
#define MOVE(path) \
    if (is_the_jobs((char *)(path))) path = (word)move((char *)(path), __builtin_alloca(MOVED_SIZE(path)))

/* Of a function with several versions, dlsym gives the oldest before glibc 2.36. That realpath refuses a NULL buffer. */
static function next(const char *name) {
    const char *version = !strcmp(name, "realpath") ? "GLIBC_2.3" : starts_with(name, "nftw") ? "GLIBC_2.3.3"
        : !strcmp(name, "posix_spawn") || !strcmp(name, "posix_spawnp") ? "GLIBC_2.15"
        : starts_with(name, "glob") ? "GLIBC_2.27" : NULL;
    function found = version ? dlvsym(RTLD_NEXT, name, version) : dlsym(RTLD_NEXT, name);
    if (!found) dlerror();
    return found;
}

/* Defines NAME for the programs, and real_NAME, which is looked up ahead of any vfork. */
#define WRAP(name)                                                                                    \
    static function next_##name;                                                                      \
    __attribute__((constructor)) static void find_##name(void) { next_##name = next(#name); }         \
    static inline word real_##name(WORDS) {                                                           \
        if (!next_##name) find_##name();                                                              \
        return next_##name ? next_##name(a, b, c, d, e, f) : fail(ENOSYS);                            \
    }                                                                                                 \
    DEFINE(name)
#define DEFINE(name)                       \
    word our_##name(WORDS) __asm__(#name); \
    word our_##name(WORDS)
#define REAL(name) real_##name(a, b, c, d, e, f)

#define PATH(name, path) WRAP(name) { MOVE(path); return REAL(name); }
#define PATHS(name, one, other) WRAP(name) { MOVE(one); MOVE(other); return REAL(name); }
/* For those that dlsym may not find, or that malloc calls. */
#define SYSTEM_CALL(name, path, ...) DEFINE(name) { MOVE(path); return KERNEL(__VA_ARGS__); }

PATH(stat, a) PATH(stat64, a) PATH(lstat, a) PATH(lstat64, a) PATH(fstatat, b) PATH(fstatat64, b) PATH(statx, b)
PATH(statfs, a) PATH(statfs64, a) PATH(statvfs, a) PATH(statvfs64, a) PATH(pathconf, a)
PATH(access, a) PATH(eaccess, a) PATH(euidaccess, a) PATH(faccessat, b)
PATH(realpath, a) PATH(__realpath_chk, a) PATH(canonicalize_file_name, a) PATH(readlinkat, b)
PATH(creat, a) PATH(creat64, a) PATH(freopen, a) PATH(freopen64, a) PATH(truncate, a) PATH(truncate64, a)
PATH(mkdir, a) PATH(mkdirat, b) PATH(mkfifo, a) PATH(mkfifoat, b) PATH(mknod, a) PATH(mknodat, b)
PATH(unlink, a) PATH(unlinkat, b) PATH(rmdir, a) PATH(remove, a)
PATH(chmod, a) PATH(lchmod, a) PATH(fchmodat, b) PATH(chown, a) PATH(lchown, a) PATH(fchownat, b)
PATH(utime, a) PATH(utimes, a) PATH(lutimes, a) PATH(futimesat, b) PATH(utimensat, b)
PATH(getxattr, a) PATH(lgetxattr, a) PATH(setxattr, a) PATH(lsetxattr, a)
PATH(listxattr, a) PATH(llistxattr, a) PATH(removexattr, a) PATH(lremovexattr, a)
PATH(scandir, a) PATH(scandir64, a) PATH(glob, a) PATH(glob64, a) PATH(ftw, a) PATH(ftw64, a) PATH(nftw, a) PATH(nftw64, a)
PATH(inotify_add_watch, b) PATH(posix_spawn_file_actions_addopen, c) PATH(posix_spawn_file_actions_addchdir_np, b)
PATHS(rename, a, b) PATHS(renameat, b, d) PATHS(renameat2, b, d)
PATHS(link, a, b) PATHS(linkat, b, d) PATHS(symlink, a, b) PATHS(symlinkat, a, c)
SYSTEM_CALL(readlink, a, SYS_readlinkat, AT_FDCWD, a, b, c)
SYSTEM_CALL(__xstat, b, SYS_newfstatat, AT_FDCWD, b, c, 0)
SYSTEM_CALL(__xstat64, b, SYS_newfstatat, AT_FDCWD, b, c, 0)
SYSTEM_CALL(__lxstat, b, SYS_newfstatat, AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW)
SYSTEM_CALL(__lxstat64, b, SYS_newfstatat, AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW)
SYSTEM_CALL(__fxstatat, c, SYS_newfstatat, b, c, d, e)
SYSTEM_CALL(__fxstatat64, c, SYS_newfstatat, b, c, d, e)

/* The way to the calls that were too new for the glibc that a program was built for. */
word our_syscall(word number, WORDS) __asm__("syscall");
word our_syscall(word number, WORDS) {
    if (number == SYS_open) MOVE(a);
    if (number == SYS_renameat2) MOVE(d);
    if (number == SYS_renameat2 || number == SYS_openat || number == SYS_statx || number == SYS_newfstatat) MOVE(b);
    return KERNEL(number, a, b, c, d, e, f);
}

/* These fill in the name that they are given. */
#define TEMPLATE(name)                                                \
    WRAP(name) {                                                      \
        word given = a;                                               \
        MOVE(a);                                                      \
        word result = REAL(name);                                     \
        if (a != given) strcpy((char *)given, (char *)a + folder_length); \
        return result == a ? given : result;                          \
    }
TEMPLATE(mkstemp) TEMPLATE(mkstemp64) TEMPLATE(mkostemp) TEMPLATE(mkostemp64) TEMPLATE(mkstemps) TEMPLATE(mkostemps)
TEMPLATE(mkdtemp)

/* Opening. A link or `..` can lead into the node's /workspace too, so the kernel is asked what was opened. */

#define ROOM (2 * PATH_MAX)

/* Tells whether `file`, or the current folder for AT_FDCWD, is the node's. The job's path is then in `room`. */
static int is_the_nodes(int file, char room[ROOM]) {
    char link[32] = "/proc/self/cwd";
    int error = errno;
    start();
    if (file != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    char *path = mempcpy(room, library, folder_length);
    word length = KERNEL(SYS_readlinkat, AT_FDCWD, (word)link, (word)path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = 0;
    /* The job's folder links to a volume that is mounted below /workspace. */
    struct stat opened, own;
    int found = is_the_jobs(path) && (KERNEL(SYS_newfstatat, file, (word)"", (word)&opened, AT_EMPTY_PATH)
        || KERNEL(SYS_newfstatat, AT_FDCWD, (word)room, (word)&own, 0)
        || opened.st_ino != own.st_ino || opened.st_dev != own.st_dev);
    errno = error;
    return found;
}

#define OPENING(name, path, descriptor, release)                      \
    WRAP(name) {                                                      \
        char room[ROOM];                                              \
        MOVE(path);                                                   \
        word result = REAL(name);                                     \
        if ((descriptor) == -1 || !is_the_nodes(descriptor, room)) return result; \
        release;                                                      \
        path = (word)room;                                            \
        return REAL(name);                                            \
    }
#define OPEN(name, path) OPENING(name, path, (int)result, close(result))
#define FOPEN(name) OPENING(name, a, result ? fileno((FILE *)result) : -1, fclose((FILE *)result))
int dirfd(void *), closedir(void *);

OPEN(open, a) OPEN(open64, a) OPEN(__open_2, a) OPEN(__open64_2, a)
OPEN(openat, b) OPEN(openat64, b) OPEN(__openat_2, b) OPEN(__openat64_2, b)
FOPEN(fopen) FOPEN(fopen64)
OPENING(opendir, a, result ? dirfd((void *)result) : -1, closedir((void *)result))
OPENING(chdir, a, (int)result ? -1 : AT_FDCWD, (void)0)

/* Python takes each .dist-info that it lists for a package, so those of packages that the job lacks are left out. */
static int is_left_out(word folder, word entry) {
    /* After the inode, the offset, the length and the type. */
    const char *name = (char *)entry + 19;
    if (!installed_size || !strstr(name, ".dist-info")) return 0;
    char link[32], path[PATH_MAX + NAME_MAX + 2];
    int error = errno;
    snprintf(link, sizeof link, "/proc/self/fd/%d", dirfd((void *)folder));
    word length = KERNEL(SYS_readlinkat, AT_FDCWD, (word)link, (word)path, PATH_MAX);
    errno = error;
    if (length <= 0) return 0;
    snprintf(path + length, NAME_MAX + 2, "/%s", name);
    return is_installed(path);
}

#define LISTING(name)                                           \
    WRAP(name) {                                                \
        word entry;                                             \
        while ((entry = REAL(name)) && is_left_out(a, entry)) {} \
        return entry;                                           \
    }
LISTING(readdir) LISTING(readdir64)

/* The job's path for a file that the kernel or the loader is to open, or NULL if the given one will do. */
static char *to_load(const char *path, char room[ROOM]) {
    if (!path || !strchr(path, '/') || strlen(path) >= PATH_MAX) return NULL;
    if (is_the_jobs(path)) return move(path, room);
    int error = errno, file = open_unmoved(path), found = file >= 0 && is_the_nodes(file, room);
    close(file);
    errno = error;
    return found ? room : NULL;
}

static word real_dlopen(WORDS);

/* Tells whether it has loaded the job's file. */
__attribute__((noinline)) static int load_the_jobs(word path, word flags, word *handle) {
    char room[ROOM];
    if (!to_load((char *)path, room)) return 0;
    *handle = real_dlopen((word)room, flags, 0, 0, 0, 0);
    return 1;
}

/* The loader searches by who called it, so any other name is passed on in a tail call. */
WRAP(dlopen) {
    {
        word handle;
        if (load_the_jobs(a, b, &handle)) return handle;
    }
    return REAL(dlopen);
}

/* Starting programs */

static size_t count_of(strings list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

static size_t size_with_paths_moved(const char *text) {
    size_t size = strlen(text) + 1;
    while ((text = strstr(text, WORKSPACE))) size += folder_length, text++;
    return size;
}

/* A path starts the text, or follows `=` or `:`. */
static char *with_paths_moved(const char *text, char *room) {
    char *end = room;
    for (const char *at = text; *at; *end++ = *at++)
        if ((at == text || strchr("=:", at[-1])) && starts_with(at, WORKSPACE) && strchr("/:", at[strlen(WORKSPACE)]))
            end = mempcpy(end, library, folder_length);
    *end = 0;
    return room;
}

#define MOVE_PATHS_IN(text) \
    if (strstr(text, WORKSPACE)) text = with_paths_moved(text, __builtin_alloca(size_with_paths_moved(text)))

/* Such a program loads no library, so not this one either. */
static int is_static(const char *path) {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    int file = open_unmoved(path);
    int found = read(file, &header, sizeof header) == sizeof header && !memcmp(header.e_ident, ELFMAG, SELFMAG);
    for (size_t i = 0; found && i < header.e_phnum; i++)
        found = pread(file, &segment, sizeof segment, header.e_phoff + i * sizeof segment) > 0 && segment.p_type != PT_INTERP;
    close(file);
    return found;
}

static const char *value_in(strings variables, const char *start) {
    for (size_t i = 0; variables && variables[i]; i++)
        if (starts_with(variables[i], start)) return variables[i] + strlen(start);
    return NULL;
}

/* glibc's own search passes through none of the functions above. Gives `name` back if it is not on PATH. */
static const char *on_path(const char *name, char room[ROOM]) {
    const char *folder = strchr(name, '/') ? NULL : value_in(environ, "PATH=");
    for (int length; folder && *folder; folder += length + (folder[length] == ':')) {
        length = strcspn(folder, ":");
        snprintf(room, ROOM, "%.*s/%s", length ? length : 1, length ? folder : ".", name);
        struct stat status;
        if (!our_access((word)room, X_OK, 0, 0, 0, 0) && !our___xstat(0, (word)room, (word)&status, 0, 0, 0) && S_ISREG(status.st_mode))
            return room;
    }
    return name;
}

/* `call` holds the arguments of `real`. The program is at `path_at`; its words and then its variables at `words_at`. */
static word run(function real, word call[6], int path_at, int words_at, int searches) {
    char found[ROOM], room[ROOM];
    start();
    const char *path = searches ? on_path((char *)call[path_at], found) : (char *)call[path_at];
    path = to_load(path, room) ?: path;
    int moves_all = is_static(path);

    strings given_words = (strings)call[words_at], given_variables = (strings)call[words_at + 1];
    size_t word_count = count_of(given_words), variable_count = count_of(given_variables), kept = 0;
    char *words[word_count + 1], *variables[variable_count + 2];
    for (size_t i = 0; i < word_count; i++) {
        words[i] = given_words[i];
        if (moves_all) MOVE_PATHS_IN(words[i]);
    }
    for (size_t i = 0; i < variable_count; i++) {
        if (starts_with(given_variables[i], PRELOAD)) continue;
        variables[kept] = given_variables[i];
        if (moves_all || starts_with(variables[kept], "LD_")) MOVE_PATHS_IN(variables[kept]);
        kept++;
    }
    /* A program that starts another with variables of its own, as `env -i` does, would drop this library. */
    const char *others = value_in(given_variables, PRELOAD) ?: "";
    char preload[sizeof PRELOAD + strlen(others) + 1 + strlen(library)], *end = stpcpy(stpcpy(preload, PRELOAD), others);
    if (!strstr(others, library)) strcpy(stpcpy(end, *others ? ":" : ""), library);
    variables[kept] = preload;
    MOVE_PATHS_IN(variables[kept]);
    words[word_count] = variables[kept + 1] = NULL;

    call[path_at] = (word)path, call[words_at] = (word)words, call[words_at + 1] = (word)variables;
    return real(call[0], call[1], call[2], call[3], call[4], call[5]);
}

#define RUNNING(name, ...) WRAP(name) { return run(real_##name, (word[]){a, b, c, d, e, f}, __VA_ARGS__); }
RUNNING(execve, 0, 1, 0) RUNNING(execvpe, 0, 1, 1) RUNNING(posix_spawn, 1, 4, 0) RUNNING(posix_spawnp, 1, 4, 1)
DEFINE(execv) { return our_execve(a, b, (word)environ, 0, 0, 0); }
DEFINE(execvp) { return our_execvpe(a, b, (word)environ, 0, 0, 0); }

#define WITH_LISTED_WORDS(name, with_array, variables)                \
    int name(const char *path, const char *first, ...) {              \
        va_list rest;                                                 \
        size_t count = 1;                                             \
        va_start(rest, first);                                        \
        while (va_arg(rest, char *)) count++;                         \
        va_end(rest);                                                 \
        const char *words[count + 1];                                 \
        va_start(rest, first);                                        \
        words[0] = first;                                             \
        for (size_t i = 1; i <= count; i++) words[i] = va_arg(rest, char *); \
        word given = (word)(variables);                               \
        va_end(rest);                                                 \
        return with_array((word)path, (word)words, given, 0, 0, 0);   \
    }
WITH_LISTED_WORDS(execl, our_execve, environ)
WITH_LISTED_WORDS(execlp, our_execvpe, environ)
WITH_LISTED_WORDS(execle, our_execve, va_arg(rest, strings))
