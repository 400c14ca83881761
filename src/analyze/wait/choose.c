#include "analyze/wait/choose.h"

#include "fact/frames.h"

#define MS ((int64_t)NS_PER_MS)
#define PROMPT (100 * MS) /* what follows a request so soon is taken to be for it */
#define JUST_BEFORE (20 * MS)
#define LEAST_SILENCE (800 * MS) /* after which a request that is still out is told again */
#define MOST_EARLIER_SPANS 64
#define MOST_REQUESTS 4096
#define MOST_CHILDREN 256

bool leads_to_answer(const struct errand *e, const struct thread *t, int64_t time)
{
	if (time > e->answered_at || e->answered_at - time <= JUST_BEFORE)
		return time <= e->answered_at;

	/* It may have had to wait for a CPU. Ticks are rarer than waits, so its times must agree.
	 */
	size_t first = thread_index_at(t, time + 1);

	for (size_t i = first; i < MIN(t->count, first + MOST_EARLIER_SPANS); i++) {
		const struct time_span *s = t->spans[i];

		if (s->from > time || s->ran + s->queued < (MIN(s->start, s->to) - s->from) * 3 / 4)
			return false;
		if (s->start >= e->answered_at || s->start < s->to)
			return s->start >= e->answered_at;
		time = s->to;
	}
	return false;
}

/* The nearest sleep in its poll, from the span at this index on. `step` is 1 or -1. */
static const struct time_span *nearest_poll(const struct thread *t, size_t i, int step)
{
	for (size_t n = 0; i < t->count && n < MOST_EARLIER_SPANS; n++, i += (size_t)step)
		if (t->spans[i]->serves && t->spans[i]->start < t->spans[i]->to)
			return t->spans[i];
	return NULL;
}

static bool is_woken_by_rival(const struct time_span *s, const struct errand *e)
{
	return s->ending == ENDING_WOKEN && s->channel != (e->channel ^ 1) &&
	       (s->doing == DOING_CLIENT || s->doing == DOING_ACCEPT);
}

bool works_for_others(const struct timeline *all, const struct thread *loop, const struct errand *e,
		      int64_t tick, int64_t until)
{
	size_t i = thread_index_at(loop, tick);
	const struct time_span *s = loop->spans[i], *before = nearest_poll(loop, i - 1, -1),
			       *after = nearest_poll(loop, i, 1);

	if (!e->is_request || e->is_unread)
		return false;
	if (before && before->to <= e->asked_at + PROMPT)
		before = NULL;
	if (after && after->start >= MIN(until, e->answered_at) - JUST_BEFORE)
		after = NULL;
	/* A scan meets few of its sleeps, but any shows that the loop is not held up. */
	if (!all->is_sampled)
		return after ||
		       (before && s->ran + s->queued < (MIN(s->start, s->to) - s->from) / 8 * 7);
	if (before)
		return (after || e->answered_at == INT64_MAX) && is_woken_by_rival(before, e);
	return after && e->asked_at < all->since && is_woken_by_rival(after, e);
}

bool answers_others(const struct timeline *all, const struct thread *t, const struct errand *e,
		    int64_t tick, int64_t until)
{
	size_t at = thread_index_at(t, tick);

	if (!e->is_request || e->is_unread)
		return false;
	/* What it sent in the first span may be older than the request, and in the last the reply.
	 */
	for (size_t i = 0; i < 3; i++) {
		size_t near = i == 2 ? at - 1 : at + i;

		if (near < t->count && t->spans[near]->from >= e->asked_at &&
		    t->spans[near]->to <= MIN(until, e->answered_at))
			return t->spans[near]->serves_others;
	}
	return !all->is_sampled && t->spans[at]->serves_others;
}

static bool is_out(const struct open_request *r, int64_t time)
{
	int64_t silence = MAX(LEAST_SILENCE, (r->seen_at - r->asked_at) / 2);

	return (!r->is_timed || r->asked_at <= time) &&
	       time <= r->seen_at + (r->is_answered ? 0 : silence);
}

/* The other clients that the process owed a reply at this time, and that came after `since`. */
static size_t count_rivals(const struct process *p, const struct errand *e, int64_t since,
			   int64_t time)
{
	size_t count = 0;

	vec_each(r, &p->requests)
		count += (*r)->is_inbound && (*r)->channel != (e->channel ^ 1) &&
			 (*r)->asked_at >= since && is_out(*r, time + CLOCK_SLACK / 2) &&
			 !(*r)->is_unread;
	return count;
}

