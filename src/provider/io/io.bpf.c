/* io: each request to a disk, from its submission to its completion.
 *
 * Only at submission is the running task the right one to name, and there a request is still a bio.
 * So every bio gets a flight. On a disk with a queue, bios are split and merged into requests, and
 * a request takes over the flight of its oldest bio. On other disks the bio keeps it to the end. */
#include "bpf/provider.h"

#include "bpf/inode.h"
#include "bpf/interrupt.h"
#include "provider/io/io.h"
#include "provider/io/io_kernel.bpf.h"

#define MAX_CHAIN 4096 /* bios in a request, or requests that wait for one flush */
#define MAX_TAGS (1 << 20)
#define IN_DOUBT_NS 10000000000ULL /* after a table was full */

DW_SETTINGS(struct io_settings, io_settings);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, IO_MAX_FLIGHTS);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct io_flight));
} flights SEC(".maps");

/* From a vector of pages to the bio that brought it to a stack of disks. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, IO_MAX_FLIGHTS);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u64));
} origins SEC(".maps");

/* Whether a flight has been added since the C half last cleared this. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(__u32));
} stirred SEC(".maps");

/* Until then, a bio from a kernel thread may be the clone of one that found no room. */
__u64 in_doubt_until;

DW_INLINE void table_overflowed(void)
{
	in_doubt_until = bpf_ktime_get_ns() + IN_DOUBT_NS;
	dw_lose(DW_LOSS_ENTRY);
}

DW_INLINE struct io_flight *flight_at(__u64 key)
{
	return bpf_map_lookup_elem(&flights, &key);
}

DW_INLINE void keep(__u64 key, const struct io_flight *f)
{
	if ((int)bpf_map_update_elem(&flights, &key, f, BPF_ANY))
		table_overflowed();
	key = 0;

	__u32 *is_stirred = bpf_map_lookup_elem(&stirred, &key);

	if (is_stirred && !*is_stirred)
		*is_stirred = true;
}

DW_INLINE void forget(__u64 key)
{
	bpf_map_delete_elem(&flights, &key);
}

DW_INLINE void set_disk(struct io_flight *f, struct gendisk *disk)
{
	f->disk = dw_address(disk);
	bpf_core_read(f->name, sizeof(f->name), &disk->disk_name);
}

enum worker_kind {
	OTHER_TASK,
	FLUSHER,
	THROTTLER, /* it passes on the bios that a cgroup's io.max has held back */
};

DW_ROUTINE long running_worker(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	char name[16] = {};

	if (!(task->flags & PF_WQ_WORKER))
		return OTHER_TASK;

	struct kthread *thread = task->worker_private;
	struct worker *worker = BPF_CORE_READ(thread, data);
	struct workqueue_struct *queue = BPF_CORE_READ(worker, current_pwq, wq);

	bpf_core_read_str(name, sizeof(name), &queue->name);
	if (!bpf_strncmp(name, sizeof(name), "writeback"))
		return FLUSHER;
	return bpf_strncmp(name, sizeof(name), "kthrotld") ? OTHER_TASK : THROTTLER;
}

/* The flight of the bio that brought these pages to a stack of disks, or NULL. */
DW_INLINE struct io_flight *origin_of(__u64 pages)
{
	__u64 *top = bpf_map_lookup_elem(&origins, &pages);
	struct io_flight *origin = top ? flight_at(*top) : NULL;

	return origin && origin->pages == pages ? origin : NULL;
}

/* A layer may hand its clone of a bio down from a thread of its own, which is not the submitter. */
DW_INLINE bool inherit(struct io_flight *f)
{
	struct io_flight *origin = origin_of(f->pages);

	if (!origin || origin->id == f->id)
		return false;
	f->submitter = origin->submitter;
	f->marks |= origin->marks & (IO_WRITEBACK | IO_ADOPTED);
	return true;
}

/* The top of a stack keeps the entry, since its bio completes last. */
DW_ROUTINE long note_origin(__u64 pages, __u64 bio)
{
	if (!origin_of(pages) && (int)bpf_map_update_elem(&origins, &pages, &bio, BPF_ANY))
		table_overflowed();
	return 0;
}

DW_INLINE void forget_origin(const struct io_flight *f)
{
	__u64 *top = bpf_map_lookup_elem(&origins, &f->pages);

	if (top && *top == f->id)
		bpf_map_delete_elem(&origins, &f->pages);
}

