#include "run/reader.h"

#include "base/buf.h"
#include "reason/store.h"
#include "resolve/stack_store.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define MAX_RINGS 4
#define BATCH (256 << 10)    /* bytes from one ring at a time */
#define MOST_HELD (32 << 20) /* bytes, while a look-up holds up the output */
#define CACHE_LINE 64
#define FETCH_AHEAD 2048
#define HOLD_BACK (2 * NS_PER_MS)
#define BUSY_WAIT_MS 20 /* while events come, the kernel does not wake us for each */
#define IDLE_WAIT_MS 200

struct waiting {
	uint64_t time;
	size_t offset;
};

struct reader {
	struct tracer *tracer;
	record_handler handle;
	void *context;
	struct ring_buffer *rings[MAX_RINGS];
	int epoll, clock_steps;
	struct buf records, batch;
	struct buf stacks, stack_batch; /* messages for the stack store, which need no order */
	struct buf order, batch_order;	/* of struct waiting */
	size_t taken;			/* from the ring at hand */
	uint64_t newest, newest_taken;
	bool is_sorted, is_behind, was_busy;
};

static void append(struct buf *to, const struct dw_header *h, size_t size)
{
	memcpy(buf_reserve(to, size + 8), h, size);
	to->length += ROUND_UP(size, 8);
}

static void hold(struct reader *r, const struct dw_header *h, size_t size)
{
	struct waiting w = { h->time, r->records.length };

	r->is_sorted &= h->time >= r->newest;
	r->newest = h->time;
	buf_add(&r->order, &w, sizeof(w));
	append(&r->records, h, size);
}

static int take(void *reader, void *data, size_t size)
{
	struct reader *r = reader;
	const struct dw_header *h = data;

	/* Another CPU has written the ring, so each cache line would miss without a prefetch. */
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch((const char *)data + FETCH_AHEAD + at);
	if (h->clause == DW_MESSAGE && stack_store_wants(h))
		append(&r->stacks, h, size);
	else if (h->clause != DW_MESSAGE || !reasons_take(h))
		hold(r, h, size);
	else
		return 0; /* a snapshot, whose record comes next and counts for it */
	r->newest_taken = h->time;
	r->taken += size;
	return r->taken < BATCH ? 0 : -EAGAIN;
}

void reader_watch(struct reader *r, int fd, uint32_t events)
{
	epoll_ctl(r->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ events, { .fd = fd } });
}

