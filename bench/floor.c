/* floor OBJECT PID PROGRAM... - attaches these programs of floor.bpf.c until it is killed, and
 * throws away what they send. */
#include <bpf/libbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define POLL_US 5000

static int discard(void *context, void *data, size_t size)
{
	return 0;
}

int main(int argc, char **argv)
{
	struct bpf_object *object = argc > 3 ? bpf_object__open(argv[1]) : NULL;
	__u32 pid = object ? (__u32)strtoul(argv[2], NULL, 10) : 0;

	if (!object ||
	    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &pid,
				       sizeof(pid)) < 0 ||
	    bpf_object__load(object) < 0)
		return 1;

	struct ring_buffer *ring = ring_buffer__new(
		bpf_object__find_map_fd_by_name(object, "misses"), discard, NULL, NULL);

	for (int i = 3; i < argc; i++) {
		struct bpf_program *program = bpf_object__find_program_by_name(object, argv[i]);

		if (!program || !bpf_program__attach(program)) {
			perror(argv[i]);
			return 1;
		}
	}
	fputs("INFO Watching\n", stderr);
	/* Hooks that send nothing are not disturbed by a reader. */
	while (ring && ring_buffer__consume(ring) >= 0)
		usleep(strcmp(argv[3], "sent_miss") ? 100 * POLL_US : POLL_US);
	return 1;
}
