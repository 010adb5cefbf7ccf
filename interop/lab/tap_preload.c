// Preloaded into ibsim, it appends each packet that ibsim reads to the file that TAP_FILE names.
// A record is the time in nanoseconds since 1970, in host order, and then the MAD.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HEADER = 32, MAD = 256 };

ssize_t read(int fd, void *buffer, size_t size)
{
	static int file;
	ssize_t n = syscall(SYS_read, fd, buffer, size);
	if (n != HEADER + MAD)
		return n;
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	struct { int64_t time; char mad[MAD]; } record = {now.tv_sec * 1000000000LL + now.tv_nsec};
	memcpy(record.mad, (char *)buffer + HEADER, MAD);
	file = file ?: open(getenv("TAP_FILE"), O_WRONLY | O_CREAT | O_APPEND, 0600);
	if (write(file, &record, sizeof record) != sizeof record)
		abort();
	return n;
}
