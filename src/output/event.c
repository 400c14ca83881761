#include "output/event.h"

#include "output/aggregation/printa.h"
#include "output/notice.h"
#include "output/script/dtrace.h"
#include "output/script/trace.h"
#include "output/system.h"

static void add_field(struct event *e, struct cursor *c, const struct action *a)
{
	const struct item *item = &a->items.at[0];
	struct value v = read_item(c, item);
	size_t start = e->values.length;

	if (e->field_count == MAX_FIELDS)
		return;

	struct field *f = &e->fields[e->field_count++];
	bool is_number = item->type->kind == TY_INT;

	if (is_plain_text(item)) {
		*f = (struct field){ a->name, false, v.bytes, 0, v.length };
		return;
	}
	if (!is_number)
		buf_add(&e->values, v.bytes, v.length);
	else if (item->type->is_signed)
		buf_add_signed(&e->values, (int64_t)v.number);
	else
		buf_add_unsigned(&e->values, v.number);
	*f = (struct field){ a->name, is_number, NULL, start, e->values.length - start };
}

static void add_relative(struct event *e, const struct dw_who *who, const char *args)
{
	e->family[e->family_count++] = (struct relative){ *who, e->values.length, strlen(args) };
	buf_add_text(&e->values, args);
}

/* The tree ends where dwatch's pid namespace does. */
static void add_family(struct event *e, struct cursor *c, const struct action *a)
{
	add_relative(e, &e->record->actor, read_item(c, &a->items.at[0]).bytes);

	struct value rows = read_item(c, &a->items.at[1]);

	for (size_t i = 0; i < MIN(rows.length / sizeof(struct dw_who), DW_MAX_ANCESTORS); i++) {
		struct dw_who who;

		memcpy(&who, rows.bytes + i * sizeof(who), sizeof(who));
		if (who.pid == DW_PID_OUTSIDE)
			break;
		add_relative(e, &who, c->names->args(c->names, &who));
	}
}

static void add_frame_lines(struct event *e, const struct stack *s)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	bool is_kernel = s->kernel.length;

	buf_add_char(&e->details, '\n');
	each_frame(frame, is_kernel ? &s->kernel : &s->user) {
		text.length = 0;
		if (e->layout->is_dtrace)
			dtrace_add_frame(&text, frame, strlen(frame), is_kernel);
		else
			buf_add_text(&text, frame);
		buf_fill(&e->details, ' ', layout_frame_indent(e->layout));
		buf_add_escaped(&e->details, text.data, text.length);
		buf_add_char(&e->details, '\n');
	}
}

/* An event has its stack under it. A plain clause prints one where it asks for it. */
static void add_stack(struct event *e, struct cursor *c, const struct action *a)
{
	CLEANUP(stack_free) struct stack alone = { 0 };
	struct value v = read_item(c, &a->items.at[0]);
	unsigned depth = a->items.at[0].type->depth;

	c->names->add_frames(&e->stack, v.bytes, v.length, depth);
	if (clause_is_event(e->clause, e->layout))
		return;
	c->names->add_frames(&alone, v.bytes, v.length, depth);
	if (e->layout->is_dtrace || e->layout->has_stack_indent) {
		add_frame_lines(e, &alone);
		return;
	}
	if (e->details.length && e->details.data[e->details.length - 1] != '\n')
		buf_add_char(&e->details, '\n');
	stack_add_text(&e->details, &alone);
}

static void add_command(struct event *e, struct cursor *c, const struct action *a)
{
	struct command_head head = { e->details.length, a->kind };

	buf_add(&e->commands, &head, sizeof(head));
	if (a->kind == ACTION_SYSTEM) {
		system_add(&e->commands, c, a);
		return;
	}

	size_t start = e->commands.length;

	print_items(&e->commands, c, a);
	e->commands.length = start + strlen(buf_text(&e->commands) + start) + 1;
}

