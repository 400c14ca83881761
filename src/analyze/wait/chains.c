#include "analyze/wait/chains.h"

#include "analyze/wait/choose.h"
#include "analyze/wait/words.h"
#include "fact/frames.h"

#define MOST_TICKS 4096
#define UNSAMPLED_TICKS 128
#define LEAST_TICKS 16
#define MOST_LOOKS 1000000 /* at a thread, over all ticks */
#define MOST_HEADS 64	   /* that are followed at one tick */
#define MOST_PATHS 4096
#define MOST_CHAINS 64
#define STACK_FRAMES 16 /* of each link, in a flame graph */
#define LINK_MODULE "[chain]"

const struct derived_kind holdup_kind = {
	"holdup", "wait", "execname reason doing culprit cause culprit_doing trail",
	"pid waited ns count is_unread culprit_pid links requests has_lock is_inferred stuck "
	"has_terminal link_pid blocked usual time"
};

const struct derived_kind wait_stack_kind = { "wait_stack", "wait", "execname frames", "pid ns" };

/* The paths that agree in some respect, and the time that they stand for. */
struct tally {
	struct link *links;
	size_t count, cycle_at;
	enum trail trail;
	int64_t ns, tick;
	VEC(struct tally *) parts;
};

typedef VEC(struct tally *) tallies;
typedef VEC(struct thread *) threads;

struct survey {
	const struct timeline *all;
	struct arena *arena;
	struct hash by_key;
	tallies paths;
	struct wait_path *scratch; /* MOST_HEADS of them */
	struct chains result;
};

enum likeness {
	SAME_FRAMES,
	SAME_PIDS,
	SAME_NAMES,
};

/* The tally for paths like this one, which is new if it has no time. */
static struct tally *tally_for(struct survey *s, tallies *list, const struct tally *like,
			       enum likeness likeness)
{
	uintptr_t key[5 * MOST_LINKS + 2], *end = key;

	*end++ = likeness;
	*end++ = like->trail;
	for (const struct link *l = like->links; l < like->links + like->count; l++) {
		*end++ = l->doing | (uintptr_t)(likeness == SAME_NAMES ? 0 : l->who.pid) << 8;
		*end++ = (uintptr_t)l->who.execname;
		*end++ = l->doing == DOING_FUTEX ? 0 : (uintptr_t)l->object;
		if (likeness != SAME_FRAMES)
			continue;
		*end++ = (uintptr_t)l->who.tid << 8 | l->known_by << 1 | l->is_unread;
		*end++ = list->count < MOST_PATHS ? (uintptr_t)l->frames : 0;
	}

	size_t size = (size_t)(end - key) * sizeof(*key);
	struct tally *t = hash_find(&s->by_key, key, size);

	if (t)
		return t;
	t = arena_new(s->arena, struct tally);
	*t = (struct tally){ like->links, like->count, like->cycle_at, like->trail, 0, like->tick };
	hash_insert(&s->by_key, memcpy(arena_alloc(s->arena, size), key, size), size, t);
	vec_push(s->arena, list, t);
	return t;
}

static void add_path(struct survey *s, struct wait_path *p, int64_t tick, int64_t ns)
{
	struct tally like = { p->links, p->count, p->cycle_at, p->trail, ns, tick };
	struct tally *t = tally_for(s, &s->paths, &like, SAME_FRAMES);
	size_t size = p->count * sizeof(*p->links);
	enum doing doing = p->links[0].doing;

	if (t->links == p->links)
		t->links = memcpy(arena_alloc(s->arena, size), p->links, size);
	t->ns += ns;
	t->tick = tick;
	for (size_t i = 0; i < p->count; i++)
		t->links[i].longest = MAX(t->links[i].longest, p->links[i].longest);
	if (doing == DOING_RUNNING)
		s->result.running += ns;
	else if (doing == DOING_RUNNABLE || doing == DOING_THROTTLED)
		s->result.runnable += ns;
	else if (doing)
		s->result.asleep += ns;
}

