#include "run/collector.h"

#include "fact/mask.h"
#include "output/cursor.h"
#include "report/event_fact.h"
#include "system/file.h"
#include "system/process.h"

#include <sys/utsname.h>
#include <unistd.h>

#define NS_PER_US 1000
#define LEAST_CLOCK_STEP (100 * (int64_t)NS_PER_MS)
#define BOOT_ID_LENGTH 36

static int64_t since_start(const struct collector *c, uint64_t time)
{
	return time > c->began ? (int64_t)(time - c->began) : 0;
}

/* The values in `stacks` join the fact unmasked: they hold only names from code, of which
 * Session::get would be taken for a secret. */
static void send_masked(const struct collector *c, struct fact *f, const struct fact *stacks)
{
	CLEANUP(arena_release) struct arena a = { 0 };

	fact_mask(f, &a);
	for (size_t i = 0; stacks && i < stacks->count; i++)
		fact_set_text(f, stacks->values[i].name, stacks->values[i].text);
	fact_send(c->to, f);
}

static void begin_dated(const struct collector *c, struct fact *f, const char *kind, uint64_t now)
{
	fact_begin(f, kind, since_start(c, now));
	fact_set_number(f, "wall_us", (int64_t)((now + c->wall_offset) / NS_PER_US));
}

static void send_gap(const struct collector *c, const char *kind, const char *of,
		     const char *reason)
{
	struct fact f;

	fact_begin(&f, kind, since_start(c, now_ns()));
	fact_set_text(&f, "of", of);
	fact_set_text(&f, "reason", reason);
	fact_send(c->to, &f);
}

static void send_left_out(const struct collector *c, const char *of)
{
	struct fact f;

	fact_begin(&f, FACT_UNSEEN, since_start(c, now_ns()));
	fact_set_text(&f, "of", of);
	fact_set_text(&f, "reason", "the light recorder hooks no calls or packets");
	fact_set_number(&f, "needs_closer_look", true);
	fact_send(c->to, &f);
}

static void send_if_unseen(const struct collector *c, const struct fact_kind *kind)
{
	vec_each(provider, &kind->providers) {
		const char *why = tracer_why_absent(c->tracer, *provider);

		if (why) {
			send_gap(c, FACT_UNSEEN, kind->name, why);
			return;
		}
	}
	vec_each(probe, &kind->probes) {
		if (tracer_needs_closer_look(c->tracer, *probe)) {
			send_left_out(c, kind->name);
			return;
		}
	}
}

void collector_send_process_tree(struct collector *c, int root, struct fact_sink to)
{
	CLEANUP(hash_free) struct hash sent = { 0 };
	int64_t time = since_start(c, now_ns());
	size_t count;
	struct process_entry *all = process_list(&count);
	struct fact f;

	for (struct process_entry *p = all; p < all + count; p++) {
		if (root && p->pid != root && !hash_find(&sent, &p->parent, sizeof(p->parent)))
			continue;
		hash_insert(&sent, &p->pid, sizeof(p->pid), p);
		fact_begin(&f, FACT_BIRTH, time);
		fact_set_number(&f, "pid", p->pid);
		fact_set_number(&f, "parent_pid", p->parent);
		fact_set_number(&f, "is_old", true);
		fact_send(to, &f);
	}
	free(all);
}

bool collector_clock_has_stepped(const struct collector *c)
{
	return llabs((long long)(wall_offset_ns() - c->wall_offset)) >= LEAST_CLOCK_STEP;
}

void collector_follow_clock(struct collector *c)
{
	struct fact f;

	c->wall_offset = wall_offset_ns();
	begin_dated(c, &f, FACT_CLOCK, now_ns());
	fact_send(c->to, &f);
}

void collector_send_event(void *collector, struct event *e)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct collector *c = collector;
	struct fact f;

	fact_begin(&f, FACT_EVENT, since_start(c, e->record->header.time));
	event_to_fact(&a, e, &f);
	send_masked(c, &f, NULL);
}

static bool has_events_in_closer_looks(const struct collector *c, const char *profile)
{
	vec_each(clause, &c->output->program->clauses) {
		if (!(*clause)->is_event || !(*clause)->profile ||
		    !streq((*clause)->profile, profile))
			continue;
		vec_each(probe, &(*clause)->class->probes)
			if (tracer_needs_closer_look(c->tracer, *probe))
				return true;
	}
	return false;
}

/* Which run of dwatch this is, and which of its profiles print events. */
static void identify_run(const struct collector *c, struct arena *a, struct fact *f)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	const struct program *p = c->output->program;

	file_read("/proc/sys/kernel/random/boot_id", BOOT_ID_LENGTH, &text);
	fact_set_text(f, "boot_id", arena_printf(a, "%.*s", BOOT_ID_LENGTH, buf_text(&text)));
	fact_set_number(f, "run", (int64_t)(c->began / NS_PER_US));
	text.length = 0;
	vec_each(clause, &p->clauses)
		if ((*clause)->is_event && (*clause)->profile &&
		    !has_word(buf_text(&text), (*clause)->profile))
			buf_printf(&text, "%s%s", text.length ? " " : "", (*clause)->profile);
	fact_set_text(f, "events", arena_printf(a, "%s", buf_text(&text)));
}

