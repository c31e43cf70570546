// Preloaded into debuginfod, which has no option to listen on loopback alone.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG any, socklen_t size) {
  struct sockaddr_in *v4 = (void *)any.__sockaddr__;
  struct sockaddr_in6 *v6 = (void *)any.__sockaddr__;
  if (v4->sin_family == AF_INET)
    inet_pton(AF_INET, "127.0.0.1", &v4->sin_addr);
  if (v6->sin6_family == AF_INET6)
    inet_pton(AF_INET6, "::ffff:127.0.0.1", &v6->sin6_addr);
  return syscall(SYS_bind, fd, v4, size);
}