/* Returns the party that submitted the bio, or 0 if only its flight can tell. */
DW_STATIC_ROUTINE __u64 take_off(struct bio *bio)
{
	struct gendisk *disk = bio->bi_bdev->bd_disk;
	__u64 actor = dw_actor();
	struct io_flight f = {
		.id = dw_address(bio),
		.queued = bpf_ktime_get_ns(),
		.sector = bio->bi_iter.bi_sector,
		.pages = dw_address(bio->bi_io_vec),
		.bytes = bio->bi_iter.bi_size,
		.opf = bio->bi_opf,
	};

	set_disk(&f, disk);
	if (disk->fops->submit_bio)
		f.marks = IO_LAYER;
	if (f.opf & (REQ_FLAG(PREFLUSH) | REQ_FLAG(FUA)))
		f.marks |= IO_ORDERED;

	bool is_kernels = !actor || bpf_get_current_task_btf()->flags & PF_KTHREAD;

	if (is_kernels && inherit(&f)) {
		keep(f.id, &f);
		return 0;
	}

	long worker = is_kernels && actor ? running_worker() : OTHER_TASK;

	if (worker == THROTTLER || (is_kernels && worker != FLUSHER && f.queued < in_doubt_until)) {
		actor = DW_PARTY_UNKNOWN;
		f.marks |= IO_ADOPTED;
	} else if (actor) {
		dw_remember_args();
	}
	dw_who(&f.submitter, actor);
	if ((f.opf & REQ_OP_MASK) == REQ_OP_WRITE &&
	    (f.opf & REQ_FLAG(BACKGROUND) || worker == FLUSHER))
		f.marks |= IO_WRITEBACK;
	keep(f.id, &f);
	if (f.marks & IO_LAYER && f.pages)
		note_origin(f.pages, f.id);
	return actor;
}

struct chain {
	__u64 at, end;
	__u64 oldest, now;
};

/* Leaves only the oldest bio with a flight. */
DW_CALLBACK long gather_step(__u32 i, struct chain *c)
{
	__u64 bio = c->at;
	struct io_flight *f = flight_at(bio), *oldest = f ? flight_at(c->oldest) : NULL;

	if (f && oldest && oldest->queued <= f->queued) {
		forget(bio);
	} else if (f) {
		if (oldest)
			forget(c->oldest);
		c->oldest = bio;
	}
	c->at = (__u64)BPF_CORE_READ((struct bio *)bio, bi_next);
	return !c->at;
}

DW_ROUTINE long oldest_bio(__u64 first)
{
	struct chain c = { dw_address((void *)first) };

	if (first)
		bpf_loop(MAX_CHAIN, gather_step, &c, 0);
	return (long)c.oldest;
}

DW_INLINE bool is_of(const struct io_flight *f, struct request *rq, const bool direct)
{
	return f && f->tail == dw_address(DW_READ(direct, rq, biotail)) &&
	       f->born == DW_READ(direct, rq, start_time_ns);
}

/* Gives a request the flight of `bio`, or a new one if that is 0. */
DW_INLINE void board(struct request *rq, __u64 bio, __u64 issued, const bool direct)
{
	struct io_flight f = {}, *of_bio = flight_at(bio);
	struct request_queue *queue = DW_READ(direct, rq, q);
	struct gendisk *disk = DW_READ(direct, queue, disk);
	__u64 born = DW_READ(direct, rq, start_time_ns);

	if (of_bio) {
		f = *of_bio;
		forget(bio);
	} else {
		dw_who(&f.submitter, DW_PARTY_UNKNOWN);
		f.id = dw_address(rq);
		f.opf = DW_READ(direct, rq, cmd_flags);
		f.queued = born && born < issued ? born : issued;
		f.marks = born ? IO_ADOPTED : IO_ADOPTED | IO_UNDATED;
	}
	if (!disk)
		return;
	if (f.disk != dw_address(disk)) { /* also if a layer has passed its own bio on */
		set_disk(&f, disk);
		f.marks &= ~(IO_LAYER | IO_STARTED);
	}
	if (!(f.marks & IO_ORDERED)) {
		f.bytes = DW_READ(direct, rq, __data_len);
		f.sector = DW_READ(direct, rq, __sector);
	}
	f.issued = f.issued ? f.issued : issued;
	f.tail = dw_address(DW_READ(direct, rq, biotail));
	f.born = born;
	f.marks |= IO_REQUEST;
	keep(dw_address(rq), &f);
}

DW_STATIC_ROUTINE long board_request(struct request *rq, __u64 bio, __u64 issued)
{
	board(rq, bio, issued, true);
	return 0;
}

