#include "analyze/wait/timeline.h"

#include "analyze/wait/words.h"

#define LEAST_ROOM 65536	 /* spans, before any tick is given up */
#define COARSEST_GRAIN 52	 /* 52 days */
#define LONGEST_TIME (1LL << 58) /* so that no sum of two overflows */
#define STREAK_GAP (5 * (int64_t)NS_PER_SEC)
#define STALE_AFTER (25 * (int64_t)NS_PER_SEC) /* a request that is still out is told again */
#define CARRIED_COUNTS 8
#define LEAST_REPLIES 5 /* to say how quick they usually are */

/* A recording may hold anything. */
static int64_t bounded(int64_t n)
{
	return MAX(0, MIN(n, LONGEST_TIME));
}

static int64_t amount(const struct fact *f, const char *name)
{
	return bounded(fact_number(f, name));
}

static const char *keep(struct timeline *all, const char *text)
{
	char *kept = *text ? hash_find_text(&all->texts, text) : "";

	if (!kept) {
		kept = arena_strndup(&all->arena, text, strlen(text));
		hash_insert_text(&all->texts, kept, kept);
		all->size += strlen(kept) / sizeof(struct time_span);
	}
	return *kept ? kept : no_text;
}

struct thread *timeline_thread(const struct timeline *all, int64_t tid)
{
	return hash_find(&all->threads, &tid, sizeof(tid));
}

struct process *timeline_process(const struct timeline *all, int64_t pid)
{
	return hash_find(&all->processes, &pid, sizeof(pid));
}

/* Each of these structures starts with its key. */
static void *find_or_add(struct timeline *all, struct hash *table, int64_t key, size_t size)
{
	int64_t *found = hash_find(table, &key, sizeof(key));

	if (!found) {
		found = arena_alloc(&all->arena, size);
		*found = key;
		hash_insert(table, found, sizeof(key), found);
		all->size++;
	}
	return found;
}

static struct thread *add_thread(struct timeline *all, int64_t tid)
{
	return find_or_add(all, &all->threads, tid, sizeof(struct thread));
}

static struct process *add_process(struct timeline *all, int64_t pid)
{
	return find_or_add(all, &all->processes, pid, sizeof(struct process));
}

int64_t timeline_tick_after(const struct timeline *all, unsigned grain, int64_t time)
{
	return time + (1LL << grain) - (int64_t)((uint64_t)(time - all->tick) % (1ULL << grain));
}

static bool is_same_who(const struct who *a, const struct who *b)
{
	return a->execname == b->execname && a->thread == b->thread && a->pid == b->pid &&
	       llabs(a->born - b->born) < (int64_t)NS_PER_MS && a->parent_pid == b->parent_pid &&
	       a->is_victim == b->is_victim;
}

/* Takes copies of the span, its text and who it is about. */
static void append(struct timeline *all, struct thread *t, const struct time_span *from)
{
	struct time_span *s = arena_new(&all->arena, struct time_span);
	struct who who = *from->who;
	const char **texts[] = { &s->call,	     &s->object,    &s->frames, &s->quota,
				 &s->other.execname, &who.execname, &who.thread };

	*s = *from;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = keep(all, *texts[i]);
	s->who = t->last && is_same_who(t->last->who, &who)
			 ? t->last->who
			 : memcpy(arena_new(&all->arena, struct who), &who, sizeof(who));
	s->earlier = t->last;
	t->last = s;
	all->size++;
}

static struct other read_other(const struct fact *f)
{
	return (struct other){ fact_text(f, "other"), (int32_t)fact_number(f, "other_pid"),
			       (int32_t)fact_number(f, "other_tid") };
}

static enum wait_ending read_ending(const struct fact *f)
{
	static const char *const names[] = { "", "woken", "interrupt", "timeout", "signal" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(fact_text(f, "end"), names[i]))
			return (enum wait_ending)i;
	return ENDING_INTERRUPT;
}

