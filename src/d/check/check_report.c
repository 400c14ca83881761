/* A report: its rules' rows in the kernel, and their terms and phrases. */
#include "d/check/checker.h"

static const char *const extra_names[EXTRAS] = { "watched", "others" };
static const char *const phrase_names[PHRASE_KINDS] = { "summary", "evidence", "effect", "next" };

static struct rule *rule_named(const struct report *r, const char *name)
{
	vec_each(rule, &r->rules)
		if (streq((*rule)->decl->name, name))
			return *rule;
	return NULL;
}

void declare_report(struct checker *c, const struct decl *d)
{
	struct report *r = arena_new(c->arena, struct report);

	if (c->program->report)
		check_fail(c, d, "a run makes only one report; leave this one or the other out");
	*r = (struct report){ c->space->profile, d->number };
	vec_each(topic, &d->children)
		vec_push(c->arena, &r->topics, ((struct topic){ (*topic)->name, (*topic)->words }));
	c->program->report = r;
}

void declare_finding(struct checker *c, const struct bound *b)
{
	const struct decl *d = b->decl;
	struct report *r = c->program->report;
	struct rule *rule = arena_new(c->arena, struct rule);

	if (!r)
		check_fail(c, d, "a finding belongs to a report; declare that first");
	if (rule_named(r, d->name))
		check_fail(c, d, "there is a finding '%s' already; rename one", d->name);
	*rule = (struct rule){ d, r->rules.count };
	while (rule->topic < r->topics.count &&
	       !streq(r->topics.at[rule->topic].question, d->words))
		rule->topic++;
	if (rule->topic == r->topics.count)
		check_fail(c, d, "the report has no topic '%s'; add it there", d->words);
	vec_each(p, &b->probes)
		if (p == b->probes.at || (*p)->owner != p[-1]->owner)
			vec_push(c->arena, &r->topics.at[rule->topic].providers, (*p)->owner);
	vec_push(c->arena, &r->rules, rule);
}

void check_finding(struct checker *c, const struct decl *d, nodes *out)
{
	struct aggregation *rows;
	struct node *update = check_columns(c, d, d->name, &rows);

	rule_named(c->program->report, d->name)->rows = rows;
	vec_push(c->arena, out, update);
	vec_each(part, &d->children)
		if ((*part)->kind == DECL_PART && streq((*part)->name, "measure") &&
		    c->world->wants_metrics)
			check_meter(c, METER_TIME, d->words, (*part)->value, out);
}

/* SIZE_MAX if there is none. */
static size_t value_named(const struct rule *rule, const char *name)
{
	for (size_t i = 0; i < rule->rows->columns.count; i++)
		if (streq(rule->rows->columns.at[i].decl->name, name))
			return i;
	for (size_t i = 0; i < EXTRAS; i++)
		if (streq(extra_names[i], name))
			return rule->rows->columns.count + i;
	return SIZE_MAX;
}

static const struct type *value_type(const struct rule *rule, size_t value)
{
	const struct aggregation *a = rule->rows;

	if (value >= a->columns.count || !a->columns.at[value].is_key)
		return &type_long;

	const struct type *t = a->keys.at[a->columns.at[value].index];

	return t->late || type_is_text(t) ? NULL : &type_long;
}

/* A term's type is NULL if it is text. */
static struct node *term(struct checker *c, const struct node *n, const struct rule *rule,
			 const struct rule *cause)
{
	struct node *out = arena_new(c->arena, struct node);
	bool of_cause =
		cause && n->kind == N_MEMBER && n->a->kind == N_NAME && streq(n->a->text, "cause");
	size_t value = of_cause || n->kind == N_NAME ? value_named(of_cause ? cause : rule, n->text)
						     : SIZE_MAX;

	if (of_cause && value == SIZE_MAX)
		check_fail(c, n, "finding %s has no column '%s'", cause->decl->name, n->text);
	if (value != SIZE_MAX) {
		*out = (struct node){ N_VARIABLE, .op = of_cause, .number = value,
				      .type = value_type(of_cause ? cause : rule, value) };
	} else if (n->kind == N_BINARY || n->kind == N_CHOICE ||
		   (n->kind == N_UNARY && (n->op == '!' || n->op == '-'))) {
		*out = (struct node){ n->kind, .op = n->op, .a = term(c, n->a, rule, cause) };
		out->b = n->b ? term(c, n->b, rule, cause) : out->a;
		out->c = n->c ? term(c, n->c, rule, cause) : out->b;
		out->type = &type_long;
		if ((!out->a->type || !out->b->type || !out->c->type) &&
		    (out->a->type || out->b->type || (n->op != T_EQUAL && n->op != T_UNEQUAL)))
			check_fail(c, n,
				   "in a rule, text can only be compared with text, by == or !=");
	} else if (n->kind == N_STRING) {
		*out = (struct node){ N_STRING, .text = n->text };
	} else {
		const struct node *constant = check(c, n);

		if (constant->kind != N_NUMBER)
			check_fail(c, n, "this is neither a constant nor a column of finding %s",
				   rule->decl->name);
		*out = (struct node){ N_NUMBER, .number = constant->number, .type = &type_long };
	}
	return out;
}