/* A wait for a signal is one for a child if the youngest is not idle. */
static bool victim_awaits_child(const struct survey *s, int64_t tick)
{
	struct thread *t = timeline_thread(s->all, s->result.victim.tid);
	enum doing doing = t ? link_at(s->all, t, tick).doing : DOING_UNKNOWN;
	const struct who *child =
		doing == DOING_SIGNAL ? choose_child(s->all, t->tid, INT64_MIN, tick, tick) : NULL;

	if (!child)
		return doing == DOING_CHILD;

	struct link l = link_at(s->all, timeline_thread(s->all, child->tid), tick);

	return link_urgency(&l) > URGENCY_IDLE;
}

static enum urgency urgency_as_head(const struct survey *s, struct thread *t, int64_t tick,
				    bool awaits_child)
{
	struct link l = link_at(s->all, t, tick);

	if (s->result.scope == SCOPE_COMMAND)
		return l.who.born < tick && (tick <= t->last->to || !t->last->has_exited)
			       ? URGENCY_BUSY
			       : URGENCY_NONE;
	if (!l.who.is_victim)
		return URGENCY_NONE;
	if (s->result.scope == SCOPE_DEMANDS)
		return link_is_demand(&l) ? URGENCY_BUSY : URGENCY_NONE;
	/* The victim's first thread is the one that a user thinks of, unless it awaits work. */
	if (l.who.tid == s->result.victim.tid && l.span && (awaits_child || !link_awaits_work(&l)))
		return MAX(link_urgency(&l), URGENCY_QUIET);
	/* A descendant that sleeps counts only through the victim's own chain. */
	if (awaits_child && l.doing == DOING_TIMER && l.who.execname != s->result.victim.execname)
		return URGENCY_IDLE;
	/* A server that gets work says more than a helper that never does. */
	if (link_urgency(&l) == URGENCY_IDLE && l.span->ending == ENDING_WOKEN && l.span->channel)
		return URGENCY_QUIET;
	return link_urgency(&l);
}

/* Of the most urgent threads, follows those that are on no other's chain. Where there are too many,
 * each tick takes others. */
static void survey_tick(struct survey *s, const threads *candidates, int64_t tick, int64_t ns)
{
	struct wait_path *paths = s->scratch;
	struct thread *heads[MOST_HEADS];
	enum urgency most = URGENCY_IDLE;
	size_t seen = 0, kept = 0;
	bool awaits_child = victim_awaits_child(s, tick);

	vec_each(t, candidates) {
		enum urgency urgency = urgency_as_head(s, *t, tick, awaits_child);
		uint64_t lot = ((uint64_t)tick / (uint64_t)ns + seen) * 0x9e3779b97f4a7c15ULL >> 32;

		if (urgency > most)
			seen = 0;
		most = MAX(most, urgency);
		if (urgency == most && (seen++ < MOST_HEADS || lot % seen < MOST_HEADS))
			heads[seen <= MOST_HEADS ? seen - 1 : lot % seen] = *t;
	}

	size_t count = MIN(seen, MOST_HEADS);

	for (size_t i = 0; i < count; i++)
		follow(s->all, heads[i], tick, &paths[i]);
	for (size_t i = 0; i < count; i++)
		heads[i]->mark = -1;
	/* Of the heads in a cycle, the first stays. */
	for (size_t i = 0; i < count; i++)
		for (size_t j = 1; heads[i]->mark != tick && j < paths[i].count; j++)
			if (paths[i].links[j].thread &&
			    paths[i].links[j - 1].doing != DOING_RUNNABLE)
				paths[i].links[j].thread->mark = tick;
	for (size_t i = 0; i < count; i++)
		kept += heads[i]->mark != tick;
	if (kept && s->result.scope != SCOPE_DEMANDS)
		s->result.total += ns;
	for (size_t i = 0, done = 0; i < count; i++) {
		if (heads[i]->mark == tick)
			continue;

		int64_t share = ns * (int64_t)(done + 1) / (int64_t)kept -
				ns * (int64_t)done / (int64_t)kept;

		done++;
		add_path(s, &paths[i], tick,
			 s->result.scope == SCOPE_DEMANDS ? ns / (int64_t)count * (int64_t)seen
							  : share);
	}
}

static int longest_first(const void *x, const void *y)
{
	const struct tally *a = *(struct tally *const *)x, *b = *(struct tally *const *)y;

	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	if (a->tick != b->tick)
		return a->tick < b->tick ? -1 : 1;
	return (a->links->who.tid > b->links->who.tid) - (a->links->who.tid < b->links->who.tid);
}

