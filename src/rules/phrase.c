#include "rules/phrase.h"

#include <inttypes.h>

void add_integer(struct buf *out, const struct type *t, int64_t number)
{
	if (t->is_signed)
		buf_add_signed(out, number);
	else
		buf_add_unsigned(out, (uint64_t)number);
}

static void add_time(struct buf *out, int64_t ns)
{
	if (ns >= (int64_t)(600 * NS_PER_SEC))
		buf_printf(out, "%" PRId64 " min", ns / (int64_t)(60 * NS_PER_SEC));
	else if (ns >= (int64_t)NS_PER_SEC)
		buf_printf(out, "%.1f s", (double)ns / 1e9);
	else
		buf_printf(out, "%.*f ms", ns < (int64_t)(10 * NS_PER_MS), (double)ns / 1e6);
}

static void add_percent(struct buf *out, int64_t part, int64_t whole)
{
	buf_printf(out, "%.1f%%", whole > 0 ? 100.0 * (double)part / (double)whole : 0);
}

/* A name that cannot be typed is matched by its start, as -k allows. */
static void add_shell_word(struct buf *out, const char *text)
{
	CLEANUP(buf_free) struct buf escaped = { 0 };
	size_t length = 0;

	buf_add_escaped(&escaped, text, strlen(text));
	while (text[length] && text[length] != '\\' && text[length] == escaped.data[length])
		length++;
	if (*text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
					"0123456789_-.:/+@")]) {
		buf_add_text(out, text);
		return;
	}
	buf_add_char(out, '\'');
	for (size_t i = 0; i < length; i++)
		buf_add(out, text[i] == '\'' ? "'\\''" : text + i, text[i] == '\'' ? 4 : 1);
	buf_add_text(out, text[length] || !length ? "*'" : "'");
}

const char *group_phrase(struct arena *a, const struct group *g, enum phrase_kind kind)
{
	CLEANUP(buf_free) struct buf out = { 0 };

	vec_each(part, &g->rule->phrases[kind]) {
		const struct term_value *v = &g->values[part->value];

		if (!group_passes(g, part->guard, NULL))
			continue;
		buf_add_text(&out, part->text);
		if (part->shown == SHOWN_TIME)
			add_time(&out, v->number);
		else if (part->shown == SHOWN_SIZE)
			buf_printf(&out, "%.1f MB", (double)v->number / (1 << 20));
		else if (part->shown == SHOWN_PERCENT)
			add_percent(&out, v->number, group_watched(g));
		else if (part->shown && !v->text)
			add_integer(&out, rule_value_type(g->rule, part->value), v->number);
		else if (part->shown && kind == PHRASE_NEXT)
			add_shell_word(&out, v->text);
		else if (part->shown)
			buf_add_escaped(&out, v->text, strlen(v->text));
	}
	return arena_printf(a, "%s", buf_text(&out));
}