static struct time_span read_span(const struct fact *f, const struct who *who, struct buf *object)
{
	int64_t now = bounded(f->time), asked = amount(f, "asked");
	struct time_span s = {
		.who = who,
		.from = now - amount(f, "told"),
		.start = now - amount(f, "ns"),
		.to = now,
		.ran = amount(f, "ran"),
		.queued = amount(f, "queued"),
		.asked_at = now - (asked ? asked : amount(f, "ns")),
		.channel = fact_number(f, "channel"),
		.count = MIN(amount(f, "count"), INT32_MAX),
		.usual = amount(f, "usual"),
		.call = fact_text(f, "call"),
		.frames = fact_text(f, "frames"),
		.quota = fact_text(f, "quota"),
		.other = read_other(f),
		.cpu = (uint16_t)fact_number(f, "cpu"),
		.others = (uint16_t)fact_number(f, "others"),
		.doing = (uint8_t)doing_of_fact(f),
		.ending = (uint8_t)read_ending(f),
		.is_held = *fact_text(f, "hold") && fact_number(f, "other_pid"),
		.serves = fact_number(f, "serves"),
		.serves_others = fact_number(f, "serves_others"),
		.is_demand = fact_number(f, "is_demand"),
		.is_unread = fact_number(f, "is_unread"),
		.has_exited = streq(fact_text(f, "state"), "X"),
	};

	add_short_object(object, fact_text(f, "object"), s.doing);
	s.object = buf_text(object);
	return s;
}

#define REQUEST_SLOT (1 << 24) /* ns, within which a connection is taken to have one request */

struct request_key {
	int64_t pid, channel, slot;
};

static struct request_key key_of(int64_t pid, const struct open_request *r, int64_t shift)
{
	return (struct request_key){ pid, r->channel,
				     r->is_timed ? (r->asked_at + shift) / REQUEST_SLOT : 0 };
}

/* Each scan tells of a request with a slightly different time, which may be in the next slot. */
static struct open_request *find_request(const struct timeline *all, int64_t pid,
					 const struct open_request *r)
{
	static const int64_t shifts[] = { 0, -CLOCK_SLACK, CLOCK_SLACK };

	for (size_t i = 0; i < ARRAY_SIZE(shifts); i++) {
		struct request_key key = key_of(pid, r, shifts[i]);
		struct open_request *known = hash_find(&all->requests, &key, sizeof(key));

		if (known && (!shifts[i] || (!known->is_answered &&
					     llabs(known->asked_at - r->asked_at) <= CLOCK_SLACK)))
			return known;
	}
	return NULL;
}

static void note_request(struct timeline *all, int64_t pid, struct open_request r)
{
	struct open_request *known = find_request(all, pid, &r);

	if (!known) {
		struct request_key *key = arena_new(&all->arena, struct request_key);

		*key = key_of(pid, &r, 0);
		known = arena_new(&all->arena, struct open_request);
		hash_insert(&all->requests, key, sizeof(*key), known);
		vec_push(&all->arena, &add_process(all, pid)->requests, known);
		all->size++;
	} else {
		r.asked_at = known->asked_at;
		if (!r.other.pid)
			r.other = known->other;
	}
	r.object = keep(all, r.object);
	r.other.execname = keep(all, r.other.execname);
	*known = r;
}

/* A scan can only guess at which of its files a thread waits, and at who will answer. A wake-up
 * knows. But the holder of a lock may have passed it on before that. */
static void continue_wait(struct timeline *all, struct thread *t, struct time_span *s)
{
	struct time_span *last = t->last;
	bool has_news = s->ending == ENDING_WOKEN ||
			(s->ending == ENDING_NONE && (s->other.pid || !last->other.pid)) ||
			(s->ending == ENDING_INTERRUPT && s->channel != last->channel);

	s->start = last->start;
	if (!*s->frames)
		s->frames = last->frames;
	if (last->is_held && has_news && s->other.pid && s->other.tid != last->other.tid) {
		s->doing = last->doing;
		append(all, t, s);
		return;
	}
	if (has_news && !(last->is_held && !s->is_held)) {
		if (s->channel != last->channel || s->ending == ENDING_NONE)
			last->asked_at = s->asked_at;
		last->is_demand = s->is_demand || (last->is_demand && s->channel == last->channel);
		last->is_unread = s->is_unread || (last->is_unread && s->channel == last->channel);
		last->other = s->other;
		last->other.execname = keep(all, s->other.execname);
		last->object = keep(all, s->object);
		last->channel = s->channel;
		last->others = s->others;
		last->is_held = s->is_held;
		if (s->doing != DOING_ASLEEP && !(s->doing == DOING_FUTEX && s->ending))
			last->doing = s->doing;
	} else if (last->doing == DOING_ASLEEP) {
		last->doing = s->doing;
	}
	last->to = s->to;
	last->ending = s->ending;
	last->count += s->count;
	last->usual = last->usual ?: s->usual;
	last->frames = keep(all, s->frames);
	last->serves |= s->serves;
}

