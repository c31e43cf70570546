// overwrite PIPE FILE NEW [FILE NEW]...
//
// Maps each FILE and dirties all its pages, as a linker does that writes its
// output through a mapping. It then opens PIPE, and when a line comes, stores
// the bytes of each NEW. No store faults, so none moves a file's times.
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char *map(const char *path, off_t *size) {
	int fd = open(path, O_RDWR);
	*size = lseek(fd, 0, SEEK_END);
	char *data = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert(data != MAP_FAILED);
	close(fd);
	return data;
}

int main(int argc, char **argv) {
	char *data[argc];
	off_t size[argc];
	for (int i = 2; i < argc; i++) {
		volatile char *bytes = data[i] = map(argv[i], &size[i]);
		for (off_t at = 0; at < size[i]; at += 4096)
			bytes[at] = bytes[at];
	}
	getc(fopen(argv[1], "r"));
	for (int i = 2; i < argc; i += 2) {
		assert(size[i] == size[i + 1]);
		memcpy(data[i], data[i + 1], size[i]);
	}
}
