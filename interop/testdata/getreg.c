// getreg LIBRARY DEVICE ID HEX reads a register in band through mstflint's library.
// HEX is the whole register as a request. It prints the answer in hex.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { max_size = 256, method_get = 1 };

int main(int argc, char **argv) {
	if (argc != 5) return fputs("usage: getreg LIBRARY DEVICE ID HEX\n", stderr), 2;
	// Debian ships no header for the library.
	void *library = dlopen(argv[1], RTLD_LAZY);
	if (!library) return fprintf(stderr, "getreg: %s\n", dlerror()), 1;
	void *(*mopen)(const char *) = dlsym(library, "mopen");
	int (*get)(void *, void *, uint32_t, uint32_t, int, int *) = dlsym(library, "mib_send_gmp_access_reg_mad");

	unsigned char data[max_size] = {0};
	int size = 0, status = 0;
	while (size < max_size && sscanf(argv[4] + 2 * size, "%2hhx", &data[size]) == 1) size++;
	void *device = mopen(argv[2]);
	if (!device) return perror(argv[2]), 1;
	int code = get(device, data, size, atoi(argv[3]), method_get, &status);
	if (code || status) return fprintf(stderr, "getreg: error %#x, status %#x\n", code, status), 1;
	for (int i = 0; i < size; i++) printf("%02x", data[i]);
	return 0;
}