static void sort(tallies *list)
{
	if (list->count)
		qsort(list->at, list->count, sizeof(struct tally *), longest_first);
}

/* Each merged tally has the links of its longest part. Those of `apart` ns or more stay apart. */
static tallies merge(struct survey *s, tallies *parts, enum likeness likeness, int64_t apart)
{
	tallies merged = { 0 };

	sort(parts);
	vec_each(part, parts) {
		struct tally *t =
			tally_for(s, &merged, *part, (*part)->ns >= apart ? SAME_FRAMES : likeness);

		t->ns += (*part)->ns;
		vec_push(s->arena, &t->parts, *part);
	}
	sort(&merged);
	return merged;
}

/* Of the frames that a link has had, those of the function that it was in for longest. */
static const char *usual_frames(const struct tally *t, size_t link)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct hash by_function = { &a };
	struct vote {
		const char *frames;
		int64_t ns;
	} best = { no_text, 0 };

	vec_each(part, &t->parts) {
		const char *frames = (*part)->links[link].frames;
		struct named_frame chief;

		if (!frames_chief(frames, &chief))
			continue;

		struct vote *v = hash_find_text(&by_function, chief.function);

		if (!v) {
			v = arena_new(&a, struct vote);
			v->frames = frames;
			hash_insert_text(&by_function, arena_printf(&a, "%s", chief.function), v);
		}
		v->ns += (*part)->ns;
		if (v->ns > best.ns)
			best = *v;
	}
	return best.frames;
}

/* Counts all the thread's waits of this kind, also those between the ticks. */
static void count_waits(struct link *l)
{
	const struct time_span *own = l->span;

	for (const struct time_span *s = own ? l->thread->last : NULL; s; s = s->earlier) {
		if (s->doing != own->doing || s->object != own->object || s->who != own->who ||
		    (s->other.pid != own->other.pid && s->other.pid && !*s->object))
			continue;
		l->count += s->count;
		if (!*l->frames && s->call == own->call && s->channel && s->channel == own->channel)
			l->frames = s->frames;
	}
}

static bool waits_at(const struct link *l, const char *address)
{
	for (const char *at = l->object; *address && (at = strstr(at, address)); at++)
		if (at[strlen(address)] < '0' || at[strlen(address)] > '9')
			return true;
	return false;
}

/* A note about an address counts only for a link that waits at that, or in an event loop. Such a
 * link may be the last but one, as the chain goes on to the process at the other end. */
static const char *find_note(const struct timeline *all, const struct wait_path *path)
{
	for (size_t back = 0; back < MIN(path->count, 2); back++) {
		const struct link *l = &path->links[path->count - 1 - back];
		const struct process *p = timeline_process(all, l->who.pid);

		if (p && p->note &&
		    (waits_at(l, p->note_object) ||
		     (!back && (!*p->note_object || l->doing == DOING_EVENTS))))
			return p->note;
		if (p && p->runs_in_kernel && !back && l->doing == DOING_RUNNING)
			return "mostly in the kernel";
	}
	return no_text;
}

/* The more urgent come first, and then the younger: a runtime starts its own threads early. */
static void add_stuck(struct chain *c, struct link l)
{
	for (struct link *at = c->stuck; at < c->stuck + c->stuck_count; at++) {
		struct link other = *at;
		int lead = (int)link_urgency(&l) - (int)link_urgency(&other);

		if (lead > 0 || (!lead && l.who.born > other.who.born)) {
			*at = l;
			l = other;
		}
	}
	if (c->stuck_count < MOST_STUCK)
		c->stuck[c->stuck_count++] = l;
}

static void list_children(const struct timeline *all, struct chain *c, const struct process *p,
			  int64_t tick)
{
	vec_each(child, &p->children) {
		struct link l = link_at(all, timeline_thread(all, (*child)->tid), tick);

		if (l.doing)
			add_stuck(c, l);
	}
}

