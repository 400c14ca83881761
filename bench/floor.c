/* floor OBJECT PROGRAM... - attaches these programs of floor.bpf.c until it is killed. */
#include <bpf/libbpf.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct bpf_object *object = argc > 2 ? bpf_object__open(argv[1]) : NULL;

	if (!object || bpf_object__load(object) < 0)
		return 1;
	for (int i = 2; i < argc; i++) {
		struct bpf_program *program = bpf_object__find_program_by_name(object, argv[i]);

		if (!program || !bpf_program__attach(program)) {
			perror(argv[i]);
			return 1;
		}
	}
	return pause();
}
