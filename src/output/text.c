#include "output/text.h"

static struct range add_number(struct buf *b, int64_t n)
{
	struct range r = { b->length };

	buf_add_signed(b, n);
	r.end = b->length;
	return r;
}

/* No user or group has the highest id, which stands for one that is not known. */
static struct range add_id(struct buf *b, uint32_t id)
{
	return add_number(b, id == UINT32_MAX ? -1 : (int64_t)id);
}

static void add_owner(struct buf *b, struct row *row, const struct dw_who *who)
{
	row->uid = add_id(b, who->uid);
	buf_add_char(b, '.');
	row->gid = add_id(b, who->gid);
	buf_add_char(b, ' ');
}

static void add_flow(struct buf *b, const struct event *e)
{
	CLEANUP(buf_free) struct buf probe = { 0 };
	const char *name = e->probe->name;

	buf_add_text(b, has_word("entry start", name)	? "-> "
			: has_word("return done", name) ? "<- "
							: " | ");
	event_add_probe(&probe, e);
	buf_add_escaped(b, probe.data, probe.length); /* a traced program names its functions */
	buf_add_char(b, ' ');
}

static void add_tree(struct text *t, const struct event *e)
{
	struct buf *b = &t->plain;

	for (size_t depth = 0; depth < e->family_count; depth++) {
		const struct relative *r = &e->family[e->family_count - 1 - depth];
		struct row *row = &t->rows[t->row_count++];

		buf_fill(b, ' ', depth ? 2 * depth : 1);
		buf_add_text(b, depth ? "\\-+= " : "-+= ");
		for (int limit = 10000; limit > 1 && r->who.pid >= 0 && r->who.pid < limit;
		     limit /= 10)
			buf_add_char(b, '0');
		row->pid = add_number(b, r->who.pid);
		buf_add_char(b, ' ');
		add_owner(b, row, &r->who);
		row->rest.start = b->length;
		buf_add_escaped(b, e->values.data + r->start, r->length);
		row->rest.end = b->length;
		buf_add_char(b, '\n');
	}
}

/* The date and the tag of the previous line are reused if they are the same. */
static void set_tag(struct text *t, const struct event *e)
{
	const struct dw_who *actor = &e->record->actor;
	uint64_t second = e->wall_ns / NS_PER_SEC;
	struct buf *b = &t->plain;
	struct row *row = t->rows;

	if (t->tag_end && second == t->second && memcmp(actor, &t->actor, sizeof(*actor)) == 0) {
		b->length = row->rest.start;
		return;
	}
	t->second = second;
	t->actor = *actor;
	b->length = 0;
	add_date(b, e->wall_ns);
	t->date_end = b->length;
	buf_add_char(b, ' ');
	add_owner(b, row, actor);
	buf_add_escaped(b, actor->name, strnlen(actor->name, DW_NAME_MAX));
	buf_add_char(b, '[');
	row->pid = add_number(b, actor->pid);
	buf_add(b, "]: ", 3);
	t->tag_end = b->length - 2;
	row->rest.start = b->length;
}

void text_format(struct text *t, const struct event *e, const struct text_style *style)
{
	struct buf *b = &t->plain;

	t->styles.length = 0;
	t->row_count = 1;
	set_tag(t, e);
	if (style->name_profile && e->clause->profile) {
		buf_add_char(b, '[');
		buf_add_text(b, e->clause->profile);
		buf_add(b, "] ", 2);
	}
	if (style->flow)
		add_flow(b, e);
	buf_add(b, e->details.data, event_details_length(e));
	t->rows[0].rest.end = b->length;
	if (e->reason && *e->reason) {
		buf_add(b, "; ", 2);
		buf_add_escaped(b, e->reason, strlen(e->reason));
	}
	t->line_end = b->length;
	buf_add_char(b, '\n');
	add_tree(t, e);
	if (e->stack.is_asked_for)
		stack_add_text(b, &e->stack);
}

void text_highlight(struct text *t, struct range r, enum style style)
{
	buf_fill(&t->styles, STYLE_PLAIN, t->plain.length - t->styles.length);
	memset(t->styles.data + r.start, (int)style, r.end - r.start);
}

void text_add_coloured(struct buf *out, struct text *t)
{
	static const char *const on[] = { "", "\033[32m", "\033[31;1m", "\033[7m" };
	static const char *const off[] = { "", "\033[39m", "\033[39;22m", "\033[27m" };

	text_highlight(t, (struct range){ 0, t->date_end }, STYLE_DATE);
	for (size_t start = 0, end = 0; start < t->plain.length; start = end) {
		size_t style = (size_t)t->styles.data[start];

		while (end < t->plain.length && t->styles.data[end] == t->styles.data[start])
			end++;
		buf_add_text(out, on[style]);
		buf_add(out, t->plain.data + start, end - start);
		buf_add_text(out, off[style]);
	}
}

void text_free(struct text *t)
{
	buf_free(&t->plain);
	buf_free(&t->styles);
}