static void find_stuck(const struct timeline *all, struct chain *c, int64_t tick)
{
	const struct link *last = &c->path.links[c->path.count - 1];
	const struct process *p = timeline_process(all, last->who.pid);

	c->note = find_note(all, &c->path);
	if (!p || (c->path.trail != TRAIL_AMBIGUOUS &&
		   (c->path.trail != TRAIL_NO_OWNER || last->doing != DOING_FUTEX)))
		return;
	if (last->doing == DOING_CHILD || last->doing == DOING_SIGNAL)
		return list_children(all, c, p, tick);
	vec_each(t, &p->threads) {
		struct link l = link_at(all, *t, tick);
		bool only_joins = l.doing == DOING_THREAD && c->path.trail == TRAIL_NO_OWNER;
		bool may_be_stuck = l.doing == DOING_FUTEX && !l.span->ending && *l.frames &&
				    !*frames_role(l.frames) && last->thread &&
				    !link_is_demand(last);

		if (!path_has(&c->path, *t) && !only_joins &&
		    (link_urgency(&l) > URGENCY_IDLE || may_be_stuck))
			add_stuck(c, l);
	}
}

static bool is_idle(const struct survey *s, const struct chain *c)
{
	const struct link *first = c->path.links;

	return link_awaits_work(first) ||
	       (link_urgency(first) == URGENCY_IDLE && c->path.count == 1 &&
		first->who.tid != s->result.victim.tid);
}

static struct chain *finish_chain(struct survey *s, const struct tally *whole)
{
	const struct tally *t = whole->parts.at[0];
	struct chain *c = arena_new(s->arena, struct chain);

	c->ns = whole->ns;
	c->variants = whole->parts.count - 1;
	c->path =
		(struct wait_path){ .count = t->count, .trail = t->trail, .cycle_at = t->cycle_at };
	for (size_t i = 0; i < t->count; i++) {
		struct link *l = &c->path.links[i];

		*l = t->links[i];
		l->frames = usual_frames(t, i);
		vec_each(part, &t->parts)
			l->longest = MAX(l->longest, (*part)->links[i].longest);
		count_waits(l);
		if (l->longest > t->ns / 2)
			l->count = MIN(l->count, 1);
	}
	vec_each(part, &t->parts)
		c->last_seen = MAX(c->last_seen, (*part)->tick);
	c->is_idle = s->result.scope == SCOPE_VICTIMS && is_idle(s, c);
	find_stuck(s->all, c, t->parts.at[0]->tick);
	return c;
}

/* Returns the time that the ticks stand for. */
static int64_t survey_ticks(struct survey *s, const threads *candidates, int64_t since,
			    int64_t until)
{
	const struct timeline *all = s->all;
	size_t most = MAX(LEAST_TICKS, MIN(all->is_sampled ? MOST_TICKS : UNSAMPLED_TICKS,
					   MOST_LOOKS / (all->threads.count + 1)));
	unsigned grain = MAX(all->grain, FINEST_TICKS);
	int64_t sampled = 0;

	while ((uint64_t)(until - since) >> grain > most)
		grain++;
	s->result.tick_ns = 1LL << grain;
	s->by_key.arena = s->arena;
	s->scratch = xcalloc(MOST_HEADS, sizeof(*s->scratch));
	for (int64_t tick = timeline_tick_after(all, grain, since); tick <= until;
	     tick += s->result.tick_ns, sampled += s->result.tick_ns)
		survey_tick(s, candidates, tick, s->result.tick_ns);
	free(s->scratch);
	return sampled;
}

/* Ticks are a sample, but the time from which they are taken is known. */
static void scale_times(struct survey *s, double scale)
{
	int64_t *times[] = { &s->result.total, &s->result.running, &s->result.runnable,
			     &s->result.asleep };

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		*times[i] = (int64_t)((double)*times[i] * scale + 0.5);
	vec_each(t, &s->paths)
		(*t)->ns = (int64_t)((double)(*t)->ns * scale);
}

static void survey(struct survey *s, const threads *candidates)
{
	int64_t since = s->all->since, until = s->all->until;
	bool lists_all = s->result.scope == SCOPE_DEMANDS;

	if (s->result.scope == SCOPE_COMMAND && candidates->count) {
		const struct thread *t = candidates->at[0];

		since = MIN(MAX(since, t->spans[0]->from), until);
		until = t->last->has_exited ? MAX(MIN(until, t->last->to), since) : until;
	}

	int64_t sampled = survey_ticks(s, candidates, since, until);

	if (lists_all)
		s->result.total = sampled;
	scale_times(s, sampled ? (double)(until - since) / (double)sampled : 0);

	tallies by_pids = merge(s, &s->paths, SAME_PIDS, INT64_MAX);

	s->by_key = (struct hash){ s->arena };

	tallies by_names = merge(s, &by_pids, SAME_NAMES, lists_all ? 0 : s->result.total / 10);

	for (size_t i = 0; i < MIN(by_names.count, MOST_CHAINS); i++) {
		struct chain *c = finish_chain(s, by_names.at[i]);

		vec_push(s->arena, &s->result.all, c);
	}
}

