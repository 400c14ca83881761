/* Scripts and test suites run commands just to see whether they fail. So a failure is held by its
 * caller until what follows shows its meaning:
 *
 *   - If the caller fails in turn, the failure passes to the caller's caller.
 *   - If it reaches a process that has no caller to expect it, the job has failed.
 *   - If it repeats with no success between, a supervisor is restarting it in vain.
 *   - Otherwise it was expected. */
#include "analyze/failures.h"

#include "analyze/blame.h"

#define SECOND ((int64_t)NS_PER_SEC)
#define MOST_CALLERS 1024
#define MOST_HELD 16 /* by one caller */
#define REPEATS 3
#define RETRY_PAUSE (SECOND / 10)
#define CLEAN_UP_TIME (5 * SECOND) /* for a caller that runs more commands before it gives up */
#define WIND_UP_TIME                                                                               \
	(300 * SECOND) /* for one that only waits for those under way, as make does                \
			*/

const struct derived_kind failure_kind = {
	.name = "failure",
	.input = "exit",
	.texts = "outcome cause execname call object error caller",
	.numbers = "pid uid status errno in_exec caller_pid count",
};

struct failure {
	struct arena arena;
	struct fact fact;
	const char *through;	/* the name of the caller's child that it came through */
	int64_t since;		/* when that child exited */
	int64_t count, counted; /* how often it has happened, and how many of those were sent */
	int64_t repeats;
	bool has_gone_on; /* a child that the caller started afterwards has succeeded */
	bool is_shown;	  /* it has been sent as expected */
};

struct caller {
	int64_t pid;
	struct failure *held[MOST_HELD]; /* the oldest first */
	size_t count;
	int64_t other_status; /* of its latest failed child, if nothing is blamed for that */
};

static void failure_free(struct failure *f)
{
	arena_release(&f->arena);
	free(f);
}

static struct failure *failure_new(const struct fact *exit, enum blame blame)
{
	struct failure *f = xcalloc(1, sizeof(*f));
	struct fact *out = &f->fact;
	bool is_miss = blame == BLAME_MISS;

	f->count = f->repeats = 1;
	fact_begin(out, failure_kind.name, exit->time);
	fact_set_text(out, "cause", is_miss ? "missing" : "refused");
	fact_set_text(out, "execname", fact_text(exit, "execname"));
	fact_set_number(out, "pid", fact_number(exit, "pid"));
	fact_set_number(out, "uid", fact_number(exit, "uid"));
	fact_set_number(out, "status", fact_number(exit, "status"));
	fact_set_text(out, "object", fact_text(exit, is_miss ? "miss_path" : "refusal_object"));
	fact_set_number(
		out, "in_exec",
		starts_with(fact_text(exit, is_miss ? "miss_trail" : "refusal_trail"), "executed"));
	if (!is_miss) {
		fact_set_text(out, "call", fact_text(exit, "refusal_call"));
		fact_set_number(out, "errno", fact_number(exit, "refusal_errno"));
		fact_set_text(out, "error", fact_text(exit, "refusal_error"));
	}
	fact_copy_parties(out, exit);
	fact_keep(out, &f->arena);
	return f;
}

/* Sends the occurrences that no rule has counted as faults yet. */
static void send_fault(struct failure *f, const char *outcome, struct fact_sink to)
{
	fact_set_text(&f->fact, "outcome", outcome);
	fact_set_number(&f->fact, "count", f->count - f->counted);
	if (f->count > f->counted)
		fact_send(to, &f->fact);
	f->counted = f->count;
}

static void send_expected(struct failure *f, struct fact_sink to)
{
	if (f->counted || f->is_shown)
		return;
	f->is_shown = true;
	fact_set_text(&f->fact, "outcome", "expected");
	fact_set_number(&f->fact, "count", f->count);
	fact_send(to, &f->fact);
}

static struct failure *take_out(struct caller *c, size_t index)
{
	struct failure *f = c->held[index];

	memmove(c->held + index, c->held + index + 1,
		(--c->count - index) * sizeof(struct failure *));
	return f;
}

static void dismiss(struct caller *c, size_t index, struct fact_sink to)
{
	struct failure *f = take_out(c, index);

	send_expected(f, to);
	failure_free(f);
}

static void caller_free(struct caller *c)
{
	while (c && c->count)
		failure_free(take_out(c, 0));
	free(c);
}

static struct caller *find_caller(const struct failures *all, int64_t pid)
{
	return hash_find(&all->callers, &pid, sizeof(pid));
}

static void send_loss(const struct fact *exit, struct fact_sink to)
{
	struct fact loss;

	fact_begin(&loss, FACT_LOSS, exit->time);
	fact_set_text(&loss, "of", exit->kind);
	fact_set_text(&loss, "reason", "lost failed exits to a full table");
	fact_send(to, &loss);
}

static struct caller *add_caller(struct failures *all, const struct fact *exit, struct fact_sink to)
{
	struct caller *c = find_caller(all, fact_number(exit, "parent_pid"));

	if (c)
		return c;
	if (all->callers.count == MOST_CALLERS) {
		c = hash_next(&all->callers, NULL)->value;
		if (c->count)
			send_loss(exit, to);
		caller_free(hash_remove(&all->callers, &c->pid, sizeof(c->pid)));
	}
	c = xcalloc(1, sizeof(*c));
	c->pid = fact_number(exit, "parent_pid");
	hash_insert(&all->callers, &c->pid, sizeof(c->pid), c);
	return c;
}

