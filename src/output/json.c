#include "output/json.h"

#include <time.h>

#define AFTER_MICROSECONDS "Z\""

/* Writes the six digits that come before `end`. */
static void put_microseconds(char *end, uint64_t wall_ns)
{
	uint32_t us = (uint32_t)(wall_ns % NS_PER_SEC / 1000);

	for (int i = 0; i < 6; i++, us /= 10)
		*--end = (char)('0' + us % 10);
}

static void add_time(struct buf *out, uint64_t wall_ns)
{
	static time_t last = -1;
	static char text[64];
	time_t seconds = (time_t)(wall_ns / NS_PER_SEC);
	struct tm parts;

	if (seconds != last)
		strftime(text, sizeof(text), "\"%Y-%m-%dT%H:%M:%S.000000",
			 gmtime_r(&seconds, &parts));
	last = seconds;
	buf_add_text(out, text);
	put_microseconds(out->data + out->length, wall_ns);
	buf_add_text(out, AFTER_MICROSECONDS);
}

void json_text(struct buf *out, const char *key, const char *text)
{
	json_key(out, key);
	if (text)
		buf_add_json(out, text, strlen(text));
	else
		buf_add_text(out, "null");
}

void json_number(struct buf *out, const char *key, int64_t number)
{
	json_key(out, key);
	buf_add_signed(out, number);
}

void json_time(struct buf *out, const char *key, uint64_t wall_ns)
{
	json_key(out, key);
	add_time(out, wall_ns);
}

void json_begin(struct buf *out, const char *type, uint64_t wall_ns)
{
	buf_add_char(out, '{');
	json_text(out, "type", type);
	json_time(out, "time", wall_ns);
}

void json_end(struct buf *out)
{
	buf_add(out, "}\n", 2);
}

static void add_fields(struct buf *out, const struct event *e)
{
	buf_add_text(out, ",\"fields\":{");
	for (const struct field *f = e->fields; f < e->fields + e->field_count; f++) {
		json_key_at(out, f->name, f == e->fields);
		if (f->is_number)
			buf_add(out, field_text(e, f), f->length);
		else if (f->length)
			buf_add_json(out, field_text(e, f), f->length);
		else
			buf_add_text(out, "\"\"");
	}
	buf_add_char(out, '}');
}

static void add_who(struct buf *out, const struct dw_who *who)
{
	json_number(out, "uid", who->uid);
	json_number(out, "gid", who->gid);
	json_key(out, "execname");
	buf_add_json(out, who->name, strnlen(who->name, DW_NAME_MAX));
	json_number(out, "pid", who->pid);
}

static void add_ancestry(struct buf *out, const struct event *e)
{
	json_key(out, "ancestry");
	for (size_t i = 0; i < e->family_count; i++) {
		buf_add_text(out, i ? ",{" : "[{");
		add_who(out, &e->family[i].who);
		json_key(out, "args");
		buf_add_json(out, e->values.data + e->family[i].start, e->family[i].length);
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

/* The key is left out for a process of the host. */
static void add_container(struct buf *out, struct names *names, const char *key, uint64_t cgroup,
			  uint32_t pidns)
{
	if (!cgroup && !pidns)
		return;

	const struct known_cgroup *k = names->cgroup(names, cgroup);

	if (!k->is_container && (!pidns || pidns == names->own_pidns))
		return;
	json_key(out, key);
	buf_add_char(out, '{');
	json_text(out, "runtime", k->container.runtime);
	json_text(out, "id", *k->container.id ? k->container.id : NULL);
	json_text(out, "name", *k->container.name ? k->container.name : NULL);
	json_text(out, "cgroup", k->path);
	json_number(out, "jid", pidns);
	if (*k->container.pod) {
		json_text(out, "pod", k->container.pod);
		json_text(out, "namespace", k->container.namespace);
	}
	buf_add_char(out, '}');
}

static bool head_fits(const struct json_head *h, const struct event *e)
{
	return h->clause == e->clause && h->probe == e->probe &&
	       h->second == e->wall_ns / NS_PER_SEC &&
	       memcmp(&h->actor, &e->record->actor, sizeof(h->actor)) == 0;
}

static void make_head(struct json_head *h, struct event *e)
{
	struct buf *out = &h->text;

	h->clause = e->clause;
	h->probe = e->probe;
	h->second = e->wall_ns / NS_PER_SEC;
	h->actor = e->record->actor;
	out->length = 0;
	json_begin(out, "event", e->wall_ns);
	h->microseconds_end = out->length - strlen(AFTER_MICROSECONDS);
	json_text(out, "profile", e->clause->profile);
	e->scratch.length = 0;
	event_add_probe(&e->scratch, e);
	json_text(out, "probe", buf_text(&e->scratch));
	add_who(out, &h->actor);
	json_number(out, "tid", h->actor.tid);
	json_key(out, "details");
}

void json_event(struct buf *out, struct event *e, struct json_head *head)
{
	const struct dw_record *r = e->record;
	size_t start = out->length;

	if (!head_fits(head, e))
		make_head(head, e);
	buf_add(out, head->text.data, head->text.length);
	put_microseconds(out->data + start + head->microseconds_end, e->wall_ns);
	buf_add_json(out, e->details.data, event_details_length(e));
	add_fields(out, e);
	add_container(out, e->names, "container", r->actor.cgroup, r->actor.pidns);
	if (r->subject_pid && r->subject_pid != r->actor.pid)
		add_container(out, e->names, "subject_container", r->subject_cgroup,
			      (uint32_t)r->subject_pidns);
	if (e->family_count)
		add_ancestry(out, e);
	if (e->stack.is_asked_for)
		stack_add_json(out, &e->stack);
	json_end(out);
}
