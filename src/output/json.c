#include "output/json.h"

#include <time.h>

static void add_time(struct buf *out, uint64_t wall_ns)
{
	static time_t last = -1;
	static char text[64];
	time_t seconds = (time_t)(wall_ns / NS_PER_SEC);
	uint64_t us = wall_ns % NS_PER_SEC / 1000;
	char digits[] = "000000Z\"";
	struct tm parts;

	if (seconds != last)
		strftime(text, sizeof(text), "\"%Y-%m-%dT%H:%M:%S.", gmtime_r(&seconds, &parts));
	last = seconds;
	for (int i = 5; us; i--, us /= 10)
		digits[i] = (char)('0' + us % 10);
	buf_add_text(out, text);
	buf_add_text(out, digits);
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

void json_begin(struct buf *out, const char *type, uint64_t wall_ns)
{
	buf_add_char(out, '{');
	json_text(out, "type", type);
	json_key(out, "time");
	add_time(out, wall_ns);
}

void json_end(struct buf *out)
{
	buf_add(out, "}\n", 2);
}

static void add_fields(struct buf *out, const struct event *e)
{
	json_key(out, "fields");
	buf_add_char(out, '{');
	for (const struct field *f = e->fields; f < e->fields + e->field_count; f++) {
		json_key(out, f->name);
		if (f->is_number)
			buf_add(out, e->values.data + f->start, f->length);
		else
			buf_add_json(out, e->values.data + f->start, f->length);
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

void json_event(struct buf *out, struct event *e)
{
	size_t length = e->details.length;

	json_begin(out, "event", e->wall_ns);
	json_text(out, "profile", e->clause->profile);
	e->scratch.length = 0;
	event_add_probe(&e->scratch, e);
	json_text(out, "probe", buf_text(&e->scratch));
	add_who(out, &e->record->actor);
	json_number(out, "tid", e->record->actor.tid);
	if (length && e->details.data[length - 1] == '\n')
		length--;
	json_key(out, "details");
	buf_add_json(out, e->details.data, length);
	add_fields(out, e);
	containers_add_json(&e->names->containers, out, e->record);
	if (e->family_count)
		add_ancestry(out, e);
	if (e->stack.is_asked_for)
		stack_add_json(out, &e->stack);
	json_end(out);
}