/* Whether its other end only waits for the next request. */
static bool is_unused(const struct timeline *all, const struct open_request *r, int64_t tick)
{
	const struct process *peer = timeline_process(all, r->other.pid);

	if (!peer || !peer->threads.count)
		return true;
	vec_each(t, &peer->threads) {
		const struct time_span *s = thread_span_at(*t, tick);

		if (!r->is_unread && s && s->start < tick &&
		    (s->channel == (r->channel ^ 1) || s->serves))
			return true;
	}
	return false;
}

static bool may_be_for(const struct timeline *all, const struct open_request *r,
		       const struct errand *e, int64_t tick)
{
	if (r->is_inbound || !is_out(r, tick))
		return false;
	if (!r->is_timed)
		return !is_unused(all, r, tick);
	return r->asked_at >= e->asked_at - MS && r->seen_at <= e->answered_at;
}

/* When it last stopped waiting for work, as far as is known. */
static int64_t busy_since(const struct thread *t, int64_t tick)
{
	const struct time_span *s = t->spans[thread_index_at(t, tick)];

	if (s->start < tick)
		return s->start;
	for (size_t i = 0; i < MOST_EARLIER_SPANS && s->earlier; i++, s = s->earlier)
		if (s->earlier->to - s->earlier->start >= JUST_BEFORE)
			return s->earlier->to;
	return s->earlier ? s->from : MAX(s->from, s->who->born);
}

static bool is_prompt(const struct errand *e, int64_t time)
{
	return e->is_request && time >= e->asked_at - MS / 2 && time <= e->asked_at + PROMPT;
}

static bool has_close_rival(const struct process *p, const struct errand *e)
{
	return count_rivals(p, e, e->asked_at - PROMPT, e->asked_at + PROMPT);
}

/* The first time after the errand came at which a thread of the process got busy; or INT64_MAX. */
static int64_t first_reaction(const struct timeline *all, int64_t pid, const struct errand *e,
			      int64_t tick)
{
	const struct process *p = timeline_process(all, pid);
	int64_t first = INT64_MAX;

	for (size_t i = 0; p && i < p->threads.count; i++) {
		int64_t since = busy_since(p->threads.at[i], tick);

		if (since >= e->asked_at - MS / 2)
			first = MIN(first, since);
	}
	return first;
}

/* A Unix socket does not tell when a request was sent. But its reader has got busy since; and the
 * requests that are still unread are those of the latest clients. */
static const struct open_request *choose_untimed(const struct timeline *all,
						 const struct process *p, const struct errand *e,
						 const struct open_request *first, int64_t tick)
{
	const struct open_request *earliest = NULL, *unread = NULL;
	size_t count = 0, reactions = 0, unreads = 0, rivals = count_rivals(p, e, INT64_MIN, tick);
	int64_t earliest_at = INT64_MAX;
	bool has_one_server = true;

	vec_each(r, &p->requests) {
		if (!may_be_for(all, *r, e, tick))
			continue;

		int64_t at =
			(*r)->is_unread ? INT64_MAX : first_reaction(all, (*r)->other.pid, e, tick);

		count++;
		has_one_server &= (*r)->object == first->object;
		unreads += (*r)->is_unread;
		unread = (*r)->is_unread ? *r : unread;
		reactions += at < INT64_MAX;
		earliest = at < earliest_at ? *r : earliest;
		earliest_at = MIN(at, earliest_at);
	}
	if (count == 1 && !rivals)
		return first;
	if (is_prompt(e, earliest_at) && !has_close_rival(p, e))
		return earliest;
	if (!has_one_server || count <= rivals)
		return NULL;

	/* Each client has a request there. */
	if (count_rivals(p, e, e->asked_at, tick) < unreads)
		return unread;
	return reactions == 1 ? earliest : NULL;
}

