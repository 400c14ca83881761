/* The words of a finding that its text, its JSON and its page have in common. */
#include "report/page.h"

#include "report/extent.h"
#include "report/incidents.h"
#include "rules/phrase.h"

#define MOST_EFFECTS 2

const char *page_next(struct page *p, const struct finding *f)
{
	CLEANUP(buf_free) struct buf window = { 0 };
	const struct reporter *r = p->reporter;
	const char *next = group_phrase(&p->arena, &f->cause, PHRASE_NEXT);
	size_t length = strcspn(next, " ");
	char *profile = arena_strndup(&p->arena, next, length);
	const char *options =
		f->incident && r->replay_options ? r->replay_options(r->replay, profile) : NULL;

	if (!options)
		return next;
	incident_add_window(&window, f->incident);
	return arena_printf(&p->arena, "%s%s%s%s", profile, next + length, options,
			    buf_text(&window));
}

const char *page_times(struct page *p, const struct finding *f)
{
	CLEANUP(buf_free) struct buf times = { 0 };

	if (!f->incident)
		return NULL;
	incident_add_times(&times, f->incident, p->reporter->extent->first_us,
			   p->reporter->style.is_verbose);
	return arena_printf(&p->arena, "%s", buf_text(&times));
}

strings page_evidence(struct page *p, const struct finding *f)
{
	if (f->incident)
		return f->incident->evidence;

	const char *line = group_phrase(&p->arena, &f->cause, PHRASE_EVIDENCE);
	size_t effects = 0;
	strings lines = { 0 };

	if (*line)
		vec_push(&p->arena, &lines, line);
	vec_each(effect, &f->effects) {
		line = group_phrase(&p->arena, effect, PHRASE_EFFECT);
		if (*line && effects++ < MOST_EFFECTS)
			vec_push(&p->arena, &lines, line);
	}
	if (rule_coverage(p, f->cause.rule).is_partial)
		vec_push(&p->arena, &lines, "some events are missing, so these figures may be low");
	return lines;
}
