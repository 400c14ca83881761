/* Programs that are loaded once for each probe. Nothing in the context of a tracepoint or a
 * function says which one it is, so each clone has that written into its code. */
#include "load/loader.h"

#include <errno.h>
#include <unistd.h>

#define LOG_SIZE (16 << 20)

void hooks_use_clone(struct hooks *h, const char *program, const struct program_clone *c)
{
	hooks_use(h, program, 0);
	vec_push(&h->tracer->arena, &h->clones, ((struct loaded_clone){ *c, -1 }));
}

void hooks_leave_out(struct hooks *h, const struct probe *p, int error)
{
	if (!h->left_out++) {
		h->first_left_out = p;
		h->why_left_out = error;
	}
}

static int load(struct hooks *h, const struct program_clone *c, const struct linked *code,
		struct bpf_prog_load_opts *opts)
{
	return bpf_prog_load(c->btf_id ? BPF_PROG_TYPE_TRACING : BPF_PROG_TYPE_RAW_TRACEPOINT,
			     h->provider->name, DW_LICENCE, code->insns, code->count, opts);
}

/* The verifier looks at the function first. A refusal after that is a fault of the code. */
static int explain(struct hooks *h, const struct program_clone *c, const struct linked *code,
		   struct bpf_prog_load_opts *opts)
{
	int error = errno;
	char *log = xcalloc(1, LOG_SIZE);

	opts->log_level = 1;
	opts->log_size = LOG_SIZE;
	opts->log_buf = log;

	int fd = load(h, c, code, opts);
	bool is_about_function = c->btf_id && strstr(log, "processed 0 insns");

	if (fd >= 0)
		close(fd);
	if (is_about_function)
		hooks_leave_out(h, c->probe, error);
	else
		hooks_complain(log);
	free(log);
	return is_about_function ? 0 : -error;
}

static void mark(struct linked *code, uint32_t constant)
{
	for (struct bpf_insn *i = code->insns; i < code->insns + code->count; i++)
		if (i->code == (BPF_LD | BPF_DW) && !i->src_reg && i->imm == DW_CLONE_PLACEHOLDER &&
		    i[1].imm == DW_CLONE_PLACEHOLDER)
			i->imm = (int32_t)constant;
}

static int load_clone(struct hooks *h, const struct use *use, struct loaded_clone *loaded,
		      struct bpf_prog_load_opts opts)
{
	CLEANUP(arena_release) struct arena scratch = { 0 };
	const struct program_clone *c = &loaded->clone;
	struct linked code;

	if (link_for_probe(h, use, c->probe, &scratch, &opts, &code) < 0)
		return -EINVAL;
	mark(&code, c->constant);
	opts.attach_btf_id = (uint32_t)c->btf_id;
	opts.attach_btf_obj_fd = (uint32_t)c->btf_fd;
	if (c->btf_id)
		opts.expected_attach_type = c->at_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
	loaded->fd = load(h, c, &code, &opts);
	return loaded->fd < 0 ? explain(h, c, &code, &opts) : 0;
}

int clones_load(struct hooks *h, const struct use *use, const struct bpf_prog_load_opts *opts)
{
	int result = 0;

	for (size_t i = 0; i < h->clones.count && !result; i++)
		result = load_clone(h, use, &h->clones.at[i], *opts);
	return result;
}

void clones_attach(struct hooks *h)
{
	vec_each(c, &h->clones) {
		const struct probe *p = c->clone.probe;

		if (c->fd < 0)
			continue;

		int fd = bpf_raw_tracepoint_open(c->clone.btf_id ? NULL : p->name, c->fd);

		if (fd < 0)
			hooks_leave_out(h, p, errno);
		else
			hooks_keep(h, fd);
	}
}

void clones_free(struct hooks *h)
{
	vec_each(c, &h->clones)
		if (c->fd >= 0)
			close(c->fd);
}
