/* Follows each crash from its verdict to its end, and fires the probes. */
#include "provider/proc/crash.h"

#include "system/file.h"
#include "system/thread.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* What a firing's arguments point to. The senders come first, where DW_USER_ANCESTRY has them. */
struct crash_data {
	struct dw_who_node senders[PROC_GENERATIONS];
	struct proc_origin origin;
	char verdict[PROC_WORD];
	char path[DW_STR_MAX];
};

_Static_assert(sizeof(struct crash_data) <= sizeof(((struct dw_user_fire *)0)->data), "fits");

static void fire(struct hooks *h, unsigned probe, const struct crash *c, uint64_t time,
		 uint64_t status)
{
	struct dw_user_fire u = {
		.fire = { probe, .time = time,
			  .actor = c->senders[0].who.pid ? DW_USER_ANCESTRY : 0,
			  .subject = DW_USER_GIVEN },
		.subject = c->info.target,
		.data_args = DW_IN_DATA(signal, origin) | DW_IN_DATA(signal, outcome) |
			     DW_IN_DATA(signal, core_path),
	};
	struct crash_data data = { .origin = c->info.signal.origin };

	memcpy(data.senders, c->senders, sizeof(data.senders));
	memcpy(data.path, c->path, sizeof(data.path));
	snprintf(data.verdict, sizeof(data.verdict), "%s", c->verdict);
	memcpy(u.data, &data, sizeof(data));
	*signal_payload(&u.fire) = (struct signal_payload){
		.number = c->info.key.signal,
		.origin = (void *)offsetof(struct crash_data, origin),
		.outcome = (void *)offsetof(struct crash_data, verdict),
		.status = status,
		.core_path = (void *)offsetof(struct crash_data, path),
		.core_limit = c->info.core_limit,
		.core_size = c->size,
		.is_limit_passed = c->is_limit_passed,
	};
	hooks_fire(h, &u);
}

/* The sender's ancestors would not fit in the message, so they are fetched. */
static void fetch_senders(struct hooks *h, struct crash *c)
{
	struct dw_who_node *sender = &c->senders[0];
	int map = hooks_map_fd(h, "ancestors");

	*sender = c->info.signal.sender;
	if (!sender->parent)
		return;
	sender->parent =
		bpf_map_lookup_elem(map, &sender->who.image, sender + 1) ? 0 : DW_PARENT_FOLLOWS;
	if (!sender->parent)
		hooks_lose(h, DW_LOSS_ENTRY, 1);
}

static bool read_sysctl(const char *name, struct buf *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	if (file_read(path, DW_STR_CHARS, out) < 0)
		return false;
	if (out->length && out->data[out->length - 1] == '\n')
		out->length--;
	return true;
}

static bool sysctl_is_set(const char *name)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	return read_sysctl(name, &text) && !streq(buf_text(&text), "0");
}

static void judge(void *crash)
{
	struct crash *c = crash;
	CLEANUP(buf_free) struct buf pattern = { 0 };
	bool is_known = read_sysctl("kernel/core_pattern", &pattern);
	struct core_machine m = {
		.pattern = is_known ? buf_text(&pattern) : NULL,
		.uses_pid = sysctl_is_set("kernel/core_uses_pid"),
		.is_suid_dumpable = sysctl_is_set("fs/suid_dumpable"),
		.has_sockets = c->info.kernel_has_sockets,
		.has_cpu_specifier = c->info.kernel_has_cpu_specifier,
		.page_size = (uint64_t)getpagesize(),
		.check_directory = crash_check_directory,
		.finds_receiver = crash_finds_receiver,
		.systemd_stores_none = crash_systemd_stores_none,
	};

	crash_judge(c, &m);
}

static void begin(struct hooks *h, const void *info, size_t size)
{
	struct crashes *all = hooks_state(h);
	struct crash *c = xcalloc(1, sizeof(*c));

	/* The oldest is most likely one whose end was lost, with the ring full. */
	if (all->open.count == MAX_CRASHES) {
		const struct hash_entry *oldest = hash_next(&all->open, NULL);

		free(hash_remove(&all->open, oldest->key, oldest->length));
		hooks_lose(h, DW_LOSS_ENTRY, 1);
	}
	memcpy(&c->info, info, MIN(size, sizeof(c->info)));
	c->process = (struct proc_key){ c->info.key.start, c->info.key.tgid };
	free(hash_remove(&all->open, &c->process, sizeof(c->process)));
	hash_insert(&all->open, &c->process, sizeof(c->process), c);
	c->wall_ns = c->info.header.time + wall_offset_ns();
	fetch_senders(h, c);
	thread_run(judge, c);
	fire(h, PROC_COREDUMP, c, c->info.header.time, 0);
}

/* How the outcome differs from the verdict; NULL if it does not. */
static const char *difference(struct crash *c, uint64_t status)
{
	bool to_file = has_word("file unchecked", c->verdict);

	/* The kernel dumps, and nothing is kept. */
	if (has_word("helper-limit helper-storage", c->verdict))
		return NULL;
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
	struct crash *c = hash_remove(&all->open, &e->key, sizeof(e->key));

	if (!c)
		return;
	c->wall_ns = e->header.time + wall_offset_ns();
	c->verdict = difference(c, e->status);
	if (c->verdict)
		fire(h, PROC_COREDUMP_DIFFERS, c, e->header.time, e->status);
	free(c);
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

	hash_free_values(&all->open);
}
