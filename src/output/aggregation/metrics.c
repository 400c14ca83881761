#include "output/aggregation/metrics.h"

#include "output/notice.h"
#include "system/file.h"
#include "system/output_file.h"
#include "system/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_NAMES 20	     /* values of the label execname, for each question */
#define IDLE_WRITES 60	     /* after so many without a change, a name gives way to a new one */
#define MOST_BYTES (1 << 20) /* that are read of a neighbouring file */
#define OTHER_NAMES "(other)"
#define DISK_PATIENCE_MS 1000
#define CLOSING_PATIENCE_MS 10000
#define BUCKETS 13 /* each four times the last */

enum family {
	CHECKED,
	FINDINGS,
	FINDINGS_TOTAL,
	PROCESS_FINDINGS,
	EVENTS,
	DURATIONS,
	SIZES,
	FAMILIES,
};

static const struct {
	const char *name, *type, *help;
	uint64_t first_bound;
	double unit;
} families[FAMILIES] = {
	{ "checked", "gauge",
	  "1 if the question was watched, with no loss, in the last interval." },
	{ "findings", "gauge", "Findings in the last interval." },
	{ "findings_total", "counter", "Findings, added up over the intervals." },
	{ "process_findings_total", "counter", "The same by the process that suffers." },
	{ "events_total", "counter", "Events that passed the profile's test." },
	{ "duration_seconds", "histogram", "How long the events over the threshold took.", 1 << 12,
	  1e-9 },
	{ "size_bytes", "histogram", "How large the events over the threshold were.", 1 << 6, 1 },
};

struct series {
	const char *question;
	char *execname;	  /* owned; or NULL */
	uint64_t changed; /* the value of `writes` then */
	uint64_t value, sum, buckets[BUCKETS];
};

/* What the thread that writes the file works on. The disk may stall, and dwatch must not. */
struct update {
	const char *path, *temporary, *name;
	struct buf texts[2]; /* without and with the label `file` on every series */
	struct buf labels;   /* of the questions, each with its NUL */
	bool labels_all;
	int error;
};

struct metrics {
	struct arena arena;
	const char *name;
	VEC(struct series) each[FAMILIES];
	uint64_t dropped, writes;
	bool is_failing;
	bool labels_all; /* in the text that is being made */
	bool has_recording, is_recording;

	struct update update;
	pthread_t writer;
	bool is_writing;
};

static struct series *series_of(struct metrics *m, enum family f, const char *question,
				const char *execname)
{
	struct series *idlest = NULL;
	size_t names = 0;

	vec_each(s, &m->each[f]) {
		if (!streq(s->question, question))
			continue;
		if (!execname || streq(s->execname, execname)) {
			s->changed = m->writes;
			return s;
		}
		if (streq(s->execname, OTHER_NAMES))
			continue;
		idlest = idlest && idlest->changed <= s->changed ? idlest : s;
		names++;
	}
	if (names >= MOST_NAMES && !streq(execname, OTHER_NAMES)) {
		if (m->writes - idlest->changed < IDLE_WRITES)
			return series_of(m, f, question, OTHER_NAMES);
		free(idlest->execname);
		*idlest = (struct series){ idlest->question, xstrdup(execname), m->writes };
		return idlest;
	}

	struct series fresh = { arena_printf(&m->arena, "%s", question),
				execname ? xstrdup(execname) : NULL, m->writes };

	vec_push(&m->arena, &m->each[f], fresh);
	return &m->each[f].at[m->each[f].count - 1];
}

void metrics_note_question(struct metrics *m, const char *question)
{
	series_of(m, FINDINGS, question, NULL)->value = 0;
	series_of(m, FINDINGS_TOTAL, question, NULL);
}

void metrics_note_topic(struct metrics *m, const char *question, bool is_watched, bool has_lost)
{
	series_of(m, CHECKED, question, NULL)->value = is_watched && !has_lost;
	if (is_watched)
		metrics_note_question(m, question);
}

void metrics_note_recording(struct metrics *m, bool is_written)
{
	m->has_recording = true;
	m->is_recording = is_written;
}

void metrics_note_finding(struct metrics *m, const char *question, const char *execname)
{
	series_of(m, FINDINGS, question, NULL)->value++;
	series_of(m, FINDINGS_TOTAL, question, NULL)->value++;
	if (execname)
		series_of(m, PROCESS_FINDINGS, question, execname)->value++;
}

static void take_row(struct metrics *m, const struct aggregation *of, const struct agg_row *row)
{
	const char *question = row->keys[0].text;
	enum family f = of->meter == METER_TIME ? DURATIONS : SIZES;

	if (of->meter == METER_EVENTS) {
		series_of(m, EVENTS, question, row->keys[1].text)->value += row->words[0];
		return;
	}

	struct series *s = series_of(m, f, question, NULL);

	s->sum += of->bounds.count ? 0 : row->words[0];
	for (size_t i = 0; i < of->bounds.count; i++) {
		s->value += row->words[i];
		for (size_t b = 0; b < BUCKETS; b++)
			if (of->bounds.at[i] <= (int64_t)(families[f].first_bound << 2 * b) - 1)
				s->buckets[b] += row->words[i];
	}
}

