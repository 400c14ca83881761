#include "analyze/wait/follow.h"

#include "analyze/wait/choose.h"
#include "analyze/wait/words.h"
#include "fact/frames.h"

#define MS ((int64_t)NS_PER_MS)
#define SAMPLE_REACH (200 * MS) /* of a running thread's frames */
#define RETRY_REACH (500 * MS)	/* the kernel leaves out attempts that follow more closely */
#define MOST_THREADS_FOR_HOG 4096

/* Between two waits a thread is awake at every tick, if all waits at ticks are reported. Otherwise,
 * and against a wake-up that was missed, its times must bear that out. */
static bool was_awake(const struct timeline *all, const struct time_span *s)
{
	int64_t gap = MIN(s->start, s->to) - s->from;

	if (!all->is_sampled || s->who->is_kernel)
		return s->ran + s->queued >= gap / 2;
	return gap >> all->grain < 4 || s->ran + s->queued >= gap / 8;
}

static const char *frames_near(const struct thread *t, int64_t tick, int64_t reach)
{
	size_t low = 0, high = t->samples.count;

	while (low + 1 < high) {
		size_t middle = (low + high) / 2;

		if (t->samples.at[middle].time <= tick)
			low = middle;
		else
			high = middle;
	}
	if (low + 1 < t->samples.count &&
	    t->samples.at[low + 1].time - tick < tick - t->samples.at[low].time)
		low++;
	return t->samples.count && llabs(t->samples.at[low].time - tick) < reach
		       ? t->samples.at[low].frames
		       : no_text;
}

/* The ticks of a span are shared out between running and waiting for a CPU, evenly and always in
 * the same way. */
static void describe_awake(struct link *l, const struct time_span *s, int64_t tick)
{
	uint64_t lot = ((uint64_t)tick >> FINEST_TICKS) * 0x9e3779b97f4a7c15ULL;
	double place = (double)((lot ^ lot >> 31) * 0xbf58476d1ce4e5b9ULL >> 40) / (1 << 24);

	if (place * (double)(s->ran + s->queued) >= (double)s->queued) {
		l->doing = DOING_RUNNING;
		/* A culprit may be sampled only from when a scan has found it. */
		l->frames = frames_near(l->thread, tick, MAX(SAMPLE_REACH, s->ran + s->queued));
	} else {
		l->doing = *s->quota ? DOING_THROTTLED : DOING_RUNNABLE;
		l->object = s->quota;
		/* Code that is starved is still what the time is needed for. */
		if (s->ran >= SAMPLE_REACH / 10)
			l->frames = frames_near(l->thread, tick, s->ran + s->queued);
	}
}

static bool covers(const struct timeline *all, const struct streak *s,
		   const struct time_span *sleep, int64_t tick)
{
	if (s->count == 1)
		return sleep->start >= s->first && sleep->start - s->first < 20 * MS &&
		       sleep->to - sleep->start < 10 * RETRY_REACH && sleep->ending;

	/* The attempts may have begun before the watch. */
	int64_t reach = s->gap * 3 / 2;

	return (tick >= s->first || s->first - all->since <= reach) && tick <= s->last + reach;
}

/* The attempts at a lock between which a thread sleeps; its own, or those of a script's commands.
 */
static const struct streak *streak_at(const struct timeline *all, const struct link *l,
				      int64_t tick)
{
	const struct process *p = timeline_process(all, l->who.pid);

	for (size_t i = l->thread->streaks.count; l->span->doing == DOING_TIMER && i-- > 0;)
		if (covers(all, &l->thread->streaks.at[i], l->span, tick))
			return &l->thread->streaks.at[i];
	for (size_t i = p ? p->streaks.count : 0; l->span->doing == DOING_CHILD && i-- > 0;) {
		const struct streak *s = &p->streaks.at[i];

		if (s->count > 1 && covers(all, s, l->span, tick) &&
		    l->span->to - l->span->start <= 2 * s->gap + RETRY_REACH)
			return s;
	}
	return NULL;
}

struct link link_at(const struct timeline *all, struct thread *t, int64_t tick)
{
	const struct time_span *s = thread_span_at(t, tick);
	struct link l = { .thread = t, .call = no_text, .object = no_text, .frames = no_text };

