/* The options that keep a report: --record, --keep and --html. */
#include "cli/job.h"

#include "base/units.h"

#define USUAL_SIZE (1ULL << 30)
#define USUAL_AGE (30ULL * 86400 * NS_PER_SEC)
#define LEAST_SIZE (1ULL << 20)
#define LEAST_AGE (10 * NS_PER_SEC)
#define MOST_MINUTES 180 /* that a bare "m" can mean; 500m is a slip for 500M */

static int read_cap(const char *text, struct archive_policy *p, struct diag *d)
{
	uint64_t age, size;
	bool is_age = parse_quantity(text, MEASURE_TIME, 0, &age);
	const char *not_a_size = read_quantity(text, MEASURE_SIZE, 0, &size);

	if (is_age && !not_a_size && age > MOST_MINUTES * NS_PER_SEC * 60)
		return diag_fail(d, "--keep '%s' could mean minutes or megabytes; write min or M",
				 text);
	if (is_age && age < LEAST_AGE)
		return diag_fail(d, "--keep '%s' is too short; give 10s or more", text);
	if (!is_age && not_a_size)
		return diag_fail(d,
				 "--keep '%s' is neither a size nor a time; write it as in 500M, "
				 "1.5G, 12h or 7d, and give --keep twice for both",
				 text);
	if (!is_age && size < LEAST_SIZE)
		return diag_fail(d, "--keep '%s' is too small; give 1M or more", text);
	*(is_age ? &p->most_age : &p->most_bytes) = is_age ? age : size;
	return 0;
}

int job_read_caps(struct job *j, struct diag *d)
{
	const struct options *o = &j->options;

	j->caps = (struct archive_policy){ USUAL_SIZE, USUAL_AGE };
	if (o->keep.count && !o->record)
		return diag_fail(d, "--keep caps a recording; add --record DIR");
	vec_each(text, &o->keep)
		if (read_cap(*text, &j->caps, d) < 0)
			return -1;
	return 0;
}

bool job_is_light(const struct job *j)
{
	vec_each(q, &j->request.questions)
		for (size_t i = 0; q->profile && i < q->profile->decls.count; i++)
			if (q->profile->decls.at[i]->kind == DECL_OPTION &&
			    streq(q->profile->decls.at[i]->name, "light"))
				return true;
	return false;
}

int job_check_html(const struct job *j, struct diag *d)
{
	const struct options *o = &j->options;

	if (o->html && !j->program.report)
		return diag_fail(d, "--html draws a report; use -X triage, why, cpu or memory");
	if (o->html && streq(o->html, "-") && !o->output)
		return diag_fail(d,
				 "the page and the report would both go to standard output; give "
				 "--html a file, or send the report to one with -o");
	return 0;
}