/* The end of a wait counts the short ones like it that have gone before. */
static void note_usual(struct time_span *whole, const struct time_span *end)
{
	if (!whole->usual && end->ending == ENDING_WOKEN && end->count > LEAST_REPLIES)
		whole->usual = MAX(whole->start - whole->from, 0) / (end->count - 1);
}

static void take_wait(struct timeline *all, const struct fact *f, bool is_victim)
{
	CLEANUP(buf_free) struct buf object = { 0 };
	struct who who = { fact_text(f, "execname"),
			   fact_text(f, "thread"),
			   bounded(f->time) - amount(f, "age"),
			   (int32_t)fact_number(f, "pid"),
			   (int32_t)fact_number(f, "tid"),
			   (int32_t)fact_number(f, "parent_pid"),
			   (int32_t)fact_number(f, "creator"),
			   is_victim,
			   fact_number(f, "is_kernel") };
	struct time_span s = read_span(f, &who, &object);
	struct thread *t = add_thread(all, who.tid);
	struct time_span *last = t->last;

	/* A thread may still sleep after its exit, while the kernel takes it apart. */
	if (last && (s.to < last->to ||
		     (last->has_exited && llabs(who.born - last->who->born) < (int64_t)NS_PER_MS)))
		return;
	t->is_loop |= s.serves;
	if (s.doing == DOING_REPLY && s.serves && s.ending == ENDING_WOKEN && amount(f, "asked"))
		note_request(all, who.pid,
			     (struct open_request){ s.channel, s.asked_at, s.to, s.object, s.other,
						    .is_timed = true, .is_answered = true });
	if (last && last->start < last->to && llabs(s.start - last->start) < 1000) {
		continue_wait(all, t, &s);
		note_usual(t->last, &s);
		return;
	}
	/* The last wait has gone on through timeouts that were not reported. */
	if (last && llabs(s.from - last->to) < 1000)
		last->to = MIN(last->to + amount(f, "rested"), MAX(s.start, last->to));
	s.from = MIN(s.from + amount(f, "rested"), s.start);
	if (last)
		s.from = MAX(s.from, last->to);
	if (last && !last->ending)
		last->ending = ENDING_INTERRUPT;
	note_usual(&s, &s);
	append(all, t, &s);
}

static void take_request(struct timeline *all, const struct fact *f, bool is_victim)
{
	CLEANUP(buf_free) struct buf object = { 0 };
	int64_t now = bounded(f->time);

	add_short_object(&object, fact_text(f, "object"), DOING_REPLY);
	note_request(all, (int32_t)fact_number(f, "pid"),
		     (struct open_request){ fact_number(f, "channel"), now - amount(f, "asked"),
					    now, buf_text(&object), read_other(f),
					    fact_number(f, "is_inbound"), amount(f, "asked"),
					    fact_number(f, "is_unread") });
}

/* Returns false if the attempt begins another streak. */
static bool extend_streak(struct streak *last, const struct streak *attempt)
{
	if (last->object != attempt->object || last->holder.pid != attempt->holder.pid ||
	    attempt->last - last->last > STREAK_GAP || attempt->last < last->last)
		return false;
	last->gap = MAX(last->gap, attempt->last - last->last);
	last->last = attempt->last;
	last->count++;
	return true;
}