	if (t->count)
		l.who = *t->spans[thread_index_at(t, tick)]->who;
	if (!s || tick <= s->start) {
		if (s && was_awake(all, s))
			describe_awake(&l, s, tick);
		return l;
	}
	l.span = s;
	l.doing = s->doing;
	l.call = s->call;
	l.object = s->object;
	l.frames = s->frames;
	l.is_unread = s->is_unread;
	l.longest = s->to - (s->is_demand ? MIN(s->start, s->asked_at) : s->start);

	const struct streak *streak =
		l.doing == DOING_TIMER || l.doing == DOING_CHILD ? streak_at(all, &l, tick) : NULL;

	if (streak) {
		l.doing = DOING_RETRY;
		l.object = streak->object;
		l.longest = MAX(streak->last, s->to) - streak->first;
	}
	return l;
}

static bool has_lock_frames(const struct link *l)
{
	return *l->frames && (l->doing == DOING_FUTEX || l->doing == DOING_EVENTS) &&
	       streq(frames_role(l->frames), "lock");
}

bool link_waits_for_lock(const struct link *l)
{
	return (l->doing >= DOING_MUTEX && l->doing <= DOING_KERNEL_LOCK) || has_lock_frames(l);
}

bool link_is_demand(const struct link *l)
{
	return doings[l->doing].is_demand || (l->span && l->span->is_demand) || has_lock_frames(l);
}

enum urgency link_urgency(const struct link *l)
{
	if (link_is_demand(l))
		return URGENCY_BUSY;
	if (l->span && l->span->serves)
		return URGENCY_IDLE;
	/* An answer that has come shows that there was a request. */
	if (l->doing == DOING_REPLY && l->span->ending == ENDING_WOKEN)
		return URGENCY_BUSY;
	if (l->doing == DOING_TIMER && *l->frames && streq(frames_role(l->frames), "idle"))
		return URGENCY_IDLE;
	return doings[l->doing].urgency;
}

bool link_awaits_work(const struct link *l)
{
	return l->span && link_urgency(l) == URGENCY_IDLE &&
	       (l->span->serves || l->doing == DOING_ACCEPT || l->doing == DOING_SIGNAL ||
		streq(frames_role(l->frames), "idle"));
}

bool path_has(const struct wait_path *p, const struct thread *t)
{
	for (size_t i = 0; i < p->count; i++)
		if (p->links[i].thread == t)
			return true;
	return false;
}

struct walk {
	const struct timeline *all;
	int64_t tick;
	struct wait_path *path;
	struct errand errand; /* for which the last link's process is waited for */

	/* The next link. */
	struct thread *thread;
	enum known_by known_by;
	uint16_t peers;
};

static struct link *last_link(const struct walk *w)
{
	return &w->path->links[w->path->count - 1];
}

static bool end_with(struct walk *w, enum trail trail)
{
	w->path->trail = trail;
	return false;
}

/* Ends with one of whom only the name is known. */
static bool end_at(struct walk *w, struct other o, enum known_by known_by, enum trail trail)
{
	w->path->links[w->path->count++] = (struct link){
		{ o.execname, o.execname, 0, o.pid, o.pid },
		.call = no_text,
		.object = no_text,
		.frames = no_text,
		.known_by = (uint8_t)known_by,
		.doing = trail == TRAIL_AMBIGUOUS ? DOING_SEVERAL : DOING_UNKNOWN,
	};
	return end_with(w, trail);
}

static bool go_to(struct walk *w, struct thread *t, enum known_by known_by)
{
	w->thread = t;
	w->known_by = known_by;
	return true;
}

static bool go_to_choice(struct walk *w, struct choice c, struct other o, enum known_by known_by)
{
	if (!c.thread || !c.thread->count || c.is_ambiguous)
		return end_at(w, o, known_by, c.is_ambiguous ? TRAIL_AMBIGUOUS : TRAIL_LOST);
	w->peers = MAX(w->peers, c.peers);
	return go_to(w, c.thread, c.is_inferred ? KNOWN_BY_INFERENCE : known_by);
}

static bool go_to_process(struct walk *w, struct other o, enum known_by known_by)
{
	if (o.pid < 0)
		return end_with(w, TRAIL_OUTSIDE);
	return go_to_choice(w, choose_thread(w->all, o.pid, &w->errand, w->tick), o, known_by);
}

/* `time` tells the waker from other threads that have had its id. One that was born after the tick
 * leads on to its creator. */