static void identify_machine(struct arena *a, struct fact *f)
{
	struct utsname *machine = arena_new(a, struct utsname);

	uname(machine);
	fact_set_text(f, "host", machine->nodename);
	fact_set_text(f, "kernel", machine->release);
	fact_set_text(f, "architecture", machine->machine);
	fact_set_text(f, "dwatch", VERSION);
}

/* A line leaves out what is 0, so only this tells a later release which columns there were. */
static void list_kinds(const struct report *r, struct arena *a, struct fact *f)
{
	CLEANUP(buf_free) struct buf kinds = { 0 }, columns = { 0 };

	vec_each(kind, &r->kinds) {
		if ((*kind)->input)
			continue;
		buf_printf(&kinds, "%s%s", kinds.length ? " " : "", (*kind)->name);
		buf_printf(&columns, "%s(", (*kind)->name);
		vec_each(field, &(*kind)->fields)
			if (!strchr(field->name, '.'))
				buf_printf(&columns, "%s%s", field == (*kind)->fields.at ? "" : " ",
					   field->name);
		buf_add_char(&columns, ')');
	}
	fact_set_text(f, "kinds", arena_printf(a, "%s", buf_text(&kinds)));
	fact_set_text(f, "columns", arena_printf(a, "%s", buf_text(&columns)));
}

void collector_start(struct collector *c, const char *scope, bool is_periodic)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const struct report *r = c->output->program->report;
	const struct dw_config *config = tracer_config(c->tracer);
	struct fact f;

	c->began = now_ns();
	c->wall_offset = wall_offset_ns();
	c->lost_before = xcalloc(r->kinds.count + 1, sizeof(*c->lost_before));
	vec_each(kind, &r->kinds)
		if ((*kind)->rows)
			c->output->aggs.each[(*kind)->rows->number].is_of_fact = true;
	begin_dated(c, &f, FACT_WATCH, c->began);
	fact_set_text(&f, "profile", r->profile ? r->profile : "");
	fact_set_text(&f, "scope", scope);
	fact_set_number(&f, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	fact_set_number(&f, "jid", config->pidns);
	fact_set_number(&f, "is_periodic", is_periodic);
	fact_set_number(&f, "is_filtered",
			config->filters || filters_need_owners(c->output->filters));
	fact_set_number(&f, "command_pid", config->filters == DW_FILTER_RUN ? config->child : 0);
	list_kinds(r, &a, &f);
	identify_machine(&a, &f);
	identify_run(c, &a, &f);
	send_masked(c, &f, NULL);
	vec_each(kind, &r->kinds)
		send_if_unseen(c, *kind);
	vec_each(profile, &c->output->program->profiles)
		if (has_events_in_closer_looks(c, *profile))
			send_left_out(c, arena_printf(&a, FACT_EVENT ".%s", *profile));
}

/* The id of a party's cgroup means nothing elsewhere, so its names take its place. */
static void set_number(struct collector *c, struct arena *a, struct fact *f, const char *name,
		       int64_t number)
{
	const char *dot = strchr(name, '.');

	if (!dot || !streq(dot, ".cgroup_id")) {
		fact_set_number(f, name, number);
		return;
	}

	CLEANUP(buf_free) struct buf container = { 0 };
	const struct known_cgroup *k = c->output->names->cgroup(c->output->names, (uint64_t)number);
	int role = (int)(dot - name);

	if (k->is_container)
		container_add_full_name(&container, &k->container);
	fact_set_text(f, arena_printf(a, "%.*s.cgroup", role, name),
		      arena_printf(a, "%s", k->path ? k->path : ""));
	fact_set_text(f, arena_printf(a, "%.*s.container", role, name),
		      arena_printf(a, "%s", buf_text(&container)));
}

static bool passes_filters(const struct collector *c, const struct dw_record *r)
{
	const int64_t owners[OWNER_KEYS] = { r->actor.pid,   r->actor.uid,   r->actor.gid,
					     r->subject_pid, r->subject_uid, r->subject_gid };

	return filters_pass_owners(c->output->filters, owners);
}

static const char *read_frames(struct cursor *c, struct arena *a, const struct type *t)
{
	struct deferred_value v = { cursor_number(c).number, .depth = t->depth };

	c->scratch->length = 0;
	t->deferred->render_frames(c->scratch, &v);
	return arena_strndup(a, buf_text(c->scratch), c->scratch->length);
}

