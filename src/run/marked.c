#include "run/marked.h"

#include "system/file.h"
#include "system/process.h"
#include "track/process/process.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_NAMED 3

static bool has_mark(const uint64_t *words, int pid, uint64_t mark)
{
	return words[pid / DW_MARKS_PER_WORD] >> DW_MARK_SHIFT(pid) & mark;
}

static void add_mark(struct tracer *t, int pid, uint64_t mark)
{
	__sync_fetch_and_or(&tracked_marks(t)[pid / DW_MARKS_PER_WORD], mark << DW_MARK_SHIFT(pid));
}

static bool is_descendant(struct tracer *t, const struct process_entry *p)
{
	return has_mark(tracked_marks(t), p->parent, DW_MARK_DESCENDANT) ||
	       tracked_is_chosen(t, p->pid);
}

static bool has_chosen_name(struct tracer *t, const struct process_entry *p)
{
	const struct dw_config *c = tracer_config(t);
	char name[NAME_MAX + 1];

	if (!process_uncut_name(p->pid, name))
		return false;
	for (const struct dw_name_filter *f = c->names; f < c->names + c->name_count; f++)
		if (f->any_before && memmem(name, strlen(name) + 1, f->text,
					    strnlen((const char *)f->mask, sizeof(f->mask))))
			return true;
	return false;
}

/* A process can fork before it is marked, so the list is read again until it brings nothing new. */
static void mark_all(struct tracer *t, uint64_t mark,
		     bool (*deserves)(struct tracer *t, const struct process_entry *p))
{
	for (bool has_grown = true; has_grown;) {
		size_t count;
		struct process_entry *all = process_list(&count);

		has_grown = false;
		for (const struct process_entry *p = all; p < all + count; p++) {
			if (!has_mark(tracked_marks(t), p->pid, mark | DW_MARK_OURS) &&
			    deserves(t, p)) {
				add_mark(t, p->pid, mark);
				has_grown = true;
			}
		}
		free(all);
	}
}

void marked_add_existing(struct tracer *t)
{
	const struct dw_config *c = tracer_config(t);

	if (c->marks_descendants)
		mark_all(t, DW_MARK_DESCENDANT, is_descendant);
	if (c->marks_names && !(c->filters & DW_FILTER_RUN))
		mark_all(t, DW_MARK_NAMED, has_chosen_name);
}

/* A pidfd for the first that comes after `*pid`, or -1. A mark stays when its process ends. */
static int next_survivor(struct tracer *t, int *pid)
{
	const uint64_t *words = tracked_marks(t);

	while (++*pid < (int)DW_PID_LIMIT) {
		size_t word = (size_t)*pid / DW_MARKS_PER_WORD;

		while (word < DW_MARK_WORDS - 1 && !words[word])
			word++;
		*pid = MAX(*pid, (int)word * DW_MARKS_PER_WORD);
		if (!has_mark(words, *pid, DW_MARK_RUN))
			continue;

		int pidfd = (int)syscall(SYS_pidfd_open, *pid, 0);

		if (pidfd >= 0 && poll(&(struct pollfd){ pidfd, POLLIN }, 1, 0) <= 0)
			return pidfd;
		close_fd(&pidfd);
	}
	return -1;
}

int marked_open_survivor(struct tracer *t)
{
	return next_survivor(t, &(int){ 0 });
}

bool marked_name_survivors(struct tracer *t, struct buf *out)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	size_t count = 0;

	for (int pid = 0, pidfd; (pidfd = next_survivor(t, &pid)) >= 0; close(pidfd)) {
		name.length = 0;
		if (!process_add_name(pid, &name) || count++ >= MOST_NAMED)
			continue;
		buf_add_text(out, count > 1 ? ", " : "");
		buf_add_escaped(out, name.data, name.length);
		buf_printf(out, "[%d]", pid);
	}
	if (count > MOST_NAMED)
		buf_printf(out, " and %zu more", count - MOST_NAMED);
	return count;
}
