/* Follows each crash from its verdict to its end, and fires the probes. */
#include "provider/proc/crash.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <stdio.h>

/* What a firing's arguments point to. The senders come first, where DW_USER_KIN has them. */
struct crash_data {
	struct dw_kin senders[PROC_GENERATIONS];
	struct proc_origin origin;
	char verdict[PROC_WORD];
	char path[DW_STR_MAX];
};

_Static_assert(sizeof(struct crash_data) <= sizeof(((struct dw_user_fire *)0)->data), "fits");

static void fire(struct hooks *h, unsigned probe, const struct crash *c, uint64_t time,
		 uint64_t status)
{
	struct dw_user_fire u = {
		.fire = { probe, .time = time, .actor = c->senders[0].who.pid ? DW_USER_KIN : 0,
			  .subject = DW_USER_GIVEN },
		.subject = c->facts.target,
		.data_args = 1 << PROC_ARG_ORIGIN | 1 << PROC_ARG_OUTCOME | 1 << PROC_ARG_PATH,
	};
	struct crash_data data = { .origin = c->facts.signal.origin };

	memcpy(data.senders, c->senders, sizeof(data.senders));
	memcpy(data.path, c->path, sizeof(data.path));
	snprintf(data.verdict, sizeof(data.verdict), "%s", c->verdict);
	memcpy(u.data, &data, sizeof(data));
	u.fire.arg[PROC_ARG_SIGNAL] = c->facts.key.signal;
	u.fire.arg[PROC_ARG_ORIGIN] = offsetof(struct crash_data, origin);
	u.fire.arg[PROC_ARG_OUTCOME] = offsetof(struct crash_data, verdict);
	u.fire.arg[PROC_ARG_PATH] = offsetof(struct crash_data, path);
	u.fire.arg[PROC_ARG_STATUS] = status;
	u.fire.arg[PROC_ARG_LIMIT] = c->facts.core_limit;
	u.fire.arg[PROC_ARG_SIZE] = c->size;
	hooks_fire(h, &u);
}

/* The sender's ancestors would not fit in the message, so they are fetched. */
static void fetch_senders(struct hooks *h, struct crash *c)
{
	struct proc_traced_signal traced;

	c->senders[0] = c->facts.signal.sender;
	if (!c->senders[0].parent)
		return;
	if (bpf_map_lookup_elem(hooks_map_fd(h, "traced_signals"), &c->facts.key, &traced) == 0)
		memcpy(c->senders + 1, traced.ancestors, sizeof(traced.ancestors));
	else
		c->senders[0].parent = 0;
}

static void forget(struct crashes *all, size_t index)
{
	free(all->open[index]);
	for (all->count--; index < all->count; index++)
		all->open[index] = all->open[index + 1];
}

static void begin(struct hooks *h, const void *facts, size_t size)
{
	struct crashes *all = hooks_state(h);
	struct crash *c = xcalloc(1, sizeof(*c));

	if (all->count == MAX_CRASHES) {
		forget(all, 0);
		hooks_skipped(h, 1);
	}
	all->open[all->count++] = c;
	memcpy(&c->facts, facts, MIN(size, sizeof(c->facts)));
	c->wall_ns = c->facts.header.time + wall_offset_ns();
	fetch_senders(h, c);
	crash_judge(c, hooks_kernel(h));
	fire(h, PROC_COREDUMP, c, c->facts.header.time, 0);
}

/* How the outcome differs from the verdict; NULL if it does not. */
static const char *difference(struct crash *c, uint64_t status)
{
	bool to_file = has_word("file unchecked", c->verdict);

	if (!to_file && !has_word("pipe socket", c->verdict))
		return status & PROC_DUMPED ? "dumped" : NULL;
	if (status == SIGKILL)
		return "killed";
	if (!(status & PROC_DUMPED))
		return to_file ? "not-created" : "not-taken";
	return to_file ? crash_check_length(c) : NULL;
}

static void end(struct hooks *h, const struct proc_crash_end *e)
{
	struct crashes *all = hooks_state(h);

	for (size_t i = 0; i < all->count; i++) {
		struct crash *c = all->open[i];

		if (c->facts.key.start != e->key.start || c->facts.key.tgid != e->key.tgid)
			continue;
		c->wall_ns = e->header.time + wall_offset_ns();
		c->verdict = difference(c, e->status);
		if (c->verdict)
			fire(h, PROC_COREDUMP_DIFFERS, c, e->header.time, e->status);
		forget(all, i);
		return;
	}
}

void crash_message(struct hooks *h, const void *data, size_t size)
{
	if (size == sizeof(struct proc_crash_end))
		end(h, data);
	else
		begin(h, data, size);
}

void crash_release(struct hooks *h)
{
	struct crashes *all = hooks_state(h);

	while (all->count)
		forget(all, all->count - 1);
}