/* A timer that never expires, but wakes the reader when the clock is set, so that dates follow. */
static void watch_wall_clock(struct reader *r)
{
	const struct itimerspec never = { .it_value.tv_sec = INT64_MAX / NS_PER_SEC };

	r->clock_steps = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
	timerfd_settime(r->clock_steps, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
	epoll_ctl(r->epoll, EPOLL_CTL_ADD, r->clock_steps,
		  &(struct epoll_event){ EPOLLIN | EPOLLET, { .fd = -1 } });
}

struct reader *reader_new(struct tracer *t, record_handler handle, void *context, struct diag *d)
{
	struct reader *r = xcalloc(1, sizeof(*r));

	*r = (struct reader){ t, handle, context, .epoll = epoll_create1(EPOLL_CLOEXEC) };
	watch_wall_clock(r);
	for (size_t i = 0; i < MAX_RINGS && tracer_ring(t, i) >= 0; i++) {
		r->rings[i] = ring_buffer__new(tracer_ring(t, i), take, r, NULL);
		if (!r->rings[i] || r->epoll < 0) {
			diag_set(d, false, "cannot map the kernel's event buffer: %s",
				 strerror(errno));
			reader_free(r);
			return NULL;
		}
		epoll_ctl(r->epoll, EPOLL_CTL_ADD, tracer_ring(t, i),
			  &(struct epoll_event){ EPOLLIN | EPOLLET, { .fd = -1 } });
	}
	return r;
}

void reader_free(struct reader *r)
{
	if (!r)
		return;
	for (size_t i = 0; i < MAX_RINGS; i++)
		ring_buffer__free(r->rings[i]);
	if (r->epoll >= 0)
		close(r->epoll);
	if (r->clock_steps >= 0)
		close(r->clock_steps);
	buf_free(&r->records);
	buf_free(&r->batch);
	buf_free(&r->stacks);
	buf_free(&r->stack_batch);
	buf_free(&r->batch_order);
	buf_free(&r->order);
	free(r);
}

/* Returns the time up to which every ring has been read. */
static uint64_t fill(struct reader *r, uint64_t horizon)
{
	r->is_behind = false;
	for (size_t i = 0; i < MAX_RINGS && r->rings[i]; i++) {
		r->taken = 0;
		if (ring_buffer__consume(r->rings[i]) < 0) {
			r->is_behind = true;
			horizon = MIN(horizon, r->newest_taken - HOLD_BACK);
		}
		r->was_busy |= r->taken > 0;
	}
	return horizon;
}

static int by_time(const void *a, const void *b)
{
	const struct waiting *x = a, *y = b;

	if (x->time != y->time)
		return x->time < y->time ? -1 : 1;
	return x->offset < y->offset ? -1 : 1;
}

static void swap(struct buf *a, struct buf *b)
{
	struct buf kept = *a;

	*a = *b;
	*b = kept;
}

/* Only a backlog makes a buffer this large, so its memory is given back afterwards. */
static void empty(struct buf *b)
{
	if (b->length > MOST_HELD / 8)
		buf_free(b);
	b->length = 0;
}

/* Unwinding a stack may wait for a program's symbols, and more messages can come meanwhile. */
static void store_stacks(struct reader *r)
{
	swap(&r->stacks, &r->stack_batch);
	for (size_t at = 0; at < r->stack_batch.length;) {
		const struct dw_header *h = (const void *)(r->stack_batch.data + at);

		stack_store_add(h);
		at += ROUND_UP(h->length, 8);
	}
	empty(&r->stack_batch);
}

/* The batch is set aside first, since the rings may be read again while it is handled. */
static void release(struct reader *r, uint64_t horizon)
{
	struct waiting *all = (struct waiting *)r->order.data;
	size_t count = r->order.length / sizeof(*all), due = count;

	if (count && !r->is_sorted)
		qsort(all, count, sizeof(*all), by_time);
	swap(&r->records, &r->batch);
	swap(&r->order, &r->batch_order);
	r->records.length = r->order.length = r->newest = 0;
	r->is_sorted = true;
	while (due && all[due - 1].time > horizon)
		due--;
	for (size_t i = due; i < count; i++) {
		const struct dw_header *h = (const void *)(r->batch.data + all[i].offset);

		hold(r, h, h->length);
	}
	store_stacks(r);
	for (size_t i = 0; i < due; i++)
		r->handle(r->context, (const void *)(r->batch.data + all[i].offset));
	empty(&r->batch);
}

void reader_keep_up(void *reader)
{
	struct reader *r = reader;

	while (r->records.length + r->stacks.length < MOST_HELD) {
		fill(r, 0);
		if (!r->is_behind)
			break;
	}
}

void reader_look_ahead(struct reader *r)
{
	fill(r, 0);
	store_stacks(r);
}

void reader_poll(struct reader *r)
{
	r->was_busy = false;
	release(r, fill(r, now_ns() - HOLD_BACK));
}

void reader_drain(struct reader *r)
{
	do {
		r->was_busy = false;
		release(r, fill(r, UINT64_MAX));
	} while (r->was_busy || r->order.length);
}

int reader_wait(struct reader *r, uint64_t deadline)
{
	uint64_t now = now_ns();
	uint64_t most = deadline > now ? (deadline - now - 1) / NS_PER_MS + 1 : 0;
	struct epoll_event events[4];

	if (!r->was_busy && !r->order.length) {
		/* A record that came before this was set has woken nobody, so look once more. */
		tracer_state(r->tracer)->reader_asleep = 1;
		__sync_synchronize();
		fill(r, 0);
	}
	if (r->is_behind)
		most = 0;

	int count = epoll_wait(
		r->epoll, events, ARRAY_SIZE(events),
		(int)MIN(most, r->was_busy || r->order.length ? BUSY_WAIT_MS : IDLE_WAIT_MS));

	for (int i = 0; i < count; i++)
		if (events[i].data.fd >= 0)
			return events[i].data.fd;
	return -1;
}
