/* Has the kernel verify an object's larger programs side by side, which is most of start-up.
 *
 * libbpf loads one program after another. So it gets an empty one, and a thread loads the real one,
 * which then takes over the empty one's descriptor. */
#include "load/loader.h"

#include "system/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define WORTH_A_THREAD 500 /* instructions */
#define ONLY_THE_VERDICT 4 /* the level of the verifier's log */

struct verification {
	struct arena arena; /* holds the code */
	const struct bpf_program *program;
	struct linked code;
	struct bpf_prog_load_opts opts;
	pthread_t thread;
	int fd;
	char log[32768];
};

static void *load(void *verification)
{
	struct verification *v = verification;

	v->fd = bpf_prog_load(bpf_program__type(v->program), bpf_program__name(v->program),
			      DW_LICENCE, v->code.insns, v->code.count, &v->opts);
	return NULL;
}

void verify_aside(struct hooks *h, const struct use *use, struct linked *code,
		  struct bpf_prog_load_opts *opts)
{
	static struct bpf_insn empty[] = { { .code = BPF_ALU64 | BPF_MOV },
					   { .code = BPF_JMP | BPF_EXIT } };

	if (code->count < WORTH_A_THREAD || getenv("DWATCH_DEBUG"))
		return;

	struct verification *v = xcalloc(1, sizeof(*v));

	*v = (struct verification){ h->linked, use->program, *code, *opts };
	v->opts.log_level = ONLY_THE_VERDICT;
	v->opts.log_size = sizeof(v->log);
	v->opts.log_buf = v->log;
	if (!thread_start(&v->thread, load, v)) {
		free(v);
		return;
	}
	vec_push(&h->tracer->arena, &h->verifications, v);
	h->linked = (struct arena){ 0 };
	*code = (struct linked){ empty, ARRAY_SIZE(empty) };
	opts->func_info = opts->line_info = NULL;
	opts->func_info_cnt = opts->line_info_cnt = 0;
}

int verify_await(struct hooks *h, int error)
{
	vec_each(each, &h->verifications) {
		struct verification *v = *each;

		pthread_join(v->thread, NULL);
		arena_release(&v->arena);
		if (!error && v->fd < 0 && *v->log)
			hooks_complain(v->log);
		if (!error && v->fd < 0)
			error = -v->fd;
		if (!error && dup3(v->fd, bpf_program__fd(v->program), O_CLOEXEC) < 0)
			error = errno;
		if (v->fd >= 0)
			close(v->fd);
		free(v);
	}
	h->verifications.count = 0;
	return error;
}