static const struct node *number_term(struct checker *c, const struct node *n,
				      const struct rule *rule, const struct rule *cause)
{
	const struct node *out = n ? term(c, n, rule, cause) : NULL;

	if (out && !out->type)
		check_fail(c, n,
			   "this is text, where a number is needed; compare it with something");
	return out;
}

/* The text holds {column}, {column:time} and {column:size}. */
static void add_phrase(struct checker *c, struct rule *rule, size_t kind, const struct decl *d)
{
	const struct node *guard = number_term(c, d->test, rule, NULL);

	for (char *rest = arena_printf(c->arena, "%s", d->words); rest;) {
		struct phrase_part part = { guard, strsep(&rest, "{") };
		char *form = strsep(&rest, "}");
		const char *name = strsep(&form, ":");

		if (name) {
			part.value = rest ? value_named(rule, name) : SIZE_MAX;
			if (part.value == SIZE_MAX)
				check_fail(c, d, "finding %s has no column {%s}", rule->decl->name,
					   name);
			if (form && (!has_word("time size", form) || !value_type(rule, part.value)))
				check_fail(c, d,
					   "{%s:%s} cannot be shown; a number takes :time or :size",
					   name, form);
			part.shown = !form ? SHOWN_PLAIN : *form == 't' ? SHOWN_TIME : SHOWN_SIZE;
		}
		vec_push(c->arena, &rule->phrases[kind], part);
	}
}

static void add_symptoms(struct checker *c, struct rule *rule, const struct decl *d)
{
	vec_each(name, &d->probes) {
		struct symptom s = { rule_named(c->program->report, name->text) };

		if (!s.rule || s.rule->number < rule->number)
			check_fail(c, name,
				   "no finding '%s' follows; a cause comes before its symptoms",
				   name->text);
		s.test = number_term(c, d->test, s.rule, rule);
		vec_push(c->arena, &rule->symptoms, s);
	}
}

static void finish_rule(struct checker *c, struct rule *rule)
{
	rule->pid = value_named(rule, "pid");
	rule->execname = value_named(rule, "execname");
	vec_each(each, &rule->decl->children) {
		const struct decl *d = *each;

		if (d->kind != DECL_PART)
			continue;
		if (streq(d->name, "needs"))
			rule->needs = number_term(c, d->value, rule, NULL);
		if (streq(d->name, "harm"))
			rule->harm = number_term(c, d->value, rule, NULL);
		if (streq(d->name, "explains"))
			add_symptoms(c, rule, d);
		for (size_t kind = 0; kind < PHRASE_KINDS; kind++)
			if (streq(d->name, phrase_names[kind]))
				add_phrase(c, rule, kind, d);
	}
	if (!rule->harm || !rule->phrases[PHRASE_SUMMARY].count ||
	    !rule->phrases[PHRASE_NEXT].count)
		check_fail(c, rule->decl, "a finding needs a harm, a summary and a next; add them");
}

/* Once the columns have their types. */
void finish_report(struct checker *c)
{
	struct clause scratch = { 0 };

	vec_each(rule, &c->program->report->rules)
		if (!(*rule)->rows)
			check_fail(c, (*rule)->decl,
				   "no probe feeds this finding; correct its probes");
	c->clause = &scratch;
	vec_each(s, &c->spaces) {
		c->space = *s;
		vec_each(b, &c->space->bound)
			if ((*b)->decl->kind == DECL_FINDING)
				finish_rule(c, rule_named(c->program->report, (*b)->decl->name));
	}
	c->clause = NULL;
}