/* A script tries with a new process each time, so an attempt also counts for the parent. */
static void take_retry(struct timeline *all, const struct fact *f, bool is_victim)
{
	int64_t now = bounded(f->time);
	struct streak attempt = {
		now, now, 0, 1, keep(all, fact_text(f, "object")), read_other(f)
	};
	struct thread *t = add_thread(all, (int32_t)fact_number(f, "tid"));

	attempt.holder.execname = keep(all, attempt.holder.execname);
	if (t->streaks.count && extend_streak(&t->streaks.at[t->streaks.count - 1], &attempt))
		return;
	vec_push(&all->arena, &t->streaks, attempt);
	all->size++;

	struct process *p = add_process(all, (int32_t)fact_number(f, "parent_pid"));

	if (!p->streaks.count || !extend_streak(&p->streaks.at[p->streaks.count - 1], &attempt))
		vec_push(&all->arena, &p->streaks, attempt);
}

static void take_wait_frames(struct timeline *all, const struct fact *f, bool is_victim)
{
	struct thread *t = timeline_thread(all, (int32_t)fact_number(f, "tid"));

	if (t && t->last && t->last->to == f->time && *fact_text(f, "frames"))
		t->last->frames = keep(all, fact_text(f, "frames"));
}

static void add_sample(struct timeline *all, struct thread *t, int64_t time, const char *frames)
{
	struct run_sample s = { time, keep(all, frames) };

	/* One for each tick is enough. */
	if (t->samples.count &&
	    timeline_tick_after(all, all->grain, t->samples.at[t->samples.count - 1].time) > time)
		return;
	vec_push(&all->arena, &t->samples, s);
	all->size++;
}

static void take_run_frames(struct timeline *all, const struct fact *f, bool is_victim)
{
	add_sample(all, add_thread(all, (int32_t)fact_number(f, "tid")), bounded(f->time),
		   fact_text(f, "frames"));
}

static void take_grid(struct timeline *all, const struct fact *f, bool is_victim)
{
	if (!all->is_sampled)
		all->tick = bounded(f->time) - amount(f, "since_tick");
	all->is_sampled = true;
	all->grain = (unsigned)MAX(all->grain, MIN(amount(f, "grain"), COARSEST_GRAIN));
}

static void take_watch(struct timeline *all, const struct fact *f, bool is_victim)
{
	if (!all->threads.count)
		all->since = bounded(f->time);
}

static void take_loss(struct timeline *all, const struct fact *f, bool is_victim)
{
	all->has_loss |= streq(fact_text(f, "of"), "wait");
}

static void list_spans(struct timeline *all, struct thread *t)
{
	t->count = 0;
	for (const struct time_span *s = t->last; s; s = s->earlier)
		t->count++;
	t->spans = arena_alloc(&all->arena, (t->count + 1) * sizeof(struct time_span *));

	size_t i = t->count;

	for (struct time_span *s = t->last; s; s = s->earlier)
		t->spans[--i] = s;
}

/* Whether `to` has a tick between these times. */
static bool has_tick(const struct timeline *to, int64_t from, int64_t until)
{
	return timeline_tick_after(to, to->grain, MAX(from, to->since)) <= until;
}

/* The count of a wait that is left out goes to the next one like it. */
static void copy_thread(struct timeline *to, struct timeline *from, struct thread *t)
{
	int64_t carried[DOINGS][CARRIED_COUNTS] = { 0 };

	list_spans(from, t);
	for (size_t i = 0; i < t->count; i++) {
		struct time_span s = *t->spans[i];
		int64_t *count = &carried[s.doing][(uint32_t)s.other.pid % CARRIED_COUNTS];

		*count += s.to > to->since ? s.count : 0;
		if (!has_tick(to, s.from, s.to) && (i + 1 < t->count || s.has_exited ||
						    (s.ending && s.to + STALE_AFTER < to->since)))
			continue;
		s.count = *count;
		*count = 0;
		append(to, add_thread(to, t->tid), &s);
		add_thread(to, t->tid)->is_loop = t->is_loop;
	}
	vec_each(s, &t->samples)
		if (s->time > to->since && timeline_thread(to, t->tid))
			add_sample(to, add_thread(to, t->tid), s->time, s->frames);
}

