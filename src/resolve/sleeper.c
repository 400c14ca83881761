#include "resolve/sleeper.h"

#include "bpf/python_walk.h"
#include "system/file.h"
#include "system/thread.h"
#include "track/peek/peek.h"

#define TIMEOUT_MS 200 /* of sleep; on a busy machine the reading may take MOST_TIME */
#define MOST_TIME (2 * NS_PER_SEC)
#define TRIES 3
#define SAME_WAIT_WITHIN (250 * NS_PER_MS)
#define STACK_PAGES 8
#define CACHED_PAGES 32
#define BLOCKED_BACKOFF (10 * NS_PER_SEC)

struct page {
	uint64_t address;
	bool is_readable;
	char bytes[PEEK_PAGE];
};

struct reading {
	struct dw_python_walk walk; /* first, so that a pointer to it is one to this */
	int thread;
	uint64_t deadline;
	bool is_spoilt; /* the thread has run since walk.place was taken, or time is up */
	struct buf *messages;
	struct peek_answer answer;
	struct page pages[CACHED_PAGES];
};

static const struct page *page_at(struct reading *r, uint64_t address)
{
	struct page *p = &r->pages[address / PEEK_PAGE % CACHED_PAGES];
	const struct dw_user_place *now = &r->answer.before.place, *first = &r->walk.place;

	r->is_spoilt |= now_ns() > r->deadline;
	if (r->is_spoilt || !address)
		return NULL;
	if (p->address != address) {
		enum peek_result result = peek_read(r->thread, address, &r->answer);

		p->address = address;
		p->is_readable = result == PEEK_DONE;
		memcpy(p->bytes, r->answer.page, sizeof(p->bytes));
		r->is_spoilt = result == PEEK_NO_THREAD || now->started != first->started ||
			       now->time_off_cpu != first->time_off_cpu ||
			       (p->is_readable && r->answer.time_off_cpu != first->time_off_cpu);
	}
	return p->is_readable ? p : NULL;
}

/* Returns how many bytes it could read. */
static size_t read_some(struct reading *r, char *out, size_t size, uint64_t address)
{
	size_t done = 0;

	while (done < size) {
		size_t within = (address + done) % PEEK_PAGE,
		       part = MIN(size - done, PEEK_PAGE - within);
		const struct page *p = page_at(r, address + done - within);

		if (!p)
			break;
		memcpy(out + done, p->bytes + within, part);
		done += part;
	}
	return done;
}

static void add_message(struct reading *r, struct dw_stack_head *h)
{
	size_t size = sizeof(*h) + h->size;

	h->header =
		(struct dw_header){ 0, (uint32_t)ROUND_UP(size, 8), DW_MESSAGE, DW_STACK_MESSAGE };
	buf_add(r->messages, h, h->header.length);
}

static inline long dw_python_read(struct dw_python_walk *w, void *out, __u64 size, __u64 address)
{
	if (read_some((struct reading *)w, out, size, address) == size)
		return 0;
	memset(out, 0, size);
	return -1;
}

static inline int dw_python_is_new(struct dw_python_walk *w)
{
	return true;
}

static inline void dw_python_send_code(struct dw_python_walk *w)
{
	add_message((struct reading *)w, &w->code.head);
}

/* Returns the id of its Python frames, or 0. */
static uint64_t add_python(struct reading *r)
{
	if (!dw_python_walk(&r->walk))
		return 0;
	add_message(r, &r->walk.stack.head);
	return r->walk.stack.head.id;
}

/* The stack of a 32-bit thread is left empty, since it could not be unwound. */
static void add_copy(struct reading *r, uint64_t python, bool is_64_bit)
{
	const struct dw_user_place *p = &r->walk.place;
	struct {
		struct dw_stack_head head;
		char bytes[STACK_PAGES * PEEK_PAGE];
	} copy;

	copy.head = (struct dw_stack_head){
		.python = python, p->pc, p->sp, p->fp, p->link, DW_STACK_USER_COPY
	};
	if (is_64_bit)
		copy.head.size = (uint32_t)read_some(r, copy.bytes, sizeof(copy.bytes), p->sp);
	add_message(r, &copy.head);
}

/* A wait with a short timeout, as for Python's GIL, is the same wait when it is taken up again. */
static bool is_same_wait(const struct dw_sleeper *then, const struct dw_user_place *now)
{
	return now->time_off_cpu == then->place.time_off_cpu ||
	       (now->pc == then->place.pc && now->sp == then->place.sp &&
		now->argument == then->place.argument && now_ns() - then->time < SAME_WAIT_WITHIN);
}

struct request {
	struct dw_sleeper who;
	bool has_python;
	uint64_t deadline;
	struct buf messages;
};

/* Returns whether it is worth trying again. */
static bool try_reading(struct request *q, int thread)
{
	struct reading *r = xcalloc(1, sizeof(*r));
	const struct peek_head *now = &r->answer.before;

	r->thread = thread;
	r->deadline = q->deadline;
	r->messages = &q->messages;
	if (peek_read(thread, 0, &r->answer) != PEEK_NO_THREAD &&
	    now->place.started == q->who.place.started && now->place.pc &&
	    is_same_wait(&q->who, &now->place)) {
		bool is_64_bit = now->word_size == sizeof(uint64_t);

		r->walk.place = now->place;
		r->is_spoilt = !now->place.time_off_cpu;
		add_copy(r, q->has_python ? add_python(r) : 0, is_64_bit);
	}

	bool is_spoilt = r->is_spoilt;

	free(r);
	if (is_spoilt)
		buf_free(&q->messages);
	return is_spoilt && now_ns() < q->deadline;
}

static void serve(void *request)
{
	struct request *q = request;
	CLEANUP(close_fd) int thread = peek_open((int)q->who.tid);

	for (int i = 0; thread >= 0 && i < TRIES && try_reading(q, thread); i++)
		continue;
}

/* The threads of a process share its lock on memory, and come one after another. So once one has
 * blocked, its process is left alone for a while. */
void sleeper_read(const struct dw_sleeper *who, uint64_t layout, bool has_python,
		  struct buf *messages)
{
	static struct {
		uint64_t layout, until;
	} blocked[8];
	static size_t next;
	struct request q = { *who, has_python, now_ns() + MOST_TIME };

	for (size_t i = 0; i < ARRAY_SIZE(blocked); i++)
		if (blocked[i].layout == layout && now_ns() < blocked[i].until)
			return;
	if (thread_run_timed(serve, &q, sizeof(q), TIMEOUT_MS)) {
		*messages = q.messages;
		return;
	}
	next = (next + 1) % ARRAY_SIZE(blocked);
	blocked[next].layout = layout;
	blocked[next].until = now_ns() + BLOCKED_BACKOFF;
}
