/* Preloaded into aos to inject faults. Files in $HOME switch each one on:
 *
 *   clock-offset      seconds to add to the wall clock
 *   awake-offset      seconds to add to the monotonic clock
 *   disk-full         writes to files fail, the log's after half their bytes
 *   no-full-sync      the full sync is refused, as on an SMB share under macOS
 *   no-processes      no process can be started; with no-threads, no thread
 *   no-room-in-jobs   both of those, for supervisors alone; with no-shells, a supervisor cannot start /bin/sh
 *   slow-supervisors  a supervisor waits before it does anything, and says so in slow-supervisors.reached
 *
 * With CRASH_AT_STEP=N the process dies at its Nth change to the outside world. As in a power cut, only a part of
 * what it wrote to the log since the last sync survives. With FREEZE_AT_SYNC it stops before it syncs the log. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static char home[PATH_MAX / 2];
static atomic_long steps_left;
static char unsynced_log[PATH_MAX];
static off_t unsynced_bytes;
static int is_supervisor;

static int open_switch(const char *name, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", home, name);
    return open(path, flags | O_CLOEXEC, 0600);
}

static int is_on(const char *name) {
    int fd = open_switch(name, O_RDONLY);
    return fd >= 0 && close(fd) == 0;
}

__attribute__((constructor)) static void begin(int argc, char **argv) {
    snprintf(home, sizeof home, "%s", getenv("HOME") ? getenv("HOME") : "");
    steps_left = getenv("CRASH_AT_STEP") ? atol(getenv("CRASH_AT_STEP")) : 0;
    unsetenv("CRASH_AT_STEP");
    is_supervisor = argc > 1 && strcmp(argv[1], "__supervise") == 0;
    if (is_supervisor && is_on("slow-supervisors")) {
        int reached = open_switch("slow-supervisors.reached", O_WRONLY | O_CREAT | O_APPEND);
        dprintf(reached, "%d\n", getpid());
        close(reached);
        while (is_on("slow-supervisors")) usleep(20000);
    }
}

static long offset_in(const char *name) {
    char text[32] = {0};
    int fd = open_switch(name, O_RDONLY);
    if (fd < 0) return 0;
    long seconds = read(fd, text, sizeof text - 1) > 0 ? atol(text) : 0;
    close(fd);
    return seconds;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = REAL(clock_gettime)(clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += offset_in("clock-offset");
    if (clock == CLOCK_MONOTONIC) time->tv_sec += offset_in("awake-offset");
    return result;
}

static void step(void) {
    if (atomic_fetch_sub(&steps_left, 1) != 1) return;
    struct stat log;
    if (unsynced_bytes > 0 && stat(unsynced_log, &log) == 0 && truncate(unsynced_log, log.st_size - unsynced_bytes / 2))
        abort();
    kill(getpid(), SIGKILL);
    pause();
}

/* Whether fd is a file with a name, which the test's own captures of output are not. */
static int is_named_file(int fd) {
    struct stat file;
    return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink > 0;
}

static int is_log(int fd, char path[PATH_MAX]) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return strstr(path, "/events.ndjson") != NULL;
}

ssize_t write(int fd, const void *bytes, size_t count) {
    char path[PATH_MAX];
    if (!is_named_file(fd)) return REAL(write)(fd, bytes, count);
    step();
    int to_log = is_log(fd, path);
    if (is_on("disk-full") && (!to_log || (count /= 2) < 16)) return errno = ENOSPC, -1;
    ssize_t written = REAL(write)(fd, bytes, count);
    if (to_log && written > 0) {
        strcpy(unsynced_log, path);
        unsynced_bytes += written;
    }
    return written;
}

int fdatasync(int fd) {
    char path[PATH_MAX];
    if (is_on("no-full-sync")) return errno = ENOTSUP, -1;
    step();
    if (getenv("FREEZE_AT_SYNC") && unsynced_bytes > 0) raise(SIGSTOP);
    if (is_log(fd, path)) unsynced_bytes = 0;
    return REAL(fdatasync)(fd);
}

int rename(const char *from, const char *to) {
    step();
    return REAL(rename)(from, to);
}

static int is_short_of(const char *name) {
    return is_on(name) || (is_supervisor && is_on("no-room-in-jobs"));
}

static int cannot_spawn(const char *program) {
    return is_short_of("no-processes") || (is_supervisor && strcmp(program, "/bin/sh") == 0 && is_on("no-shells"));
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    return is_short_of("no-threads") ? EAGAIN : REAL(pthread_create)(thread, attributes, start, argument);
}

pid_t fork(void) {
    return is_short_of("no-processes") ? (errno = EAGAIN, -1) : REAL(fork)();
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
    if (cannot_spawn(path)) return EAGAIN;
    step();
    int result = REAL(posix_spawn)(pid, path, actions, attributes, argv, envp);
    step();
    return result;
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
    if (cannot_spawn(file)) return EAGAIN;
    step();
    int result = REAL(posix_spawnp)(pid, file, actions, attributes, argv, envp);
    step();
    return result;
}