static bool go_to_waker(struct walk *w, struct other o, int64_t time, enum known_by known_by)
{
	struct thread *t = timeline_thread(w->all, o.tid);

	if (o.pid < 0)
		return end_with(w, TRAIL_OUTSIDE);
	for (size_t i = 0; i < MOST_LINKS && t && t->count; i++) {
		size_t at = thread_index_at(t, time);
		const struct who *who = t->spans[at]->who;

		if (who->born > time && at)
			who = t->spans[at - 1]->who;
		if (who->born > time || (!i && who->pid != o.pid))
			break;
		if (who->born < w->tick)
			return go_to(w, t, known_by);
		time = who->born;
		t = timeline_thread(w->all, who->creator ? who->creator : who->parent_pid);
	}
	return end_at(w, o, known_by, TRAIL_LOST);
}

/* A server that polls may have children for other clients. */
static bool go_to_child(struct walk *w)
{
	const struct link *l = last_link(w);
	bool is_direct = l->doing == DOING_CHILD || l->doing == DOING_SIGNAL;
	const struct who *child =
		w->errand.is_request && !is_direct
			? choose_helper(w->all, l->who.pid, &w->errand, w->tick)
			: choose_child(w->all, l->who.pid, INT64_MIN, w->tick, w->tick);

	if (child)
		w->errand = (struct errand){ 0 };
	return child && go_to_process(w, (struct other){ child->execname, child->pid, child->tid },
				      KNOWN_BY_INFERENCE);
}

static bool go_to_sibling(struct walk *w)
{
	struct choice c = choose_sibling(w->all, last_link(w), &w->errand, w->tick);

	return c.thread && !path_has(w->path, c.thread) &&
	       go_to_choice(w, c, (struct other){ 0 }, KNOWN_BY_INFERENCE);
}

/* An event loop waits for many things at once. What counts is the request that it has made for
 * this client. */
static bool follow_request(struct walk *w, const struct open_request *r)
{
	struct link *l = last_link(w);
	bool is_last = leads_to_answer(&w->errand, l->thread, r->seen_at);

	l->doing = DOING_REPLY;
	l->object = r->object;
	l->is_unread = r->is_unread;
	l->frames = no_text;
	l->span = NULL;
	l->longest = r->seen_at - r->asked_at;
	w->errand = (struct errand){ true, r->is_unread, r->channel,
				     r->is_timed ? r->asked_at : w->errand.asked_at,
				     r->is_answered ? r->seen_at : w->errand.answered_at };
	if (!r->other.pid)
		return end_with(w, TRAIL_REMOTE);
	if (r->is_answered)
		return go_to_waker(w, r->other, r->seen_at,
				   is_last ? KNOWN_BY_WAKEUP : KNOWN_BY_INFERENCE);
	return go_to_process(w, r->other, KNOWN_BY_INFERENCE);
}

/* Whether a wait of an event loop is known to be for this client: it is the last before the answer,
 * and is ended by no other client's request or reply. */
static bool is_for_errand(const struct walk *w, const struct time_span *s)
{
	return s->ending && s->ending < ENDING_TIMEOUT &&
	       leads_to_answer(&w->errand, last_link(w)->thread, s->to) &&
	       s->doing != DOING_ACCEPT && s->doing != DOING_CLIENT &&
	       (s->doing != DOING_REPLY || s->asked_at >= w->errand.asked_at - MS);
}

static bool follow_idle(struct walk *w)
{
	struct link *l = last_link(w);
	bool has_timed_out = l->span->ending == ENDING_TIMEOUT &&
			     leads_to_answer(&w->errand, l->thread, l->span->to);

	l->doing = has_timed_out ? DOING_TIMER : DOING_EVENTS;
	l->object = no_text;
	l->is_unread = false;
	if (has_timed_out)
		return false;
	return go_to_sibling(w) || (!w->path->trail && w->errand.is_request && go_to_child(w)) ||
	       (!w->path->trail && end_with(w, TRAIL_IDLE));
}