/* A label must be valid UTF-8, so it is escaped as on a terminal first. */
static void add_label(struct buf *out, const char *start, const char *value)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	buf_add_escaped(&text, value, strlen(value));
	buf_printf(out, "%s=\"", start);
	for (const char *at = buf_text(&text); *at; at++) {
		buf_add_text(out, *at == '"' || *at == '\\' ? "\\" : "");
		buf_add_char(out, *at);
	}
	buf_add_char(out, '"');
}

/* The labels are left open. */
static void add_sample(struct buf *out, const struct metrics *m, enum family f, const char *suffix,
		       const struct series *s)
{
	buf_printf(out, "dwatch_%s%s", families[f].name, suffix);
	add_label(out, "{question", s->question);
	if (s->execname)
		add_label(out, ",execname", s->execname);
	if (m->labels_all)
		add_label(out, ",file", m->name);
}

static void add_series(struct buf *out, const struct metrics *m, enum family f,
		       const struct series *s)
{
	double unit = families[f].unit;
	bool is_histogram = families[f].first_bound;

	for (size_t b = 0; is_histogram && b < BUCKETS; b++) {
		add_sample(out, m, f, "_bucket", s);
		buf_printf(out, ",le=\"%.12g\"} %" PRIu64 "\n",
			   (double)((families[f].first_bound << 2 * b) - 1) * unit, s->buckets[b]);
	}
	if (is_histogram) {
		add_sample(out, m, f, "_bucket", s);
		buf_printf(out, ",le=\"+Inf\"} %" PRIu64 "\n", s->value);
		add_sample(out, m, f, "_sum", s);
		buf_printf(out, "} %.15g\n", (double)s->sum * unit);
	}
	add_sample(out, m, f, is_histogram ? "_count" : "", s);
	buf_printf(out, "} %" PRIu64 "\n", s->value);
}

static void add_heading(struct buf *out, const char *name, const char *type, const char *help)
{
	buf_printf(out, "# HELP dwatch_%s %s\n# TYPE dwatch_%s %s\n", name, help, name, type);
}

static void add_losses(struct buf *out, const struct metrics *m, const loss_list *losses)
{
	if (losses->count)
		add_heading(out, "lost_total", "counter", "What a provider has had to drop.");
	vec_each(p, losses) {
		for (enum dw_loss kind = 0; kind < DW_LOSS_KINDS; kind++) {
			add_label(out, "dwatch_lost_total{file", m->name);
			buf_printf(out, ",provider=\"%s\",kind=\"%s\"} %llu\n", p->provider,
				   loss_label(kind), p->lost.of[kind]);
		}
	}
}

static void add_all(struct buf *out, const struct metrics *m, const loss_list *losses)
{
	for (enum family f = 0; f < FAMILIES; f++) {
		if (m->each[f].count)
			add_heading(out, families[f].name, families[f].type, families[f].help);
		vec_each(s, &m->each[f])
			add_series(out, m, f, s);
	}
	add_losses(out, m, losses);
	add_heading(out, "dropped_total", "counter", "Updates that found a table full.");
	add_label(out, "dwatch_dropped_total{file", m->name);
	buf_printf(out, "} %" PRIu64 "\n", m->dropped);
	if (m->has_recording) {
		add_heading(out, "recording", "gauge", "1 if the recording is being written.");
		add_label(out, "dwatch_recording{file", m->name);
		buf_printf(out, "} %d\n", m->is_recording);
	}
	add_heading(out, "updated_timestamp_seconds", "gauge", "When this file was written.");
	add_label(out, "dwatch_updated_timestamp_seconds{file", m->name);
	buf_printf(out, "} %.3f\n", (double)(now_ns() + wall_offset_ns()) / 1e9);
}

static bool mentions_a_question(const struct update *u, const char *text)
{
	for (size_t at = 0; at < u->labels.length; at += strlen(u->labels.data + at) + 1)
		if (strstr(text, u->labels.data + at))
			return true;
	return false;
}

/* node_exporter refuses a series that two files in its directory both have. */
static bool neighbour_shares_a_question(const struct update *u)
{
	CLEANUP(buf_free) struct buf directory = { 0 };
	bool shares = false;

	buf_printf(&directory, "%.*s.", (int)(u->name - u->path), u->path);

	DIR *listing = opendir(buf_text(&directory));

	for (const struct dirent *e; listing && !shares && (e = readdir(listing));) {
		if (fnmatch("*.prom", e->d_name, 0) || streq(e->d_name, u->name))
			continue;

		CLEANUP(buf_free) struct buf text = { 0 };
		CLEANUP(close_fd)
		int fd = e->d_type == DT_REG || e->d_type == DT_UNKNOWN
				 ? openat(dirfd(listing), e->d_name,
					  O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)
				 : -1;

		file_read_fd(fd, MOST_BYTES, &text);
		shares = mentions_a_question(u, buf_text(&text));
	}
	if (listing)
		closedir(listing);
	return shares;
}

