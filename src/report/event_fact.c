#include "report/event_fact.h"

#include <stdio.h>

#define FIELD "field."
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static void set_container(struct arena *a, struct fact *f, const char *role, struct names *names,
			  uint64_t cgroup)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	const struct known_cgroup *k = names->cgroup(names, cgroup);

	if (k->is_container)
		container_add_full_name(&name, &k->container);
	fact_set_text(f, arena_printf(a, "%s.cgroup", role), arena_printf(a, "%s", k->path ?: ""));
	fact_set_text(f, arena_printf(a, "%s.container", role),
		      arena_printf(a, "%s", buf_text(&name)));
}

/* A line leaves out values that are 0 or empty, so `fields` lists them all, the numbers after a #.
 */
static void set_fields(struct arena *a, const struct event *e, struct fact *f)
{
	CLEANUP(buf_free) struct buf names = { 0 };

	fact_set_text(f, "fields", "");
	for (const struct field *field = e->fields;
	     field < e->fields + e->field_count && f->count < MAX_FACT_VALUES; field++) {
		const char *text = arena_strndup(a, field_text(e, field), field->length);

		buf_printf(&names, "%s%s%s", names.length ? " " : "", field->is_number ? "#" : "",
			   field->name);
		if (field->is_number)
			fact_set_number(f, arena_printf(a, FIELD "%s", field->name),
					(int64_t)strtoull(text, NULL, 10));
		else
			fact_set_text(f, arena_printf(a, FIELD "%s", field->name), text);
	}
	fact_set_text(f, "fields", arena_printf(a, "%s", buf_text(&names)));
}

void event_to_fact(struct arena *a, struct event *e, struct fact *f)
{
	const struct dw_record *r = e->record;

	fact_set_text(f, "profile", e->clause->profile ?: "");
	e->scratch.length = 0;
	event_add_probe(&e->scratch, e);
	fact_set_text(f, "probe", arena_printf(a, "%s", buf_text(&e->scratch)));
	fact_set_text(f, "details", arena_strndup(a, e->details.data, event_details_length(e)));
	if (e->reason && *e->reason)
		fact_set_text(f, "explanation", arena_printf(a, "%s", e->reason));
	fact_set_text(f, "actor.execname",
		      arena_strndup(a, r->actor.name, strnlen(r->actor.name, DW_NAME_MAX)));
	fact_set_number(f, "actor.pid", r->actor.pid);
	fact_set_number(f, "actor.tid", r->actor.tid);
	fact_set_number(f, "actor.uid", r->actor.uid);
	fact_set_number(f, "actor.gid", r->actor.gid);
	fact_set_number(f, "actor.jid", r->actor.pidns);
	set_container(a, f, "actor", e->names, r->actor.cgroup);
	if (r->subject_pid && r->subject_pid != r->actor.pid) {
		fact_set_number(f, "subject.pid", r->subject_pid);
		fact_set_number(f, "subject.uid", r->subject_uid);
		fact_set_number(f, "subject.gid", r->subject_gid);
		fact_set_number(f, "subject.jid", (int64_t)r->subject_pidns);
		set_container(a, f, "subject", e->names, r->subject_cgroup);
	}
	set_fields(a, e, f);
}

static void read_fields(struct arena *a, struct event *e, const struct fact *f)
{
	char *rest = arena_printf(a, "%s", fact_text(f, "fields"));

	for (char *name; (name = strsep(&rest, " ")) && e->field_count < MAX_FIELDS;) {
		bool is_number = *name == '#';
		const char *key = arena_printf(a, FIELD "%s", name += is_number);
		const char *text = is_number
					   ? arena_printf(a, "%lld", (long long)fact_number(f, key))
					   : fact_text(f, key);

		if (*name && !name[strspn(name, NAME_CHARACTERS)]) /* JSON takes it as it is */
			e->fields[e->field_count++] =
				(struct field){ name, is_number, text, 0, strlen(text) };
	}
}

static struct probe read_probe(struct arena *a, const struct fact *f)
{
	char *rest = arena_printf(a, "%s:::", fact_text(f, "probe"));
	struct probe p = { .provider = strsep(&rest, ":") };

	p.module = strsep(&rest, ":");
	p.function = strsep(&rest, ":");
	p.name = strsep(&rest, ":");
	return p;
}

static struct dw_record read_parties(const struct fact *f)
{
	struct dw_record r = {
		.actor = { .pid = (int32_t)fact_number(f, "actor.pid"),
			   .tid = (int32_t)fact_number(f, "actor.tid"),
			   .uid = (uint32_t)fact_number(f, "actor.uid"),
			   .gid = (uint32_t)fact_number(f, "actor.gid") },
		.subject_pid = (int32_t)fact_number(f, "subject.pid"),
		.subject_uid = (uint32_t)fact_number(f, "subject.uid"),
		.subject_gid = (uint32_t)fact_number(f, "subject.gid"),
	};

	snprintf(r.actor.name, sizeof(r.actor.name), "%s", fact_text(f, "actor.execname"));
	return r;
}

/* The last key of the object that has just been printed. */
static void add_container(struct buf *out, const struct fact *f)
{
	if (!*fact_text(f, "actor.container"))
		return;
	out->length -= strlen("}\n");
	json_key(out, "container");
	buf_add_char(out, '{');
	json_text(out, "name", fact_text(f, "actor.container"));
	json_text(out, "cgroup", fact_text(f, "actor.cgroup"));
	json_number(out, "jid", fact_number(f, "actor.jid"));
	buf_add_char(out, '}');
	json_end(out);
}

void output_event_fact(struct output *o, const struct fact *f, uint64_t wall_ns)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct dw_record record = read_parties(f);
	struct clause clause = { .profile = fact_text(f, "profile"), .is_event = true };
	struct probe probe = read_probe(&a, f);
	const char *details = fact_text(f, "details");
	struct event *e = &o->event;
	uint64_t before = o->count;

	e->record = &record;
	e->clause = &clause;
	e->probe = &probe;
	e->wall_ns = wall_ns;
	e->details.length = e->field_count = 0;
	/* They were escaped when they were recorded, but a file can hold anything. */
	buf_add_escaped_but(&e->details, details, strlen(details), "\\");
	e->reason = fact_text(f, "explanation");
	read_fields(&a, e, f);
	o->json_head.clause = NULL;
	output_event(o, e);
	if (o->json && o->count > before)
		add_container(&o->sink.pending, f);
}