DW_CALLBACK long flush_step(__u32 i, struct chain *c)
{
	c->at = dw_read64(c->at);
	if (!c->at || c->at == c->end)
		return 1;

	struct request *rq = flush_waiter(c->at);
	struct io_flight *f = flight_at((__u64)BPF_CORE_READ(rq, bio));

	if (f && !f->issued)
		f->issued = c->now;
	return 0;
}

/* The disk gets one flush of its cache for all who wait for one. It counts as time of theirs. */
DW_ROUTINE long issue_flush(__u64 address)
{
	struct blk_flush_queue *queue = (struct blk_flush_queue *)address;
	__u64 running = BPF_CORE_READ_BITFIELD_PROBED(queue, flush_running_idx);
	__u64 list = address + bpf_core_field_offset(struct blk_flush_queue, flush_queue) +
		     running * sizeof(struct list_head);
	struct chain c = { list, list, .now = bpf_ktime_get_ns() };

	bpf_loop(MAX_CHAIN, flush_step, &c, 0);
	return 0;
}

DW_INLINE void fire_flight(void *ctx, __u32 probe, struct io_flight *f, __u64 actor)
{
	if (!dw_enabled(probe))
		return;

	struct dw_fire fire = { probe, f->error, bpf_ktime_get_ns() };
	__u64 op = f->opf & REQ_OP_MASK;

	fire.actor = actor ? actor : dw_saved(&f->submitter);
	io_payload(&fire)->id = f->id;
	io_payload(&fire)->entry = dw_pointer(f);
	io_payload(&fire)->elapsed = fire.time - f->queued;
	io_payload(&fire)->queue_ns =
		f->marks & IO_LAYER ? 0 : (f->issued ? f->issued : fire.time) - f->queued;
	io_payload(&fire)->bytes = f->bytes;
	io_payload(&fire)->disk = dw_pointer(&f->name[0]);
	io_payload(&fire)->op = !f->bytes && f->opf & REQ_FLAG(PREFLUSH) ? REQ_OP_FLUSH : op;
	io_payload(&fire)->error = f->error;
	dw_fire(ctx, &fire, NULL);
	if (probe == IO_PENDING)
		f->told_ns = fire.reported ? IO_TOLD : io_payload(&fire)->elapsed;
}

DW_INLINE void start(void *ctx, struct io_flight *f, __u64 actor)
{
	if (!f || f->marks & IO_STARTED)
		return;
	f->marks |= IO_STARTED;
	fire_flight(ctx, IO_START, f, actor);
}

/* The bios that are never merged start here, and the rest when their request goes to the driver. */
DW_HOOK("tp_btf/block_bio_queue") int on_submit(__u64 *ctx)
{
	if (!dw_state.live)
		return 0;

	__u64 actor = take_off((struct bio *)ctx[0]);
	struct io_flight *f = dw_enabled(IO_START) ? flight_at(dw_address((void *)ctx[0])) : NULL;

	if (f && f->marks & (IO_LAYER | IO_ORDERED))
		start(ctx, f, actor);
	return 0;
}

/* The front of a bio that is too large for the disk becomes a bio of its own. */
DW_HOOK("tp_btf/block_split") int on_split(__u64 *ctx)
{
	struct bio *front = (struct bio *)ctx[0];
	struct io_flight *rest = flight_at(dw_address(front->bi_private));

	if (!rest || front->bi_bdev->bd_disk->fops->submit_bio)
		return 0;

	struct io_flight f = *rest;

	f.id = dw_address(front);
	f.bytes = front->bi_iter.bi_size;
	f.marks &= ~IO_STARTED;
	rest->bytes -= f.bytes;
	rest->sector += f.bytes / SECTOR_SIZE;
	keep(f.id, &f);
	return 0;
}

DW_HOOK("tp_btf/block_bio_backmerge") int on_merge(__u64 *ctx)
{
	forget(dw_address((void *)ctx[0]));
	return 0;
}

