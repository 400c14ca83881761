#include "track/peek/peek.h"

#include "system/file.h"

#include <bpf/bpf.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int program = -1, wanted_page = -1;

void peek_ask(struct hooks *h)
{
	if (hooks_reads(h, READS_USER_STACK))
		hooks_track(h, &provider_peek, 0);
}

int peek_open(int tid)
{
	union bpf_iter_link_info only = { .task.tid = (uint32_t)tid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &only,
		    .iter_info_len = sizeof(only));

	return tid > 0 && program >= 0 ? bpf_link_create(program, 0, BPF_TRACE_ITER, &options) : -1;
}

enum peek_result peek_read(int thread, uint64_t address, struct peek_answer *out)
{
	const uint32_t zero = 0;

	if (bpf_map_update_elem(wanted_page, &zero, &address, BPF_ANY) < 0)
		return PEEK_NO_THREAD;

	CLEANUP(close_fd) int walk = bpf_iter_create(thread);
	ssize_t size = read(walk, out, sizeof(*out));

	if (size < (ssize_t)sizeof(out->before) || out->before.address != address)
		return PEEK_NO_THREAD;
	return size == sizeof(*out) ? PEEK_DONE : PEEK_NO_PAGE;
}

static int choose(struct hooks *h, struct diag *d)
{
	hooks_use(h, "peek_page", 0);
	return 0;
}

static int prepare(struct hooks *h, struct diag *d)
{
	program = hooks_program_fd(h, "peek_page");
	wanted_page = hooks_map_fd(h, "wanted_page");
	return 0;
}

static void release(struct hooks *h)
{
	program = wanted_page = -1;
}

const struct provider provider_peek = {
	.name = "peek",
	.shares = (const char *const[]){ NULL },
	.choose = choose,
	.prepare = prepare,
	.release = release,
};
