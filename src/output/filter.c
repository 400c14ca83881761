#include "output/filter.h"

#include <ctype.h>
#include <stdio.h>

/* As in ^cat or ^(cat|ls). An event's line starts with a number, so this means the name after it.
 */
static bool anchors_a_word(const char *regex)
{
	for (const char *at = regex; (at = strchr(at, '^')); at++)
		if ((at == regex || strchr("(|", at[-1])) &&
		    isalpha((unsigned char)at[1 + strspn(at + 1, "([")]))
			return true;
	return false;
}

int filters_set(struct filters *f, enum filter_kind kind, const char *regex, bool in_kernel,
		struct diag *d)
{
	struct filter *one = &f->each[kind];
	const char option[] = { '-', "pugzr"[kind], '\0' };

	if (matcher_compile(&one->matcher, option, regex, d) < 0)
		return -1;
	one->is_set = true;
	one->anchors_a_word = anchors_a_word(regex);
	one->in_kernel = in_kernel;
	f->can_reject |= !in_kernel;
	return 0;
}

void filters_free(struct filters *f)
{
	for (size_t i = 0; i < FILTER_KINDS; i++)
		if (f->each[i].is_set)
			matcher_free(&f->each[i].matcher);
	*f = (struct filters){ 0 };
}

/* Narrows `r` to the first match in it. */
static bool find(const struct matcher *regex, const char *text, struct range *r, int flags)
{
	regmatch_t m = { 0, (regoff_t)(r->end - r->start) };

	if (!matcher_find(regex, text + r->start, &m, flags))
		return false;
	*r = (struct range){ r->start + (size_t)m.rm_so, r->start + (size_t)m.rm_eo };
	return true;
}

static bool is_whole(const struct matcher *regex, const char *text, struct range r)
{
	struct range found = r;

	return find(regex, text, &found, 0) && found.start == r.start && found.end == r.end;
}

static bool search(const struct matcher *regex, struct text *t, struct range r, enum style style)
{
	struct range found = r;

	if (!find(regex, buf_text(&t->plain), &found, 0))
		return false;
	while (style != STYLE_PLAIN && found.end > found.start) {
		text_highlight(t, found, style);
		found = (struct range){ found.end, r.end };
		if (!find(regex, t->plain.data, &found, REG_NOTBOL))
			break;
	}
	return true;
}

static bool number_matches(const struct matcher *regex, long long number)
{
	char text[24];
	int length = snprintf(text, sizeof(text), "%lld", number);

	return is_whole(regex, text, (struct range){ 0, (size_t)length });
}

static bool subject_matches(const struct matcher *regex, enum filter_kind kind,
			    const struct dw_record *r)
{
	const long long numbers[] = { r->subject_pid, r->subject_uid, r->subject_gid };

	return r->subject_pid && number_matches(regex, numbers[kind]);
}

static bool line_passes(const struct filter *one, struct text *t, enum style style)
{
	size_t end = t->plain.length - 1;

	return search(&one->matcher, t, (struct range){ t->date_end + 1, end }, style) ||
	       (one->anchors_a_word && t->row_count &&
		search(&one->matcher, t, (struct range){ t->rows[0].gid.end + 1, end }, style));
}

static bool passes(const struct filter *one, enum filter_kind kind, const struct event *e,
		   struct text *t, bool highlight)
{
	if (kind == FILTER_LINE)
		return line_passes(one, t, highlight ? STYLE_FOUND : STYLE_PLAIN);

	const struct matcher *regex = &one->matcher;
	bool passed = kind != FILTER_DETAILS && subject_matches(regex, kind, e->record);

	for (const struct row *row = t->rows; row < t->rows + t->row_count; row++) {
		const struct range numbers[] = { row->pid, row->uid, row->gid };

		if (kind == FILTER_DETAILS) {
			passed |=
				search(regex, t, row->rest, highlight ? STYLE_FIELD : STYLE_PLAIN);
		} else if (is_whole(regex, buf_text(&t->plain), numbers[kind])) {
			passed = true;
			if (highlight)
				text_highlight(t, numbers[kind], STYLE_FIELD);
		}
	}
	return passed;
}

bool filters_pass(const struct filters *f, const struct event *e, struct text *t, bool highlight)
{
	for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
		const struct filter *one = &f->each[kind];
		bool exempt = one->in_kernel || (kind < FILTER_DETAILS && !e->clause->is_filtered);

		if (one->is_set && (highlight || !exempt) && !passes(one, kind, e, t, highlight) &&
		    !exempt)
			return false;
	}
	return true;
}

bool filters_pass_line(const struct filters *f, const char *line, struct buf *coloured)
{
	CLEANUP(text_free) struct text t = { 0 };
	const struct filter *one = &f->each[FILTER_LINE];

	buf_add_text(&t.plain, line);
	if (one->is_set &&
	    !search(&one->matcher, &t, (struct range){ 0, t.plain.length }, STYLE_FOUND))
		return false;
	if (coloured)
		text_add_coloured(coloured, &t);
	return true;
}

bool filters_match_number(const struct filters *f, enum filter_kind kind, int64_t number)
{
	return f->each[kind].is_set && number_matches(&f->each[kind].matcher, number);
}

bool filters_need_owners(const struct filters *f)
{
	for (enum filter_kind kind = 0; kind < FILTER_DETAILS; kind++)
		if (f->each[kind].is_set && !f->each[kind].in_kernel)
			return true;
	return false;
}

bool filters_pass_owners(const struct filters *f, const int64_t *owners)
{
	const int64_t *subject = owners + FILTER_DETAILS;

	for (enum filter_kind kind = 0; kind < FILTER_DETAILS; kind++) {
		const struct filter *one = &f->each[kind];

		if (one->is_set && !one->in_kernel &&
		    !number_matches(&one->matcher, owners[kind]) &&
		    !(subject[FILTER_PID] && number_matches(&one->matcher, subject[kind])))
			return false;
	}
	return true;
}

bool filters_pass_row(const struct filters *f, const char *text)
{
	for (enum filter_kind kind = FILTER_DETAILS; kind < FILTER_KINDS; kind++)
		if (f->each[kind].is_set &&
		    !find(&f->each[kind].matcher, text, &(struct range){ 0, strlen(text) }, 0))
			return false;
	return true;
}

static bool name_matches(const struct dw_name_filter *filter, const char *name)
{
	size_t length = strnlen((const char *)filter->mask, DW_NAME_MAX);

	do {
		if (!strncmp(name, (const char *)filter->text, length))
			return true;
	} while (filter->any_before && *name++);
	return false;
}

bool filters_pass_name(const struct dw_config *config, const char *name)
{
	for (uint32_t i = 0; i < config->name_count; i++)
		if (name_matches(&config->names[i], name))
			return true;
	return !config->name_count;
}
