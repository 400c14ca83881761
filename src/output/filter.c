#include "output/filter.h"

#include <stdio.h>

int filters_set(struct filters *f, enum filter_kind kind, const char *regex, bool in_kernel,
		struct diag *d)
{
	struct filter *one = &f->each[kind];
	const char option[] = { '-', "pugzr"[kind], '\0' };

	if (matcher_compile(&one->matcher, option, regex, d) < 0)
		return -1;
	one->is_set = true;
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

static bool passes(const struct matcher *regex, enum filter_kind kind, const struct event *e,
		   struct text *t, bool highlight)
{
	if (kind == FILTER_LINE)
		return search(regex, t, (struct range){ t->date_end + 1, t->plain.length - 1 },
			      highlight ? STYLE_FOUND : STYLE_PLAIN);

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

		if (one->is_set && (highlight || !exempt) &&
		    !passes(&one->matcher, kind, e, t, highlight) && !exempt)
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
