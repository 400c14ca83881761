#include "rules/phrase.h"

#include "fact/frames.h"

#include <inttypes.h>

#define NS_PER_HOUR (3600 * NS_PER_SEC)

void add_integer(struct buf *out, const struct type *t, int64_t number)
{
	if (t->is_signed)
		buf_add_signed(out, number);
	else
		buf_add_unsigned(out, (uint64_t)number);
}

void add_time(struct buf *out, int64_t ns)
{
	if (ns >= (int64_t)(72 * NS_PER_HOUR))
		buf_printf(out, "%" PRId64 " days", ns / (int64_t)(24 * NS_PER_HOUR));
	else if (ns >= (int64_t)(2 * NS_PER_HOUR))
		buf_printf(out, "%.1f h", (double)ns / NS_PER_HOUR);
	else if (ns >= (int64_t)(600 * NS_PER_SEC))
		buf_printf(out, "%" PRId64 " min", ns / (int64_t)(60 * NS_PER_SEC));
	else if (ns >= (int64_t)NS_PER_SEC)
		buf_printf(out, "%.1f s", (double)ns / 1e9);
	else
		buf_printf(out, "%.*f ms", ns < (int64_t)(10 * NS_PER_MS), (double)ns / 1e6);
}

static void add_size(struct buf *out, int64_t bytes)
{
	double megabytes = (double)bytes / (1 << 20);

	if (megabytes >= 1024)
		buf_printf(out, "%.1f GB", megabytes / 1024);
	else
		buf_printf(out, "%.1f MB", megabytes);
}

static void add_percent(struct buf *out, int64_t part, int64_t whole)
{
	buf_printf(out, "%.1f%%", whole > 0 ? 100.0 * (double)part / (double)whole : 0);
}

/* A semicolon would part it into two frames. */
static void add_folded_text(struct buf *out, const char *text)
{
	size_t start = out->length;

	buf_add_escaped(out, text, strlen(text));
	for (char *at = buf_text(out) + start; (at = strchr(at, ';'));)
		*at = ':';
}

/* The suffixes are those by which other tools colour a flame graph. Code without a name is told by
 * its module, since each offset would be a frame of its own. */
static const char *folded_frame(struct arena *a, const struct named_frame *f)
{
	const char *file = strrchr(f->place, '/') ? strrchr(f->place, '/') + 1 : f->place;
	const char *end = strrchr(file, ':') ?: file + strlen(file);

	if (!frame_has_name(f))
		return arena_printf(a, *f->module == '[' ? "%s" : "[%s]", f->module);
	if (streq(f->module, MODULE_PYTHON))
		return arena_printf(a, "%s (%.*s)_[j]", f->function, (int)(end - file), file);
	return arena_printf(a, "%s%s", f->function,
			    streq(f->module, MODULE_KERNEL) ? "_[k]"
			    : streq(f->module, MODULE_JIT)  ? "_[j]"
							    : "");
}

static void add_folded(struct buf *out, const char *frames)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	strings names = { 0 };
	struct named_frame f;

	while (frames_next(&frames, &f)) {
		const char *name = folded_frame(&a, &f);

		if (*name != '[' || !names.count || !streq(name, names.at[names.count - 1]))
			vec_push(&a, &names, name);
	}
	while (names.count--) {
		add_folded_text(out, names.at[names.count]);
		buf_add_text(out, names.count ? ";" : "");
	}
}

/* Text is cut at the first byte that would be escaped, and ends in a * there, which -k takes for
 * the rest of a name. */
void add_shell_word(struct buf *out, const char *text)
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
			add_size(&out, v->number);
		else if (part->shown == SHOWN_PERCENT)
			add_percent(&out, v->number, group_watched(g));
		else if (part->shown && !v->text)
			add_integer(&out, rule_value_type(g->rule, part->value), v->number);
		else if (part->shown == SHOWN_FOLDED)
			add_folded(&out, v->text);
		else if (part->shown && rule_is_stacks(g->rule))
			add_folded_text(&out, v->text);
		else if (part->shown && kind == PHRASE_NEXT)
			add_shell_word(&out, v->text);
		else if (part->shown)
			buf_add_escaped(&out, v->text, strlen(v->text));
	}
	return arena_printf(a, "%s", buf_text(&out));
}