DW_HOOK("tp_btf/block_rq_issue") int on_issue(__u64 *ctx)
{
	struct request *rq = (struct request *)ctx[0];
	__u64 key = dw_address(rq);

	if (!dw_state.live)
		return 0;
	if (dw_address(rq->mq_hctx->fq->flush_rq) == key) {
		issue_flush(dw_address(rq->mq_hctx->fq));
		return 0;
	}

	__u64 bio = oldest_bio(dw_address(rq->bio));
	struct io_flight *f = bio ? NULL : flight_at(key);

	if (is_of(f, rq, true)) {
		f->retries++;
		return 0;
	}
	board_request(rq, bio, bpf_ktime_get_ns());
	if (!dw_enabled(IO_START) || !(f = flight_at(key)))
		return 0;

	/* A submitter that is still running has its stack and its ancestors to show. */
	__u64 actor = dw_actor();

	if (dw_member(actor, DW_MEMBER_TID) != f->submitter.tid || f->submitter.tid <= 0)
		actor = 0;
	start(ctx, f, actor);
	return 0;
}

DW_HOOK("tp_btf/block_rq_complete") int on_complete(__u64 *ctx)
{
	struct request *rq = (struct request *)ctx[0];
	__u64 key = dw_address(rq);
	struct io_flight *f = flight_at(key);

	if (!is_of(f, rq, true)) { /* a flush, or a request that failed before its issue */
		__u64 bio = oldest_bio(dw_address(rq->bio));

		if (!bio)
			return 0;
		board_request(rq, bio, 0);
		if (!(f = flight_at(key)))
			return 0;
	}
	if ((__u8)ctx[1])
		f->error = errno_of((__u8)ctx[1]);
	/* Between flushes a request completes twice, and has an `end_io` the first time. */
	if ((__u32)ctx[2] < rq->__data_len || (f->marks & IO_ORDERED && rq->end_io))
		return 0;
	fire_flight(ctx, IO_DONE, f, 0);
	forget(key);
	return 0;
}

DW_HOOK("tp_btf/block_bio_complete") int on_bio_complete(__u64 *ctx)
{
	struct bio *bio = (struct bio *)ctx[1];
	struct io_flight *f = flight_at(dw_address(bio));

	if (!f)
		return 0;
	f->error = errno_of(bio->bi_status);
	fire_flight(ctx, IO_DONE, f, 0);
	if (f->marks & IO_LAYER)
		forget_origin(f);
	forget(dw_address(bio));
	return 0;
}

/* The kernel skips a hook that interrupts itself, so a flight may have outlived its request. */
DW_ROUTINE long is_outstanding(struct io_flight *f, __u64 key)
{
	struct request *rq = (struct request *)key;
	struct bio *bio = (struct bio *)key;

	if (!f)
		return 0;
	if (f->marks & IO_REQUEST)
		return is_of(f, rq, false) && BPF_CORE_READ(rq, ref.counter) &&
		       (BPF_CORE_READ(rq, bio) || !f->tail || f->marks & IO_ORDERED);
	return BPF_CORE_READ(bio, bi_flags) >> io_settings.traced_bit & 1 &&
	       (__u64)BPF_CORE_READ(bio, bi_io_vec) == f->pages;
}

/* The copy stays whole if the request completes while the clauses run. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct io_flight));
} overdue SEC(".maps");

/* Run by the C half with the key and the `queued` time of a flight that has grown old. */
DW_HOOK("user") int on_overdue(__u64 *ctx)
{
	__u32 zero = 0;
	struct io_flight *f = flight_at(ctx[0]), *copy = bpf_map_lookup_elem(&overdue, &zero);

	if (!f || !copy)
		return 0;
	*copy = *f;
	if (copy->queued != ctx[1] || !is_outstanding(copy, ctx[0]))
		return 0;
	fire_flight(ctx, IO_PENDING, copy, 0);
	if (f->queued == copy->queued)
		f->told_ns = copy->told_ns;
	return 0;
}

DW_CALLBACK long sweep_flight(void *map, const __u64 *key, struct io_flight *f, const __u64 *before)
{
	__u64 queued = f->queued;

	if (queued < *before && !is_outstanding(f, *key) && f->queued == queued)
		bpf_map_delete_elem(map, key);
	return 0;
}

DW_CALLBACK long sweep_origin(void *map, const __u64 *pages, __u64 *bio, void *nothing)
{
	if (!origin_of(*pages))
		bpf_map_delete_elem(map, pages);
	return 0;
}

/* Drops the entries from before the given time whose completion no hook has seen. */
DW_HOOK("user") int on_sweep(__u64 *ctx)
{
	__u64 before = ctx[0];

	bpf_for_each_map_elem(&flights, sweep_flight, &before, 0);
	bpf_for_each_map_elem(&origins, sweep_origin, NULL, 0);
	return 0;
}

struct tag_search {
	__u64 queue, tags, depth;
};

