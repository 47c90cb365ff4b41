// Preloaded, it fails the system call `userfaultfd` as a seccomp filter would.

// NOLINTNEXTLINE(bugprone-reserved-identifier)
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_userfaultfd) {
    fputs("refused userfaultfd\n", stderr);
    errno = EPERM;
    return -1;
  }
  long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return next(number, a, b, c, d, e, f);
}