void collector_send_record(struct collector *c, const struct dw_record *r)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const struct program *p = c->output->program;
	const struct clause *clause = p->clauses.at[r->header.clause];
	struct cursor cursor = { (const char *)(r + 1), (const char *)r + r->header.length, r,
				 c->output->names, &c->scratch };
	struct fact f, stacks;
	uint16_t action;
	bool is_left_out = clause->is_filtered && !passes_filters(c, r);

	if (is_left_out && !clause->takes_anyone)
		return;
	fact_begin(&f, clause->fact->name, since_start(c, r->header.time));
	fact_begin(&stacks, f.kind, f.time);
	vec_each(field, &clause->fact->fields) {
		cursor_take(&cursor, &action, sizeof(action));

		const struct item *item = &p->actions.at[action].items.at[0];

		if (type_is_stack(item->type)) {
			fact_set_text(&stacks, field->name, read_frames(&cursor, &a, item->type));
			continue;
		}

		struct value v = read_item(&cursor, item);

		if (field->type->kind == TY_STRING)
			fact_set_text(&f, field->name, arena_strndup(&a, v.bytes, v.length));
		else
			set_number(c, &a, &f, field->name,
				   v.length ? strtoll(v.bytes, NULL, 10) : (int64_t)v.number);
	}
	if (is_left_out && fact_number(&f, "is_victim"))
		fact_set_number(&f, "is_victim", false);
	send_masked(c, &f, &stacks);
}

static void send_row(struct collector *c, const struct fact_kind *kind,
		     const struct agg_table *rows, const struct agg_row *row)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const struct fact_field *field = kind->fields.at;
	struct fact f, stacks;

	fact_begin(&f, kind->name, since_start(c, c->output->aggs.collected));
	fact_begin(&stacks, f.kind, f.time);
	vec_each(column, &kind->rows->columns) {
		bool is_text = field->type->kind == TY_STRING;
		const char *name = field++->name;
		size_t i = column->index;

		if (column->is_key && type_is_stack(kind->rows->keys.at[i]))
			fact_set_text(&stacks, name, row->keys[i].text);
		else if (column->is_key && row->keys[i].text && !is_text)
			fact_set_number(&f, name, strtoll(row->keys[i].text, NULL, 10));
		else if (column->is_key && row->keys[i].text)
			fact_set_text(&f, name, row->keys[i].text);
		else if (column->is_key)
			set_number(c, &a, &f, name, (int64_t)row->keys[i].number);
		else
			fact_set_number(&f, name, agg_value(rows, row, i));
		if (column->is_key || kind->rows->summaries.at[i].kind != SUMMARY_AVG)
			continue;

		const uint64_t *count_and_sum = row->words + kind->rows->summaries.at[i].word;

		fact_set_number(&f, field++->name, (int64_t)count_and_sum[1]);
		fact_set_number(&f, field++->name, (int64_t)count_and_sum[0]);
	}
	send_masked(c, &f, &stacks);
}

loss_list collector_losses(const struct collector *c, struct arena *a)
{
	loss_list all = { 0 };

	for (const struct provider *p; (p = tracer_provider(c->tracer, all.count));)
		vec_push(a, &all,
			 ((struct provider_losses){ p->name, tracer_losses(c->tracer, p) }));
	return all;
}

static void send_losses(struct collector *c)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const struct report *r = c->output->program->report;
	loss_list all = collector_losses(c, &a);

	for (size_t i = 0; i < r->kinds.count; i++) {
		struct dw_losses now = losses_of_fact(&all, r->kinds.at[i], &c->output->aggs);
		const char *lost = losses_describe(&a, &c->lost_before[i], &now);

		if (lost && !r->kinds.at[i]->input)
			send_gap(c, FACT_LOSS, r->kinds.at[i]->name, lost);
	}

	uint64_t lost_events = tracer_losses(c->tracer, NULL).of[DW_LOSS_EVENT];

	if (c->output->record_event && lost_events > c->lost_events)
		send_gap(c, FACT_LOSS, FACT_EVENT, "lost events");
	c->lost_events = lost_events;
}

void collector_send_sums(struct collector *c)
{
	aggs_collect(&c->output->aggs);
	vec_each(kind, &c->output->program->report->kinds) {
		if (!(*kind)->rows)
			continue;

		struct agg_table *rows = &c->output->aggs.each[(*kind)->rows->number];

		for (size_t i = 0; i < rows->count; i++)
			send_row(c, *kind, rows, rows->rows[i]);
		agg_keep(rows, 0);
	}
	send_losses(c);
}

void collector_end_interval(struct collector *c)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const struct report *r = c->output->program->report;
	loss_list all = collector_losses(c, &a); /* first, so that none falls between intervals */
	uint64_t now = now_ns();
	struct fact f;

	collector_send_sums(c);
	for (size_t i = 0; i < r->kinds.count; i++)
		c->lost_before[i] = losses_of_fact(&all, r->kinds.at[i], &c->output->aggs);
	begin_dated(c, &f, FACT_END, now);
	fact_send(c->to, &f);
}

void collector_free(struct collector *c)
{
	free(c->lost_before);
	buf_free(&c->scratch);
}
