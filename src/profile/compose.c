#include "profile/compose.h"

#include "base/typed.h"
#include "base/units.h"
#include "d/syntax/parse.h"

#include <ctype.h>
#include <inttypes.h>

#define WIDTH 80 /* at which a list of probes is wrapped */

struct composer {
	struct arena *arena;
	const struct request *request;
	struct buf text;
	struct source result; /* its origins; the text is copied in at the end */

	/* For the question at hand. */
	const struct profile *profile;
	strings probes;
	const char *minimum; /* what $min stands for; NULL without a knob */
};

static void note_origin(struct composer *c, const char *name, unsigned line)
{
	vec_push(c->arena, &c->result.origins, ((struct origin){ c->text.length, name, line }));
}

static void add_source(struct composer *c, const struct source *s)
{
	note_origin(c, s->name, 1);
	vec_each(o, &s->origins)
		vec_push(c->arena, &c->result.origins,
			 ((struct origin){ c->text.length + o->offset, o->name, o->line }));
	buf_add(&c->text, s->text, s->length);
	/* A comment to the end of the line must not swallow what is added next. */
	if (strstr(s->text, "//") || strstr(s->text, "#!"))
		buf_add_char(&c->text, '\n');
}

/* The question's probes. `name`, if given, replaces the last part of each. */
static void add_probes(struct composer *c, const char *name, size_t length)
{
	size_t column = 8;

	vec_each(probe, &c->probes) {
		const char *colon = strrchr(*probe, ':');
		size_t kept = !name ? strlen(*probe) : colon ? (size_t)(colon + 1 - *probe) : 0;

		column += kept + length + 2;
		if (probe != c->probes.at)
			buf_add_text(&c->text, column > WIDTH ? ",\n    " : ", ");
		if (column > WIDTH)
			column = kept + length + 6;
		buf_add(&c->text, *probe, kept);
		buf_add(&c->text, name, length);
	}
}

static size_t word_length(const char *at, const char *more)
{
	size_t length = 0;

	while (isalnum((unsigned char)at[length]) || (at[length] && strchr(more, at[length])))
		length++;
	return length;
}

/* Adds what $*, $min or $watched stands for, and returns how long it was; else 0. */
static size_t expand(struct composer *c, const char *at)
{
	size_t length = 1 + word_length(at + 1, "_");

	if (at[1] == '*') {
		buf_add_text(&c->text, c->profile->suffix);
		return 2;
	}
	if (c->minimum && length == strlen("$min") && starts_with(at, "$min")) {
		buf_add_text(&c->text, c->minimum);
		return length;
	}
	if (length != strlen("$watched") || !starts_with(at, "$watched"))
		return 0;

	const char *name = at[length] == ':' ? at + length + 1 : NULL;
	size_t name_length = name ? word_length(name, "_-*") : 0;

	add_probes(c, name, name_length);
	return length + (name ? 1 + name_length : 0);
}

static void add_span(struct composer *c, const struct source *from, struct span s)
{
	note_origin(c, from->name, place_line((struct place){ from, s.start }));
	for (const char *at = s.start; at < s.end;) {
		size_t length = *at == '$' ? expand(c, at) : 0;

		if (!length) {
			buf_add_char(&c->text, *at++);
			continue;
		}
		at += length;
		note_origin(c, from->name, place_line((struct place){ from, at }));
	}
}

static void add_test(struct composer *c)
{
	const sources *tests = &c->request->tests;
	const struct decl *own = c->profile ? profile_test(c->profile) : NULL;

	if (!own && !tests->count)
		return;
	buf_add_text(&c->text, "\n/");
	vec_each(test, tests) {
		buf_add_text(&c->text, test == tests->at ? "(" : " &&\n (");
		add_source(c, *test);
		buf_add_char(&c->text, ')');
	}
	if (!tests->count)
		add_span(c, own->place.source, own->test_text);
	buf_add_char(&c->text, '/');
}

