#include "output/script/layout.h"

#include "base/units.h"

#define AT(member) offsetof(struct output_layout, member)
#define FRAME_INDENT 14
#define MAX_INDENT 1000

enum kind {
	FLAG,
	NUMBER,
	INDENT,
	RATE, /* dwatch reads the kernel's buffers as they fill, and needs none */
	ENCODING,
};

static const struct option {
	const char *name;
	enum kind kind;
	size_t offset;
} options[] = {
	{ "agghist", FLAG, AT(agg_hist) },
	{ "aggpack", FLAG, AT(agg_pack) },
	{ "aggrate", RATE },
	{ "aggsortkey", FLAG, AT(order.by_key) },
	{ "aggsortkeypos", NUMBER, AT(order.first_key) },
	{ "aggsortpos", NUMBER, AT(order.summary) },
	{ "aggsortrev", FLAG, AT(order.descending) },
	{ "aggzoom", FLAG, AT(agg_zoom) },
	{ "cleanrate", RATE },
	{ "encoding", ENCODING },
	{ "flow", FLAG, AT(flow) },
	{ "flowindent", FLAG, AT(flow) },
	{ "quiet", FLAG, AT(quiet) },
	{ "stackindent", INDENT, AT(stack_indent) },
	{ "statusrate", RATE },
	{ "switchrate", RATE },
};

const char *layout_option(size_t index)
{
	return index < ARRAY_SIZE(options) ? options[index].name : NULL;
}

static const char *set_flag(bool *flag, const char *value, bool is_running)
{
	bool is_on = !value || has_word("1 yes on true set enable enabled", value);

	if (value && !is_running)
		return "takes no value; name it alone to turn it on, or remove the line";
	if (!is_on && !has_word("0 no off false unset disable disabled", value))
		return "takes true or false";
	*flag = is_on;
	return NULL;
}

static const char *set(struct output_layout *l, const struct option *o, const char *value)
{
	uint64_t number;

	if (o->kind == RATE)
		return read_period(value, &number);
	if (o->kind == ENCODING) {
		l->is_ascii = streq(value, "ascii");
		return has_word("ascii utf8", value) ? NULL : "takes ascii or utf8";
	}
	if (!parse_digits(value, &number) || number > UINT32_MAX)
		return "takes a number, in digits only";
	*(uint32_t *)((char *)l + o->offset) = (uint32_t)number;
	l->has_stack_indent |= o->kind == INDENT;
	return NULL;
}

bool layout_set(struct output_layout *l, const char *name, const char *value, bool is_running,
		const char **wrong)
{
	for (const struct option *o = options; o < options + ARRAY_SIZE(options); o++) {
		if (!streq(o->name, name))
			continue;
		*wrong = o->kind == FLAG ? set_flag((bool *)l + o->offset, value, is_running)
					 : set(l, o, value ? value : "");
		return true;
	}
	return false;
}

size_t layout_frame_indent(const struct output_layout *l)
{
	return l->has_stack_indent ? MIN(l->stack_indent, MAX_INDENT) : FRAME_INDENT;
}