static threads list_victims(struct survey *s, int64_t command)
{
	threads list = { 0 };

	hash_each(entry, &s->all->threads) {
		struct thread *t = entry->value;

		if (!t->last || (command ? t->tid != command : !t->last->who->is_victim))
			continue;
		vec_push(s->arena, &list, t);
		s->result.processes += t->tid == t->last->who->pid;
		if (!s->result.victim.pid || t->last->who->born < s->result.victim.born)
			s->result.victim = *t->last->who;
	}
	return list;
}

static void send_holdup(const struct chain *c, struct fact_sink to)
{
	CLEANUP(buf_free) struct buf doing = { 0 }, culprit_doing = { 0 };
	const struct link *first = c->path.links, *last = first + c->path.count - 1;
	struct link victim = *first;
	int64_t requests = 0, has_lock = 0, is_inferred = 0, is_unread = 0, stuck = 0;
	int64_t has_terminal = 0, blocked = 0;
	struct fact f;

	for (size_t i = 0; i < c->stuck_count; i++)
		stuck += c->stuck[i].doing == DOING_FUTEX && link_is_demand(&c->stuck[i]);
	for (const struct link *l = first; l <= last; l++) {
		requests += l->doing == DOING_REPLY && l < last;
		blocked += l->doing == DOING_REPLY && l->span && !l->span->serves;
		has_lock |= link_waits_for_lock(l);
		has_terminal |= l->doing == DOING_TERMINAL;
		is_inferred |= l->known_by == KNOWN_BY_INFERENCE;
		is_unread |= l->is_unread;
	}
	victim.frames = no_text;
	victim.count = victim.is_unread = 0;
	add_link_words(&doing, &victim);
	add_link_words(&culprit_doing, last);
	if (*c->note)
		buf_printf(&culprit_doing, ", %s", c->note);
	fact_begin(&f, holdup_kind.name, c->last_seen);
	fact_set_text(&f, "execname", first->who.execname);
	fact_set_number(&f, "pid", first->who.pid);
	fact_set_text(&f, "reason", doings[first->doing].name);
	fact_set_text(&f, "doing", buf_text(&doing));
	fact_set_number(&f, "time", c->last_seen);
	fact_set_number(&f, "waited", first->longest);
	fact_set_number(&f, "ns", c->ns);
	fact_set_number(&f, "count", first->count);
	fact_set_number(&f, "is_unread", is_unread);
	fact_set_text(&f, "culprit", last->who.execname);
	fact_set_number(&f, "culprit_pid", last->who.pid);
	fact_set_text(&f, "cause", doings[last->doing].name);
	fact_set_text(&f, "culprit_doing", buf_text(&culprit_doing));
	fact_set_text(&f, "trail", trail_names[c->path.trail]);
	fact_set_number(&f, "links", (int64_t)c->path.count);
	fact_set_number(&f, "requests", requests);
	fact_set_number(&f, "blocked", blocked);
	fact_set_number(&f, "usual", last > first && last[-1].span ? last[-1].span->usual : 0);
	fact_set_number(&f, "has_lock", has_lock);
	fact_set_number(&f, "has_terminal", has_terminal);
	fact_set_number(&f, "is_inferred", is_inferred);
	fact_set_number(&f, "stuck", stuck);
	for (const struct link *l = first; l <= last; l++) {
		fact_set_number(&f, "link_pid", l->who.pid);
		fact_send(to, &f);
	}
}

/* Only the longest chain of a process is its holdup: a passing moment of it says little. */
static void send_holdups(struct waits *w, struct fact_sink to)
{
	struct survey s = { &w->timeline, &w->arena, .result.scope = SCOPE_DEMANDS };
	threads victims = list_victims(&s, 0);
	struct hash told = { &w->arena };

	survey(&s, &victims);
	vec_each(c, &s.result.all)
		if (!hash_insert(&told, &(*c)->path.links->who.pid, sizeof(int32_t), *c))
			send_holdup(*c, to);
}

