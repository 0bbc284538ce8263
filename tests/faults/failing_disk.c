/* Preloaded into a program, it numbers the calls that write files, and spoils the one in DISK_STEP.
 * DISK_FAULT is "kill" or "full". With DISK_NAMED set, the file system has no unnamed files. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int IsOutput(int descriptor) {
  struct stat info;
  return descriptor > STDERR_FILENO && fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode) &&
         (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_WRONLY;
}

static int Fails(const char* call) {
  static long step = 0;
  if (step++ != strtol(getenv("DISK_STEP"), NULL, 10)) return 0;
  (void)fprintf(stderr, "spoilt %s\n", call);
  if (strcmp(getenv("DISK_FAULT"), "kill") == 0) (void)raise(SIGKILL);
  errno = ENOSPC;
  return 1;
}

/* NOLINTBEGIN: these replace the C library's functions. */
int open(const char* path, int flags, ...) {
  const int is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = is_unnamed || (flags & O_CREAT) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (is_unnamed && getenv("DISK_NAMED") != NULL) {
    errno = EOPNOTSUPP;
    return -1;
  }
  return openat(AT_FDCWD, path, flags, mode);
}

/* Large writes come up short, as they may. */
ssize_t write(int descriptor, const void* data, size_t size) {
  if (!IsOutput(descriptor)) return syscall(SYS_write, descriptor, data, size);
  return Fails("write") ? -1 : syscall(SYS_write, descriptor, data, size > 4096 ? 4096 : size);
}

int fsync(int descriptor) { return Fails("fsync") ? -1 : 0; }

int close(int descriptor) {
  const int is_output = IsOutput(descriptor);
  const int result = syscall(SYS_close, descriptor);
  return is_output && Fails("close") ? -1 : result;
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  return Fails("linkat") ? -1 : syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) {
  return Fails("rename") ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
/* NOLINTEND */