const struct open_request *choose_request(const struct timeline *all, int64_t pid,
					  const struct errand *e, int64_t tick)
{
	const struct process *p = timeline_process(all, pid);
	const struct open_request *first = NULL;
	size_t alike = 0, unlike = 0;

	if (!p || !e->is_request || p->requests.count > MOST_REQUESTS)
		return NULL;
	vec_each(r, &p->requests)
		if (may_be_for(all, *r, e, tick) &&
		    (!first || (*r)->is_timed > first->is_timed ||
		     ((*r)->is_timed == first->is_timed && (*r)->asked_at < first->asked_at)))
			first = *r;
	if (!first || !first->is_timed)
		return first ? choose_untimed(all, p, e, first, tick) : NULL;
	vec_each(r, &p->requests) {
		if (!may_be_for(all, *r, e, tick) || !(*r)->is_timed ||
		    (*r)->asked_at > first->asked_at + PROMPT)
			continue;
		alike += (*r)->object == first->object;
		unlike += (*r)->object != first->object;
	}

	/* A request that comes late may be the next step of any client that is still waiting. */
	bool is_early = first->asked_at <= e->asked_at + PROMPT;
	size_t rivals =
		count_rivals(p, e, is_early ? e->asked_at - PROMPT : INT64_MIN, first->asked_at);

	if (!rivals || (is_early && !unlike && alike > rivals))
		return first;
	return NULL;
}

/* The thread that was woken to read the request, unless it is an event loop. */
static bool has_read(const struct thread *t, const struct errand *e)
{
	size_t i = thread_index_at(t, e->asked_at);

	for (; i < t->count && t->spans[i]->to <= e->asked_at + PROMPT; i++)
		if (e->channel && t->spans[i]->channel == (e->channel ^ 1) && t->spans[i]->ending)
			return !t->is_loop;
	return false;
}

static bool are_alike(const struct link *a, const struct link *b)
{
	bool is_awake = a->doing <= DOING_THROTTLED && b->doing <= DOING_THROTTLED;

	return is_awake ||
	       (a->doing == b->doing &&
		(a->doing == DOING_CHILD || a->doing == DOING_PIPE_READ || a->object == b->object));
}

/* The threads of a process that pass a test, and whether they all do the same. */
struct ballot {
	struct link first;
	size_t alike, unlike;
};

static void vote(struct ballot *b, const struct link *l)
{
	if (!b->alike)
		b->first = *l;
	if (are_alike(&b->first, l))
		b->alike++;
	else
		b->unlike++;
}

static struct choice outcome(const struct ballot *b)
{
	return (struct choice){ b->first.thread, true, b->unlike > 0,
				(uint16_t)MIN(b->alike - 1, UINT16_MAX) };
}

struct census {
	struct ballot by_urgency[URGENCY_BUSY + 1];
	struct ballot prompt;	      /* those that got busy right after the request came */
	struct ballot prompt_futexes; /* each may be for a lock as well as for work */
	struct ballot found_busy;     /* since some time between the request and the watch */
	struct ballot stirred;	      /* those that have been awake since the request came */
	struct ballot demands, timers;
	struct link main, loop;
	size_t alive;
};

static struct census take_census(const struct timeline *all, const struct process *p,
				 const struct errand *e, const struct thread *except, int64_t tick)
{
	struct census c = { 0 };

	vec_each(t, &p->threads) {
		struct link l = link_at(all, *t, tick);
		enum urgency urgency = link_urgency(&l);

		if (!urgency || l.who.pid != p->pid || *t == except)
			continue;
		c.alive++;
		vote(&c.by_urgency[urgency], &l);
		if (l.who.tid == l.who.pid)
			c.main = l;
		if ((*t)->is_loop)
			c.loop = l;
		if (link_is_demand(&l))
			vote(&c.demands, &l);
		if (l.doing == DOING_TIMER)
			vote(&c.timers, &l);

		if (!l.span || l.span->start >= e->asked_at - CLOCK_SLACK)
			vote(&c.stirred, &l);
		if (!e->is_request || ((*t)->is_loop && (!l.span || l.span->serves)))
			continue;

		int64_t since = busy_since(*t, tick);

		/* A server may start the thread before the request has come. */
		if (is_prompt(e, since) || is_prompt(e, l.who.born) ||
		    is_prompt(e, l.who.born + JUST_BEFORE)) {
			if (urgency > URGENCY_IDLE)
				vote(&c.prompt, &l);
			else if (l.doing == DOING_FUTEX && !streq(frames_role(l.frames), "idle"))
				vote(&c.prompt_futexes, &l);
		} else if (urgency == URGENCY_BUSY && since <= (*t)->spans[0]->to &&
			   e->asked_at < MIN(since, all->since)) {
			vote(&c.found_busy, &l);
		}
	}
	return c;
}