static void set_option(struct event *e, struct cursor *c, const struct action *a)
{
	CLEANUP(buf_free) struct buf safe = { 0 };
	struct value name = read_item(c, &a->items.at[0]), value = read_item(c, &a->items.at[1]);
	const char *wrong = "is no option that can change while a script runs";

	layout_set(e->layout, name.bytes, value.bytes, true, &wrong);
	buf_add_escaped(&safe, name.bytes, name.length);
	if (wrong)
		notice_warn("setopt() has no effect: '%s' %s", buf_text(&safe), wrong);
}

static void take_other_action(struct event *e, struct cursor *c, const struct action *a)
{
	switch (a->kind) {
	case ACTION_MEASURE:
		e->histogram = a->aggregations.at[0];
		e->measure = (int64_t)read_item(c, &a->items.at[0]).number;
		break;
	case ACTION_SYSTEM:
	case ACTION_FREOPEN:
	case ACTION_FTRUNCATE:
		add_command(e, c, a);
		break;
	case ACTION_TRACE:
		trace_add(&e->details, c, a, e->layout);
		break;
	case ACTION_TRACEMEM:
		tracemem_add(&e->details, c, a);
		break;
	case ACTION_PRINT:
		print_add(&e->details, c, a);
		break;
	case ACTION_SETOPT:
		set_option(e, c, a);
		break;
	case ACTION_SPECULATE:
		read_item(c, a->items.at);
		break;
	case ACTION_COMMIT:
	case ACTION_DISCARD:
		speculations_close(e->speculations, read_item(c, a->items.at).number,
				   a->kind == ACTION_COMMIT);
		e->is_silent = a->kind == ACTION_COMMIT || !e->clause->has_recorded;
		break;
	case ACTION_STACK:
		add_stack(e, c, a);
		break;
	case ACTION_EXPLAIN:
		if (a->items.at[0].type->deferred)
			e->snapshot = cursor_number(c).number;
		else
			e->reason = read_item(c, &a->items.at[0]).bytes;
		break;
	case ACTION_ANCESTRY:
		add_family(e, c, a);
		break;
	default:
		printa_act(e->printa, &e->details, c, a);
	}
}

void event_decode(struct event *e, const struct program *p, const struct dw_record *r,
		  struct names *names)
{
	struct cursor c = { (const char *)(r + 1), (const char *)r + r->header.length, r, names,
			    &e->scratch };

	e->record = r;
	e->names = names;
	e->clause = p->clauses.at[r->header.clause];
	e->probe = class_probe(e->clause->class, r->header.probe);
	e->details.length = e->values.length = e->field_count = e->family_count = 0;
	stack_clear(&e->stack);
	e->commands.length = 0;
	e->histogram = NULL;
	e->snapshot = 0;
	e->reason = NULL;
	e->is_silent = false;
	while (c.at + sizeof(uint16_t) <= c.end) {
		uint16_t number;

		memcpy(&number, c.at, sizeof(number));
		c.at += sizeof(number);
		if (number >= p->actions.count)
			break;

		const struct action *a = &p->actions.at[number];

		/* Nearly all actions are of these two kinds, and a branch is cheaper than a switch.
		 */
		if (a->kind == ACTION_FIELD)
			add_field(e, &c, a);
		else if (a->kind == ACTION_PRINTF)
			print_items(&e->details, &c, a);
		else
			take_other_action(e, &c, a);
	}
}

void event_free(struct event *e)
{
	buf_free(&e->details);
	buf_free(&e->values);
	buf_free(&e->commands);
	buf_free(&e->scratch);
	stack_free(&e->stack);
}

void event_add_probe(struct buf *out, const struct event *e)
{
	const char *parts[] = { e->probe->provider, e->probe->module, e->probe->function,
				e->probe->name };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (i)
			buf_add_char(out, ':');
		buf_add_text(out, parts[i]);
	}
}