/* node_exporter runs as another user, so a new file is readable by all. An administrator can narrow
 * that with chgrp and chmod. */
static int copy_access(const char *path, int fd)
{
	struct stat old;

	if (lstat(path, &old) < 0 || !S_ISREG(old.st_mode))
		return fchmod(fd, 0644);

	bool has_group = fchown(fd, (uid_t)-1, old.st_gid) == 0;

	return fchmod(fd, old.st_mode & (has_group ? 0644 : 0604));
}

/* Returns an errno, or 0. */
static int replace_file(const struct update *u)
{
	const struct buf *text = &u->texts[u->labels_all];

	unlink(u->temporary);

	CLEANUP(close_fd) int fd = output_file_open(AT_FDCWD, u->temporary, O_EXCL);

	if (fd < 0)
		return errno;
	errno = ENOSPC; /* what a short write means */
	if (write(fd, text->data, text->length) == (ssize_t)text->length &&
	    copy_access(u->path, fd) == 0 && rename(u->temporary, u->path) == 0)
		return 0;

	int error = errno;

	unlink(u->temporary);
	return error;
}

static void *write_update(void *update)
{
	struct update *u = update;

	u->labels_all = u->labels_all || neighbour_shares_a_question(u);
	u->error = replace_file(u);
	return NULL;
}

static void prepare_update(struct metrics *m, const loss_list *losses)
{
	struct update *u = &m->update;

	for (size_t i = 0; i < ARRAY_SIZE(u->texts); i++) {
		m->labels_all = i;
		u->texts[i].length = 0;
		add_all(&u->texts[i], m, losses);
	}
	u->labels.length = 0;
	for (enum family f = 0; f < FAMILIES; f++) {
		vec_each(s, &m->each[f]) {
			add_label(&u->labels, "{question", s->question);
			buf_add_char(&u->labels, '\0');
		}
	}
}

static bool await_writer(struct metrics *m, unsigned ms)
{
	m->is_writing = m->is_writing && !thread_join(m->writer, ms);
	return !m->is_writing;
}

/* Returns what went wrong, or NULL. A write that takes long goes on by itself. */
static const char *update_file(struct metrics *m, const loss_list *losses)
{
	if (!await_writer(m, 0))
		return "its disk does not answer";
	prepare_update(m, losses);
	m->is_writing = thread_start(&m->writer, write_update, &m->update);
	if (!m->is_writing)
		return strerror(errno);
	return await_writer(m, DISK_PATIENCE_MS) && m->update.error ? strerror(m->update.error)
								    : NULL;
}

void metrics_write(struct metrics *m, struct aggs *all, const loss_list *losses)
{
	m->dropped = 0;
	each_agg(t, all) {
		m->dropped += t->dropped;
		if (!t->of->meter)
			continue;
		/* The busiest names get the labels that are left. */
		agg_sort(t, (struct agg_order){ .descending = true });
		for (size_t i = 0; i < t->count; i++)
			take_row(m, t->of, t->rows[i]);
		agg_keep(t, 0);
	}
	m->writes++;

	const char *error = update_file(m, losses);

	if (error && !m->is_failing)
		notice_warn("cannot write %s: %s; trying again at each interval", m->update.path,
			    error);
	m->is_failing = error;
}

struct metrics *metrics_open(const char *path, struct diag *d)
{
	struct metrics *m = xcalloc(1, sizeof(*m));
	struct stat old;
	int error;

	m->name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	m->update = (struct update){ path, arena_printf(&m->arena, "%s.%d.new", path, getpid()),
				     m->name };
	prepare_update(m, &(loss_list){ 0 });
	if (lstat(path, &old) == 0 && !S_ISREG(old.st_mode))
		diag_set(d, false,
			 "--metrics replaces its file, and %s is no regular one; name one such as "
			 "dwatch.prom",
			 path);
	else if ((error = replace_file(&m->update)))
		diag_set(d, false,
			 "cannot write '%s': %s; give --metrics a file in a directory that can be "
			 "written",
			 path, strerror(error));
	if (!diag_failed(d))
		return m;
	metrics_close(m);
	return NULL;
}

void metrics_close(struct metrics *m)
{
	if (!m || !await_writer(m, CLOSING_PATIENCE_MS)) /* which still uses it */
		return;
	buf_free(&m->update.texts[0]);
	buf_free(&m->update.texts[1]);
	buf_free(&m->update.labels);
	for (enum family f = 0; f < FAMILIES; f++)
		vec_each(s, &m->each[f])
			free(s->execname);
	arena_release(&m->arena);
	free(m);
}