/* The stack of each link stands on that of the one that waits for it. */
static void send_stack(const struct tally *t, int64_t time, struct fact_sink to)
{
	CLEANUP(buf_free) struct buf frames = { 0 }, label = { 0 };
	struct fact f;

	for (const struct link *l = t->links + t->count; l-- > t->links; label.length = 0) {
		const char *rest = l->frames;
		struct named_frame frame;

		buf_printf(&label, "[%s]", doings[l->doing].name);
		frames_add(&frames, buf_text(&label), "", LINK_MODULE);
		for (size_t i = 0; i < STACK_FRAMES && frames_next(&rest, &frame); i++)
			frames_add(&frames, frame.function, frame.place, frame.module);
		if (l > t->links)
			frames_add(&frames, l->who.execname, "", LINK_MODULE);
	}
	fact_begin(&f, wait_stack_kind.name, time);
	fact_set_text(&f, "execname", t->links->who.execname);
	fact_set_number(&f, "pid", t->links->who.pid);
	fact_set_text(&f, "frames", buf_text(&frames));
	fact_set_number(&f, "ns", t->ns);
	fact_send(to, &f);
}

static void explain_victims(struct waits *w, struct fact_sink to)
{
	int64_t command = w->wants ? 0 : w->command;
	struct survey s = { &w->timeline, &w->arena };

	s.result.scope = command		      ? SCOPE_COMMAND
			 : w->is_filtered || w->wants ? SCOPE_VICTIMS
						      : SCOPE_DEMANDS;

	threads victims = list_victims(&s, command);

	survey(&s, &victims);
	w->chains = s.result;
	vec_each(t, &s.paths)
		send_stack(*t, w->timeline.until, to);
}

void waits_take(struct waits *w, const struct fact *f, struct fact_sink to)
{
	if (w->has_ended) {
		timeline_restart(&w->timeline);
		arena_release(&w->arena);
		w->chains = (struct chains){ 0 };
		w->has_ended = false;
	}
	if (streq(f->kind, FACT_WATCH)) {
		w->command = fact_number(f, "command_pid");
		w->is_filtered = fact_number(f, "is_filtered");
	}
	timeline_take(&w->timeline, f,
		      streq(f->kind, "wait") && fact_number(f, "is_victim") &&
			      (!w->wants || w->wants(w->context, f)));
	if (!streq(f->kind, FACT_END))
		return;
	timeline_index(&w->timeline, f->time);
	w->has_ended = true;
	if (w->explains_victims)
		explain_victims(w, to);
	else
		send_holdups(w, to);
}

void waits_free(struct waits *w)
{
	timeline_free(&w->timeline);
	arena_release(&w->arena);
}

const struct chain *waits_chain_of(const struct waits *w, struct arena *a, int64_t pid)
{
	const struct process *p = w->has_ended ? timeline_process(&w->timeline, pid) : NULL;
	const enum chain_scope scopes[] = { SCOPE_DEMANDS, SCOPE_VICTIMS };

	for (size_t i = 0; p && i < ARRAY_SIZE(scopes); i++) {
		struct survey s = { &w->timeline, a, .result.scope = scopes[i] };
		threads own = { p->threads.at, p->threads.count };

		survey(&s, &own);
		if (s.result.all.count && !s.result.all.at[0]->is_idle)
			return s.result.all.at[0];
	}
	return NULL;
}

static void keep_link(struct arena *a, struct link *l)
{
	const char **texts[] = { &l->who.execname, &l->who.thread, &l->call, &l->object,
				 &l->frames };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = arena_printf(a, "%s", *texts[i]);
	l->thread = NULL;
	l->span = NULL;
}

const struct chain *chain_keep(struct arena *a, const struct chain *c)
{
	struct chain *copy = c ? memcpy(arena_new(a, struct chain), c, sizeof(*c)) : NULL;

	if (!copy)
		return NULL;
	copy->note = arena_printf(a, "%s", c->note);
	for (size_t i = 0; i < c->path.count; i++)
		keep_link(a, &copy->path.links[i]);
	for (size_t i = 0; i < c->stuck_count; i++)
		keep_link(a, &copy->stuck[i]);
	return copy;
}