/* Several workers that are all held up by the same thing are a pool that is used up. */
static const struct ballot *find_pool(const struct census *c)
{
	const struct ballot *pools[] = { &c->demands, &c->by_urgency[URGENCY_BUSY], &c->timers };

	for (size_t i = 0; i < ARRAY_SIZE(pools); i++)
		if (pools[i]->alike)
			return pools[i]->alike > 1 && !pools[i]->unlike ? pools[i] : NULL;
	return NULL;
}

static struct choice most_urgent(const struct census *c)
{
	enum urgency urgency = URGENCY_BUSY;

	while (urgency > URGENCY_IDLE && !c->by_urgency[urgency].alike)
		urgency--;
	if (urgency == URGENCY_IDLE)
		return (struct choice){ c->loop.thread	 ? c->loop.thread
					: c->main.thread ? c->main.thread
							 : c->by_urgency[urgency].first.thread };
	return outcome(&c->by_urgency[urgency]);
}

/* A lock or a pipe belongs to the whole process, so its first thread is only the likeliest. */
static struct choice choose_first_thread(const struct census *c)
{
	const struct ballot *quiet = &c->by_urgency[URGENCY_QUIET],
			    *busy = &c->by_urgency[URGENCY_BUSY];

	return (struct choice){ c->main.thread,
				quiet->alike + quiet->unlike + busy->alike + busy->unlike > 1,
				c->main.doing == DOING_TIMER && c->demands.alike };
}

struct choice choose_thread(const struct timeline *all, int64_t pid, const struct errand *e,
			    int64_t tick)
{
	const struct process *p = timeline_process(all, pid);

	if (!p || p->threads.count <= 1)
		return (struct choice){ p && p->threads.count ? p->threads.at[0] : NULL };
	for (size_t i = 0; e->is_request && i < p->threads.count; i++)
		if (has_read(p->threads.at[i], e) && thread_span_at(p->threads.at[i], tick))
			return (struct choice){ p->threads.at[i] };

	struct census c = take_census(all, p, e, NULL, tick);

	if (c.main.thread &&
	    (c.alive == 1 || c.main.doing == DOING_STOPPED || c.main.doing == DOING_FROZEN))
		return (struct choice){ c.main.thread };
	if (!e->is_request)
		return c.main.thread && link_urgency(&c.main) > URGENCY_IDLE
			       ? choose_first_thread(&c)
			       : most_urgent(&c);
	/* An event loop that is held up holds up all its clients. */
	if (c.loop.thread && (choose_request(all, pid, e, tick) ||
			      (link_urgency(&c.loop) > URGENCY_IDLE && !c.prompt.alike &&
			       !(c.loop.span && c.loop.span->serves))))
		return (struct choice){ c.loop.thread };
	if (c.prompt.alike && !e->is_unread) {
		struct choice prompt = outcome(&c.prompt);

		/* Each of the others may be working for a client that came at the same time. */
		prompt.is_ambiguous |= c.prompt.alike <= count_rivals(p, e, e->asked_at - PROMPT,
								      e->asked_at + PROMPT);
		return prompt;
	}
	if (find_pool(&c))
		return outcome(find_pool(&c));
	if (!e->is_unread && (c.prompt_futexes.alike || c.found_busy.alike))
		return outcome(c.found_busy.alike ? &c.found_busy : &c.prompt_futexes);
	/* Threads that have rested since before the request do not stand in for one that is
	 * unknown. */
	if (c.by_urgency[URGENCY_IDLE].alike + c.by_urgency[URGENCY_IDLE].unlike == c.alive &&
	    !c.stirred.alike && !c.main.thread && !c.loop.thread)
		return (struct choice){ 0 };
	if (e->is_unread || !c.by_urgency[URGENCY_IDLE].alike)
		return most_urgent(&c);
	if (c.loop.thread)
		return (struct choice){ c.loop.thread };
	/* No other can have read the request. */
	if (c.stirred.alike + c.stirred.unlike == 1)
		return outcome(&c.stirred);
	/* Nor can any that is known, if all have slept since before. */
	if (!c.stirred.alike)
		return (struct choice){ 0 };
	return (struct choice){ c.by_urgency[URGENCY_IDLE].first.thread, true,
				c.by_urgency[URGENCY_IDLE].alike < c.alive };
}