/* -E, which check_code() has passed. */
static void add_given_details(struct composer *c)
{
	vec_each(code, &c->request->details) {
		struct diag checked = { 0 };
		bool needs_semicolon = false;

		parse_check_statements(c->arena, *code, &needs_semicolon, &checked);
		buf_add_text(&c->text, "details {\n\t");
		if (code != c->request->details.at)
			buf_add_text(&c->text, "printf(\" \");\n\t");
		add_source(c, *code);
		buf_add_text(&c->text, needs_semicolon ? ";\n}\n" : "\n}\n");
	}
}

static void add_event(struct composer *c)
{
	buf_add_text(&c->text, "\nevent ");
	add_probes(c, NULL, 0);
	add_test(c);
	buf_add_text(&c->text, ";\n");
	add_given_details(c);
	if (!c->request->details.count && !(c->profile && (profile_decl(c->profile, DECL_DETAILS) ||
							   profile_decl(c->profile, DECL_TABLE))))
		buf_add_text(&c->text, "details { printf(\"%s\", this->args0); }\n");
}

/* A knob is declared as "100 ms": its default, and the unit that its variable counts in. */
struct knob {
	const char *variable, *unit;
	uint64_t preset;
	enum measure measure;
	uint64_t scale; /* the unit, in nanoseconds or bytes */
};

static int read_knob(struct arena *a, const struct decl *decl, struct knob *k, struct diag *d)
{
	*k = (struct knob){ decl->name, knob_unit(decl), strtoull(decl->words, NULL, 10) };
	k->measure = is_time_unit(k->unit) ? MEASURE_TIME : MEASURE_SIZE;
	if (!parse_quantity(arena_printf(a, "1%s", k->unit), k->measure, 0, &k->scale))
		return place_fail(d, decl->place, "unknown unit '%s'; use us, ms, s or bytes",
				  k->unit);
	if (k->preset > INT64_MAX / k->scale)
		return place_fail(d, decl->place,
				  "this default is too large; use at most %" PRIu64 " %s",
				  INT64_MAX / k->scale, k->unit);
	return 0;
}

static int minimum_from_option(const char *given, const struct knob *k, uint64_t *value,
			       struct diag *d)
{
	const char *wrong = read_quantity(given, k->measure, k->scale, value);

	return wrong ? diag_fail(d, "--min '%s' %s", given, wrong) : 0;
}

/* A median is of all events, so --hist has no threshold unless the user sets one. */
static int minimum_from_variable(struct composer *c, const struct knob *k, uint64_t *value,
				 struct diag *d)
{
	const char *set = getenv(k->variable);
	const char *wrong = NULL;

	*value = c->request->histogram ? 0 : k->preset * k->scale;
	if (set && *skip_spaces(set))
		wrong = read_quantity(set, k->measure, k->scale, value);
	if (wrong)
		return diag_fail(
			d,
			"%s is '%s', which %s (a bare number counts in %s, as in %s=%" PRIu64 ")",
			k->variable, set, wrong, k->unit, k->variable, k->preset);
	if (*value % k->scale)
		buf_printf(&c->text, "/* %s=%" PRIu64 "%s */\n", k->variable, *value,
			   k->measure == MEASURE_TIME ? "ns" : "B");
	else
		buf_printf(&c->text, "/* %s=%" PRIu64 " */\n", k->variable, *value / k->scale);
	return 0;
}

/* Gives $min its value, or refuses the options that need a knob if the profile has none. */
static int set_minimum(struct composer *c, struct diag *d)
{
	const struct decl *decl = profile_decl(c->profile, DECL_KNOB);
	const char *given = c->request->minimum;
	struct knob k;
	uint64_t value = 0;

	if (!decl && given)
		return diag_fail(
			d, "profile %s has no threshold for --min to set; use -t to narrow it",
			c->profile->name);
	if (!decl && c->request->histogram)
		return diag_fail(d,
				 "profile %s measures no time or size for --hist; choose one with "
				 "a knob, such as slow",
				 c->profile->name);
	if (!decl)
		return 0;
	if (read_knob(c->arena, decl, &k, d) < 0 ||
	    (given ? minimum_from_option(given, &k, &value, d)
		   : minimum_from_variable(c, &k, &value, d)) < 0)
		return -1;
	c->minimum = arena_printf(c->arena, "%" PRIu64, value);
	return 0;
}

