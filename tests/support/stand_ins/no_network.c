/* Preloaded, it leaves the file named by NETWORK_WITNESS if the process asks for an internet socket, and refuses it. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int socket(int domain, int type, int protocol) {
    if (domain != AF_INET && domain != AF_INET6) return syscall(SYS_socket, domain, type, protocol);
    close(creat(getenv("NETWORK_WITNESS"), 0644));
    errno = EACCES;
    return -1;
}