/* For a wait without a waker, a holder or a peer. */
static bool follow_nobody(struct walk *w)
{
	struct link *l = last_link(w);
	enum trail trail = doings[l->doing].without_other;
	bool is_open = !l->span->ending || l->span->ending == ENDING_SIGNAL;

	if (l->doing == DOING_CHILD || l->doing == DOING_SIGNAL)
		return has_rival_children(w->all, l, w->tick)
			       ? end_with(w, TRAIL_AMBIGUOUS)
			       : go_to_child(w) || (!w->path->trail && end_with(w, trail));
	if (l->doing != DOING_FUTEX && l->doing != DOING_EVENTS && l->doing != DOING_EVENTFD)
		return end_with(w, trail);
	if (has_lock_frames(l))
		return end_with(w, TRAIL_NO_OWNER);
	if (l->span->ending == ENDING_TIMEOUT && l->span->to < w->all->until) {
		l->doing = DOING_TIMER;
		l->object = no_text;
		return false;
	}
	if (is_open &&
	    (go_to_sibling(w) || (l->doing == DOING_EVENTS && !l->span->serves && go_to_child(w))))
		return true;
	return !w->path->trail &&
	       end_with(w, streq(frames_role(l->frames), "idle") ? TRAIL_IDLE : trail);
}

static bool lives_during(const struct walk *w, int32_t pid, const struct time_span *s)
{
	const struct thread *t = timeline_thread(w->all, pid);

	return !t || !t->last ||
	       (t->last->who->born <= s->to && !(t->last->has_exited && t->last->to < s->start));
}

/* A connection or a terminal has one other end, which another wait on it may have shown. */
static const struct other *other_of(const struct walk *w, const struct time_span *s)
{
	bool has_one_end = s->doing == DOING_REPLY || s->doing == DOING_SEND ||
			   s->doing == DOING_CLIENT || s->doing == DOING_TERMINAL;

	if (s->other.pid || !s->channel || !has_one_end)
		return &s->other;

	/* A server's successor on a UDP port has the same channel. */
	const struct other *peer = hash_find(&w->all->peers, &s->channel, sizeof(s->channel));

	return peer && lives_during(w, peer->pid, s) ? peer : NULL;
}

/* Whether a server waits on the very socket by which the request came. The id of a UDP socket that
 * takes any address does not pair with all its clients'. */
static bool awaits_next_request(const struct walk *w)
{
	const struct link *l = last_link(w);

	if (!w->errand.is_request || doings[l->doing].is_demand)
		return false;

	const char *port = strrchr(l->object, ':'), *asked = strrchr(l[-1].object, ':');

	return l->span->channel == (w->errand.channel ^ 1) ||
	       (l->doing == DOING_SOCKET && port && asked && streq(port, asked));
}

static bool follow_wait(struct walk *w)
{
	struct link *l = last_link(w);
	const struct time_span *s = l->span;
	bool is_woken = s->ending == ENDING_WOKEN && !s->is_held;
	const struct other *known = other_of(w, s);

	if (w->errand.is_request && s->serves && !is_for_errand(w, s))
		return follow_idle(w);
	if (awaits_next_request(w))
		return follow_idle(w);
	if (s->serves && !s->is_demand && s->ending == ENDING_TIMEOUT && w->path->count > 1)
		return follow_idle(w);
	/* Whoever brings work is not holding anyone up, unless the work is waited for. */
	if (w->path->count == 1 && link_urgency(l) == URGENCY_IDLE &&
	    (s->serves || l->doing == DOING_ACCEPT))
		return false;
	if (!known || !known->pid)
		return follow_nobody(w);

	bool is_request = s->channel && (l->doing == DOING_REPLY || l->doing == DOING_FUSE ||
					 l->doing == DOING_SEND);

	if (is_request || known->pid != l->who.pid)
		w->errand = (struct errand){ is_request, s->is_unread && is_request, s->channel,
					     s->asked_at, is_woken ? s->to : INT64_MAX };
	if (is_woken && l->doing != DOING_CHILD)
		return go_to_waker(w, *known, s->to, KNOWN_BY_WAKEUP);
	if (is_woken)
		return go_to_waker(w, (struct other){ known->execname, known->pid, known->pid },
				   s->to, KNOWN_BY_WAKEUP);
	if (doings[l->doing].names_thread)
		return go_to_waker(w, *known, s->to, KNOWN_BY_OWNER);
	return go_to_process(w, choose_holder(w->all, *known, s->others, &w->errand, w->tick),
			     s->others || s->serves ? KNOWN_BY_INFERENCE : KNOWN_BY_OWNER);
}