DW_ROUTINE long adopt(__u64 address, __u64 queue)
{
	struct request *rq = (struct request *)address;

	if ((__u64)BPF_CORE_READ(rq, q) != queue || BPF_CORE_READ(rq, state) != MQ_RQ_IN_FLIGHT ||
	    flight_at(address))
		return 0;

	__u64 issued = BPF_CORE_READ(rq, io_start_time_ns), born = BPF_CORE_READ(rq, start_time_ns);

	board(rq, 0, issued > born ? issued : born ? born : bpf_ktime_get_ns(), false);
	return 0;
}

DW_CALLBACK long adopt_step(__u32 i, struct tag_search *s)
{
	struct blk_mq_tags *tags = (void *)dw_read64(s->tags + i / s->depth * sizeof(void *));
	__u64 tag = i % s->depth;

	if (tag < BPF_CORE_READ(tags, nr_tags))
		adopt(dw_read64((__u64)BPF_CORE_READ(tags, rqs) + tag * sizeof(void *)), s->queue);
	return 0;
}

/* Run by the C half with a descriptor of a disk's directory in /sys/block: gives a flight to each
 * request that the driver already has. */
DW_HOOK("user") int on_busy_disk(__u64 *ctx)
{
	struct file *file = dw_own_file((int)ctx[0]);
	struct request_queue *queue = queue_of_directory(BPF_CORE_READ(file, f_inode));
	struct blk_mq_tag_set *set = BPF_CORE_READ(queue, tag_set);
	struct tag_search s = { (__u64)queue, (__u64)BPF_CORE_READ(set, tags),
				BPF_CORE_READ(set, queue_depth) };

	bpf_loop(dw_at_most(s.depth * BPF_CORE_READ(set, nr_hw_queues), MAX_TAGS), adopt_step, &s,
		 0);
	return 0;
}

#define FLIGHT(fire, member)                                                                       \
	({                                                                                         \
		typeof(((struct io_flight *)0)->member) value = 0;                                 \
		bpf_probe_read_kernel(&value, sizeof(value), &io_payload(fire)->entry->member);    \
		value;                                                                             \
	})

DW_ROUTINE long io_detail(struct dw_fire *fire, __u64 which)
{
	if (!fire)
		return 0;
	switch (which) {
	case IO_DETAIL_SECTOR:
		return (long)FLIGHT(fire, sector);
	case IO_DETAIL_MAJOR:
		return device_number((struct gendisk *)FLIGHT(fire, disk)) >> MINOR_BITS;
	case IO_DETAIL_MINOR:
		return device_number((struct gendisk *)FLIGHT(fire, disk)) % (1 << MINOR_BITS);
	case IO_DETAIL_OPF:
		return FLIGHT(fire, opf);
	case IO_DETAIL_RETRIES:
		return FLIGHT(fire, retries);
	default:
		return !!(FLIGHT(fire, marks) & (which - IO_DETAIL_MARK));
	}
}

DW_ROUTINE long add_flag(struct dw_str *out, long at, __u64 is_set, __u64 word)
{
	return is_set ? dw_append(out, at, word + !at, 0) : at;
}

#define ADD_FLAG(is_set, word) at = add_flag(out, at, is_set, dw_address("|" word))

DW_ROUTINE long io_flags(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire)
		return -1;

	__u64 opf = FLIGHT(fire, opf);
	long at = 0;

	ADD_FLAG(fire->error, "ERROR#");
	if (fire->error)
		at = dw_add_number(out, at, fire->error, 10);
	ADD_FLAG(opf & REQ_FLAG(SYNC), "SYNC");
	ADD_FLAG(opf & REQ_FLAG(META), "META");
	ADD_FLAG(opf & REQ_FLAG(RAHEAD), "READAHEAD");
	ADD_FLAG(opf & REQ_FLAG(SWAP), "SWAP");
	ADD_FLAG(io_payload(fire)->bytes ? opf & REQ_FLAG(PREFLUSH) : 0, "PREFLUSH");
	ADD_FLAG(opf & REQ_FLAG(FUA), "FUA");
	return at ? at : dw_add(out, 0, "-");
}

/* The file whose pages are being written back. Other requests may use any file's pages. */
DW_ROUTINE long io_file(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !(FLIGHT(fire, marks) & IO_WRITEBACK))
		return dw_add(out, 0, "");
	return dw_inode_basename(out, inode_of_pages((struct bio_vec *)FLIGHT(fire, pages)));
}

DW_PROVIDER(DW_KEEP(io_detail) DW_KEEP(io_file) DW_KEEP(io_flags));