static bool keep_streak(struct timeline *to, struct streak *s)
{
	if (!has_tick(to, s->first, s->last + STREAK_GAP))
		return false;
	s->object = keep(to, s->object);
	s->holder.execname = keep(to, s->holder.execname);
	return true;
}

/* Makes the timeline anew, with only what concerns the ticks from `since` on. */
static void rebuild(struct timeline *all, unsigned grain, int64_t since)
{
	struct timeline to = { .since = since,
			       .tick = all->tick,
			       .grain = grain,
			       .is_sampled = all->is_sampled,
			       .has_loss = all->has_loss };

	hash_each(entry, &all->threads) {
		struct thread *t = entry->value;

		copy_thread(&to, all, t);
		vec_each(s, &t->streaks)
			if (keep_streak(&to, s))
				vec_push(&to.arena, &add_thread(&to, t->tid)->streaks, *s);
	}
	hash_each(entry, &all->processes) {
		struct process *p = entry->value;

		vec_each(s, &p->streaks)
			if (keep_streak(&to, s))
				vec_push(&to.arena, &add_process(&to, p->pid)->streaks, *s);
		vec_each(r, &p->requests)
			if (has_tick(&to, (*r)->asked_at,
				     (*r)->seen_at + (since > all->since ? STALE_AFTER : 0)))
				note_request(&to, p->pid, **r);
	}
	to.most = 2 * to.size;
	timeline_free(all);
	*all = to;
}

static const struct {
	const char *kind;
	void (*take)(struct timeline *all, const struct fact *f, bool is_victim);
} takers[] = {
	{ "wait", take_wait },
	{ "request", take_request },
	{ "retry", take_retry },
	{ "wait_frames", take_wait_frames },
	{ "run_frames", take_run_frames },
	{ "cpu_sample", take_run_frames },
	{ "wait_grid", take_grid },
	{ FACT_WATCH, take_watch },
	{ FACT_LOSS, take_loss },
};

void timeline_take(struct timeline *all, const struct fact *f, bool is_victim)
{
	all->grain = MAX(all->grain, FINEST_TICKS);
	for (size_t i = 0; i < ARRAY_SIZE(takers); i++)
		if (fact_is(f, takers[i].kind))
			takers[i].take(all, f, is_victim);
	if (fact_number(f, "runs_in_kernel"))
		add_process(all, fact_number(f, "pid"))->runs_in_kernel = true;
	if (*fact_text(f, "chain_end") && fact_number(f, "pid") > 0) {
		struct process *p = add_process(all, fact_number(f, "pid"));

		p->note = keep(all, fact_text(f, "chain_end"));
		p->note_object = keep(all, fact_text(f, "chain_object"));
	}
	if (all->size > MAX(all->most, LEAST_ROOM))
		rebuild(all, MIN(all->grain + 1, COARSEST_GRAIN), all->since);
}

static bool is_child_wait(const struct time_span *s)
{
	return s->doing == DOING_CHILD && s->ending == ENDING_WOKEN && s->other.pid;
}

/* Whether a signal or its parent has made it end. */
static bool was_ended_by(const struct thread *child, int32_t parent)
{
	const struct time_span *s = child->last->earlier;

	return child->last->ending == ENDING_SIGNAL ||
	       (s && (s->ending == ENDING_SIGNAL ||
		      (s->ending == ENDING_WOKEN && s->other.pid == parent)));
}

/* When the youngest child was born that outlives the watch, if the thread still waits for one. */
static int64_t awaited_since(const struct timeline *all, const struct time_span *last)
{
	const struct process *p = timeline_process(all, last->who->pid);

	if (!p || last->ending || (last->doing != DOING_CHILD && last->doing != DOING_SIGNAL))
		return INT64_MAX;
	for (size_t i = p->children.count; i-- > 0;) {
		const struct who *child = p->children.at[i];
		const struct thread *t = timeline_thread(all, child->tid);
		const struct time_span *its = t ? t->last : NULL;

		if (its && !its->has_exited && its->to >= last->start &&
		    (!last->other.pid || last->other.pid == child->pid))
			return child->born;
	}
	return INT64_MAX;
}