static bool is_same_failure(const struct failure *a, const struct failure *b)
{
	static const char *const names[] = { "cause", "execname", "object" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!streq(fact_text(&a->fact, names[i]), fact_text(&b->fact, names[i])))
			return false;
	return true;
}

/* A child that cannot exec is how a program learns that a command is not there, and it may ask many
 * times in a row. A supervisor pauses between its attempts. */
static void merge(struct failure *f, struct failure *earlier)
{
	bool is_restart =
		!fact_number(&f->fact, "in_exec") || f->since - earlier->since >= RETRY_PAUSE;

	f->repeats = earlier->repeats + (is_restart ? f->repeats : 0);
	f->count += earlier->count;
	f->counted += earlier->counted;
	failure_free(earlier);
}

/* `exit` is that of the caller's child. */
static void hold(struct caller *c, struct failure *f, const struct fact *exit, struct fact_sink to)
{
	f->through = arena_printf(&f->arena, "%s", fact_text(exit, "execname"));
	f->since = exit->time;
	f->has_gone_on = false;
	fact_set_text(&f->fact, "caller", arena_printf(&f->arena, "%s", fact_text(exit, "parent")));
	fact_set_number(&f->fact, "caller_pid", c->pid);
	for (size_t i = c->count; i-- > 0;)
		if (is_same_failure(f, c->held[i]))
			merge(f, take_out(c, i));
	if (c->count == MOST_HELD && !c->held[0]->has_gone_on && !c->held[0]->counted)
		send_loss(exit, to);
	if (c->count == MOST_HELD)
		dismiss(c, 0, to);
	c->held[c->count++] = f;
	if (f->repeats >= REPEATS)
		send_fault(f, "repeats", to);
}

/* Children that were already under way at a failure say nothing about what the caller made of it.
 */
static void note_success(struct caller *c, const struct fact *exit, struct fact_sink to)
{
	for (size_t i = c->count; i-- > 0;) {
		if (fact_number(exit, "age") > exit->time - c->held[i]->since)
			continue;
		c->held[i]->has_gone_on = true;
		if (streq(c->held[i]->through, fact_text(exit, "execname")))
			dismiss(c, i, to);
	}
}

/* Whether a caller that now exits with failure does so because of the oldest that it holds. */
static bool is_cause(const struct caller *c, const struct fact *exit)
{
	const struct failure *f = c->held[0];
	int64_t status = fact_number(exit, "status"), since = exit->time - f->since;

	if (!status || status == c->other_status)
		return false;
	if (f->has_gone_on)
		return c->count == 1 && since < CLEAN_UP_TIME;
	return since < WIND_UP_TIME;
}

/* A command that is run as a test is short, and its caller waits for it. A session, a terminal's
 * job and a process in the background are jobs of their own. If the filters leave the caller out,
 * the user has asked about this very process. */
static bool has_no_caller(const struct fact *exit)
{
	int64_t age = fact_number(exit, "age");

	return !fact_number(exit, "parent_is_watched") || fact_number(exit, "is_orphan") ||
	       fact_number(exit, "leads_session") || fact_number(exit, "is_shell_job") ||
	       fact_number(exit, "in_background") || age >= (age > exit->time ? 1 : 10) * SECOND;
}

static void pass_on(struct failures *all, struct failure *f, const struct fact *exit,
		    struct fact_sink to)
{
	if (has_no_caller(exit)) {
		send_fault(f, "ended-job", to);
		failure_free(f);
	} else {
		hold(add_caller(all, exit, to), f, exit, to);
	}
}

/* Returns how many of the failures of its own children account for this exit. */
static size_t end_caller(struct failures *all, const struct fact *exit, struct fact_sink to)
{
	int64_t pid = fact_number(exit, "pid");
	struct caller *c = hash_remove(&all->callers, &pid, sizeof(pid));
	size_t causes = 0;

	while (c && c->count) {
		if (is_cause(c, exit)) {
			pass_on(all, take_out(c, 0), exit, to);
			causes++;
		} else {
			dismiss(c, 0, to);
		}
	}
	free(c);
	return causes;
}

static void take_exit(struct failures *all, const struct fact *exit, struct fact_sink to)
{
	int64_t status = fact_number(exit, "status");
	enum blame blame = blame_exit(exit);
	size_t causes = end_caller(all, exit, to);

	if (blame)
		pass_on(all, failure_new(exit, blame), exit, to);

	struct caller *parent = find_caller(all, fact_number(exit, "parent_pid"));

	if (parent && status)
		parent->other_status = blame || causes ? 0 : status;
	else if (parent && !fact_number(exit, "signal"))
		note_success(parent, exit, to);
}

void failures_take(struct failures *all, const struct fact *f, struct fact_sink to)
{
	if (streq(f->kind, failure_kind.input))
		take_exit(all, f, to);
	if (!streq(f->kind, FACT_END))
		return;
	hash_each(entry, &all->callers) {
		struct caller *c = entry->value;

		for (size_t i = 0; i < c->count; i++)
			send_expected(c->held[i], to);
	}
}

void failures_free(struct failures *all)
{
	hash_each(entry, &all->callers)
		caller_free(entry->value);
	hash_free(&all->callers);
}