struct choice choose_sibling(const struct timeline *all, const struct link *waiter,
			     const struct errand *e, int64_t tick)
{
	const struct process *p = timeline_process(all, waiter->who.pid);
	const char *role = frames_role(waiter->frames);

	if (!p || p->threads.count <= 1 || streq(role, "lock"))
		return (struct choice){ 0 };

	struct census c = take_census(all, p, e, waiter->thread, tick);
	struct choice choice = { 0 };

	if (e->is_request && waiter->span->serves && c.prompt.alike)
		choice = choose_thread(all, p->pid, e, tick);
	else if (find_pool(&c))
		choice = outcome(find_pool(&c));
	else if (!e->is_request && c.demands.alike)
		choice = outcome(&c.demands);
	else if (!e->is_request && has_word("idle join gil", role))
		choice = most_urgent(&c);
	return choice.is_inferred && !choice.is_ambiguous ? choice : (struct choice){ 0 };
}

struct other choose_holder(const struct timeline *all, struct other youngest, size_t others,
			   const struct errand *e, int64_t tick)
{
	const struct thread *t = timeline_thread(all, youngest.pid);

	for (; others && e->is_request && !e->is_unread && t && t->count; others--) {
		const struct who *child = t->spans[thread_index_at(t, tick)]->who;
		struct choice parent = choose_thread(all, child->parent_pid, e, tick);

		if (child->born < e->asked_at || !parent.thread || !parent.thread->count)
			break;

		struct link l = link_at(all, parent.thread, tick);

		if (link_urgency(&l) <= URGENCY_IDLE)
			break;
		youngest = (struct other){ l.who.execname, l.who.pid, l.who.pid };
		t = timeline_thread(all, l.who.pid);
	}
	return youngest;
}

bool has_rival_children(const struct timeline *all, const struct link *parent, int64_t tick)
{
	const struct process *p = timeline_process(all, parent->who.pid);
	size_t alive = 0, in_pipeline = 0;

	if (!p || (parent->doing != DOING_SIGNAL && !parent->span->others &&
		   !starts_with(parent->call, "rt_sig")))
		return false;
	for (size_t i = p->children.count; i-- > 0 && p->children.count - i < MOST_CHILDREN;) {
		const struct who *child = p->children.at[i];
		const struct time_span *s = thread_span_at(timeline_thread(all, child->tid), tick);
		const struct thread *next = s ? timeline_thread(all, s->other.pid) : NULL;

		alive += s != NULL;
		in_pipeline += next && next->last && s->start < tick &&
			       s->other.pid != child->pid && next->last->who->parent_pid == p->pid;
	}
	/* Unless all threads are sampled, only the youngest child may have been told of. */
	return alive > in_pipeline + 1 || (alive == 1 && !all->is_sampled && parent->span->others);
}

const struct who *choose_helper(const struct timeline *all, int64_t pid, const struct errand *e,
				int64_t tick)
{
	const struct process *p = timeline_process(all, pid);
	const struct who *prompt = choose_child(all, pid, e->asked_at, e->asked_at + PROMPT, tick);

	if (prompt)
		return has_close_rival(p, e) ? NULL : prompt;
	/* One that starts late may be the next step of any client that is still waiting. */
	prompt = choose_child(all, pid, e->asked_at, tick, tick);
	return prompt && !count_rivals(p, e, INT64_MIN, prompt->born) ? prompt : NULL;
}

const struct who *choose_child(const struct timeline *all, int64_t pid, int64_t since,
			       int64_t until, int64_t tick)
{
	const struct process *p = timeline_process(all, pid);
	size_t low = 0, high = p ? p->children.count : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (p->children.at[middle]->born < MIN(until, tick))
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; i-- > 0 && low - i < MOST_CHILDREN;) {
		const struct who *child = p->children.at[i];

		if (child->born >= since && thread_span_at(timeline_thread(all, child->tid), tick))
			return child;
	}
	return NULL;
}
