// For LD_PRELOAD: makes each fsync and fdatasync take 5 ms longer, and counts it as one byte of the file $SYNC_TALLY.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int slowly(const char *name, int fd) {
    const char *path = getenv("SYNC_TALLY");
    int tally = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (tally < 0 || write(tally, ".", 1) != 1) abort();
    close(tally);

    struct timespec left = {.tv_nsec = 5 * 1000 * 1000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {}
    int (*real)(int) = (int (*)(int))dlsym(RTLD_NEXT, name);
    return real(fd);
}

int fsync(int fd) { return slowly("fsync", fd); }
int fdatasync(int fd) { return slowly("fdatasync", fd); }