/* A parent that waits for several children is woken by each. What it really waits for, all through
 * that one's life, is the one that ends last; and that may be one that has not ended. */
static void find_critical_path(struct timeline *all, struct thread *t)
{
	const struct time_span *latest = t->last;
	int64_t born = latest ? awaited_since(all, latest) : 0;

	for (struct time_span *s = t->last; s; s = s->earlier) {
		const struct thread *child = timeline_thread(all, s->other.pid);

		if (!is_child_wait(s))
			continue;
		if (latest && (s->start >= born || (!latest->ending && s->to > born))) {
			s->other = latest->other;
			s->others = latest->others;
			s->is_held |= latest->is_held;
		} else if (child && child->last && child->last->who->parent_pid == s->who->pid &&
			   child->last->who->born < s->to && !was_ended_by(child, s->who->pid)) {
			latest = s;
			born = child->last->who->born;
		} else {
			latest = NULL;
		}
	}
}

static int by_birth(const void *x, const void *y)
{
	const struct who *a = *(const struct who *const *)x, *b = *(const struct who *const *)y;

	return a->born != b->born ? (a->born > b->born) - (a->born < b->born)
				  : (a->pid > b->pid) - (a->pid < b->pid);
}

static void index_thread(struct timeline *all, struct thread *t)
{
	struct time_span *last = t->last;
	int32_t pid = 0;

	list_spans(all, t);
	if (!last)
		return;
	/* The end of an open wait would have been reported, unless its whole process has ended. */
	if (last->start < last->to && !last->ending && !all->has_loss) {
		const struct thread *first = timeline_thread(all, last->who->pid);
		bool has_ended = first && first->last && first->last->has_exited &&
				 first->last->to >= last->to;

		last->to = has_ended ? first->last->to : MAX(last->to, all->until);
		last->ending = has_ended ? ENDING_SIGNAL : ENDING_NONE;
	}
	for (struct time_span *s = last; s; s = s->earlier) {
		if (s->channel && s->other.pid && !s->is_held)
			hash_insert(&all->peers, &s->channel, sizeof(s->channel), &s->other);
		if (s->who->pid == pid)
			continue;
		pid = s->who->pid;
		vec_push(&all->arena, &add_process(all, pid)->threads, t);
		if (pid == t->tid)
			vec_push(&all->arena, &add_process(all, s->who->parent_pid)->children,
				 s->who);
	}
}

void timeline_index(struct timeline *all, int64_t until)
{
	all->until = MAX(bounded(until), all->since);
	hash_each(entry, &all->threads)
		index_thread(all, entry->value);
	hash_each(entry, &all->processes) {
		struct process *p = entry->value;

		if (p->children.count)
			qsort(p->children.at, p->children.count, sizeof(struct who *), by_birth);
	}
	hash_each(entry, &all->threads)
		find_critical_path(all, entry->value);
}

void timeline_restart(struct timeline *all)
{
	/* After a loss, a wait that seems open may have ended. One that has not is told again. */
	hash_each(entry, &all->threads) {
		struct time_span *last = ((struct thread *)entry->value)->last;

		if (last && all->has_loss && !last->ending)
			last->ending = ENDING_INTERRUPT;
	}
	all->has_loss = false;
	rebuild(all, all->is_sampled ? all->grain : FINEST_TICKS, all->until);
}

void timeline_free(struct timeline *all)
{
	hash_free(&all->texts);
	hash_free(&all->threads);
	hash_free(&all->processes);
	hash_free(&all->requests);
	hash_free(&all->peers);
	arena_release(&all->arena);
}

size_t thread_index_at(const struct thread *t, int64_t time)
{
	size_t low = 0, high = t->count ? t->count - 1 : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (t->spans[middle]->to < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct time_span *thread_span_at(const struct thread *t, int64_t time)
{
	const struct time_span *s = t && t->count ? t->spans[thread_index_at(t, time)] : NULL;

	return s && s->from < time && time <= s->to ? s : NULL;
}