/* Names the thread that has had most of the CPU, if it has had more than the waiter. */
static bool follow_queue(struct walk *w)
{
	const struct link *l = last_link(w);
	const struct time_span *own = thread_span_at(l->thread, w->tick);
	struct thread *hog = NULL;

	if (own->queued < 20 * MS || w->all->threads.count > MOST_THREADS_FOR_HOG)
		return false;
	hash_each(entry, &w->all->threads) {
		const struct time_span *s = thread_span_at(entry->value, w->tick);
		int64_t awake = s ? MIN(s->start, s->to) - s->from : 0;

		if (!s || s == own || s->cpu != own->cpu || w->tick > s->start || awake < 20 * MS ||
		    s->ran < awake * 2 / 5)
			continue;
		if (hog)
			return false;
		hog = entry->value;
	}
	if (!hog)
		return false;

	struct link *next = &w->path->links[w->path->count++];

	*next = link_at(w->all, hog, w->tick);
	next->doing = DOING_RUNNING;
	next->object = no_text;
	next->frames = frames_near(hog, w->tick, SAMPLE_REACH);
	next->known_by = KNOWN_BY_INFERENCE;
	return false;
}

/* Returns whether the walk goes on. */
static bool step(struct walk *w)
{
	struct link *first = w->path->links, *l = last_link(w);
	bool polls = l->thread->is_loop && (!l->span || l->span->serves);
	const struct open_request *r =
		polls ? choose_request(w->all, l->who.pid, &w->errand, w->tick) : NULL;

	if (r)
		return follow_request(w, r);
	if (l->doing == DOING_UNKNOWN)
		return end_with(w, TRAIL_LOST);
	if (!l->span && l->doing != DOING_THROTTLED && first->span &&
	    ((polls && works_for_others(w->all, l->thread, &w->errand, w->tick, first->span->to)) ||
	     answers_others(w->all, l->thread, &w->errand, w->tick, first->span->to)))
		return end_with(w, TRAIL_IDLE);
	if (l->doing == DOING_RUNNABLE)
		return follow_queue(w);
	if (l->doing == DOING_RETRY) {
		struct other holder = streak_at(w->all, l, w->tick)->holder;

		w->errand = (struct errand){ 0 };
		return holder.pid ? go_to_process(w, holder, KNOWN_BY_OWNER)
				  : end_with(w, TRAIL_LOST);
	}
	return !doings[l->doing].is_cause && follow_wait(w);
}

/* A runtime's threads hand work to each other, which tells the reader nothing. */
static bool is_handover(const struct walk *w)
{
	const struct link *l = last_link(w);

	return w->path->count > 1 && l->doing == DOING_FUTEX &&
	       w->thread->spans[thread_index_at(w->thread, w->tick)]->who->pid == l->who.pid &&
	       (streq(frames_role(l->frames), "idle") ||
		(l[-1].doing == DOING_FUTEX && l[-1].who.pid == l->who.pid && !has_lock_frames(l)));
}

void follow(const struct timeline *all, struct thread *t, int64_t tick, struct wait_path *out)
{
	struct walk w = { all, tick, out, .thread = t };

	out->count = out->cycle_at = 0;
	out->trail = TRAIL_COMPLETE;
	for (size_t steps = 0;; steps++) {
		struct link *l = &out->links[out->count++];

		*l = link_at(all, w.thread, tick);
		l->known_by = (uint8_t)w.known_by;
		l->peers = w.peers;
		w.peers = 0;
		if (out->count == MOST_LINKS || steps == 4 * MOST_LINKS) {
			out->trail = doings[l->doing].is_cause ? TRAIL_COMPLETE : TRAIL_TOO_LONG;
			return;
		}
		if (!step(&w))
			return;
		for (size_t i = 0; i < out->count; i++) {
			if (out->links[i].thread != w.thread)
				continue;

			/* A wait that has ended was no deadlock, and a guess proves none. */
			bool is_sure = w.known_by == KNOWN_BY_OWNER;

			for (size_t j = i + 1; j < out->count; j++)
				is_sure &= out->links[j].known_by == KNOWN_BY_OWNER;
			out->trail = is_sure && (i + 1 < out->count || link_is_demand(l))
					     ? TRAIL_CYCLE
					     : TRAIL_LOST;
			out->cycle_at = i;
			return;
		}
		if (is_handover(&w)) {
			w.known_by = MAX(w.known_by, l->known_by);
			out->count--;
		}
	}
}