/* Whether a declaration is left out: it has done its work here, or -E takes its place. */
static bool is_left_out(const struct request *r, const struct decl *d)
{
	switch (d->kind) {
	case DECL_EXAMPLE:
	case DECL_HEADLINE:
	case DECL_NAME:
	case DECL_QUESTION:
	case DECL_TEST:
		return true;
	case DECL_KNOB:
		return !r->histogram && !r->metrics; /* which draw its measure */
	case DECL_DETAILS:
		return r->details.count;
	default:
		return false;
	}
}

/* The event goes where the first details or the table are, so that later clauses can clean up. */
static int add_profile(struct composer *c, struct diag *d)
{
	enum decl_kind last = DECL_PROFILE;
	bool has_event = profile_decl(c->profile, DECL_REPORT); /* or needs none */

	buf_printf(&c->text, "profile %s;\n", c->profile->name);
	if (set_minimum(c, d) < 0)
		return -1;
	vec_each(each, &c->profile->decls) {
		const struct decl *decl = *each;

		if ((decl->kind == DECL_DETAILS || decl->kind == DECL_TABLE) && !has_event) {
			add_event(c);
			has_event = true;
			last = DECL_DETAILS;
		}
		if (is_left_out(c->request, decl))
			continue;
		if (decl->kind != last)
			buf_add_char(&c->text, '\n');
		add_span(c, decl->place.source, decl->text);
		buf_add_char(&c->text, '\n');
		last = decl->kind;
	}
	if (!has_event)
		add_event(c);
	return 0;
}

strings question_probes(struct arena *a, const struct question *q)
{
	strings own = { 0 };

	if (q->probes.count)
		return q->probes;
	vec_each(probe, &q->profile->invocation->probes) {
		const char *star = strstr(probe->text, "$*");

		vec_push(a, &own,
			 star ? arena_printf(a, "%.*s%s%s", (int)(star - probe->text), probe->text,
					     q->profile->suffix, star + 2)
			      : probe->text);
	}
	return own;
}

static int add_question(struct composer *c, const struct question *q, struct diag *d)
{
	c->profile = q->profile;
	c->probes = question_probes(c->arena, q);
	c->minimum = NULL;
	if (c->text.length)
		buf_add_char(&c->text, '\n');
	if (c->profile)
		return add_profile(c, d);
	if (c->request->minimum)
		return diag_fail(d, "--min sets a profile's threshold; name one with -X");
	if (c->request->histogram)
		return diag_fail(
			d, "--hist draws a profile's measure; name one with -X, such as slow");
	add_event(c);
	return 0;
}

/* Each piece is parsed alone first, so that none can close the brackets that it is put in. */
static int check_code(struct composer *c, struct diag *d)
{
	const struct request *r = c->request;
	bool ignored;

	vec_each(test, &r->tests)
		if (parse_check_expression(c->arena, *test, d) < 0)
			return -1;
	vec_each(code, &r->details)
		if (parse_check_statements(c->arena, *code, &ignored, d) < 0)
			return -1;
	return 0;
}

static void add_setting(struct buf *out, const struct setting *s)
{
	buf_printf(out, "#pragma D option %s%s", s->name, s->value ? "=" : "");
	if (s->value && is_plain_word(s->value))
		buf_add_text(out, s->value);
	else if (s->value)
		lex_quote(out, s->value);
	buf_add_char(out, '\n');
}

static int add_all(struct composer *c, struct diag *d)
{
	const struct request *r = c->request;

	if (check_code(c, d) < 0)
		return -1;
	vec_each(s, &r->settings)
		add_setting(&c->text, s);
	if (r->script)
		add_source(c, r->script);
	vec_each(q, &r->questions)
		if (add_question(c, q, d) < 0)
			return -1;
	return 0;
}

const struct source *compose(struct arena *a, const struct request *r, struct diag *d)
{
	struct composer c = { a, r, .result.name = "the options" };
	struct source *s = NULL;

	if (add_all(&c, d) == 0) {
		s = arena_new(a, struct source);
		*s = c.result;
		s->text = arena_strndup(a, buf_text(&c.text), c.text.length);
		s->length = c.text.length;
	}
	buf_free(&c.text);
	return s;
}
