/* io: each request to a disk, from its submission to its completion.
 *
 * The running task is the right one to name only at submission, and there a request is still a bio.
 * So every bio gets an entry in `inflight`. On a disk with a queue, bios are split and merged into
 * requests, and a request takes over the entry of its oldest bio. On a bio-based disk, such as dm
 * or md, the bio keeps its entry until it completes. */
#include "bpf/interrupt.h"
#include "provider/io/io_table.bpf.h"
#include "provider/io/io_values.bpf.h"

#define MAX_CHAIN 4096 /* bios in a request, or requests that wait for one flush */
#define MAX_TAGS (1 << 20)

DW_SETTINGS(struct io_settings, io_settings);

DW_INLINE void set_disk(struct io_entry *e, struct gendisk *disk)
{
	e->disk = dw_address(disk);
	bpf_core_read(e->name, sizeof(e->name), &disk->disk_name);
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

/* A layer may hand its clone of a bio down from a thread of its own, which is not the submitter. */
DW_INLINE bool inherit_submitter(struct io_entry *e)
{
	struct io_entry *top = top_bio_of(e->pages);

	if (!top || top->id == e->id)
		return false;
	e->submitter = top->submitter;
	e->task = top->task;
	e->flags |= top->flags & (IO_WRITEBACK | IO_NO_SUBMITTER);
	return true;
}

/* Returns the party that submitted the bio, or 0 if only its entry can tell. */
DW_STATIC_ROUTINE __u64 track_bio(struct bio *bio)
{
	struct gendisk *disk = bio->bi_bdev->bd_disk;
	__u64 actor = dw_actor();
	struct io_entry e = {
		.id = dw_address(bio),
		.queued = bpf_ktime_get_ns(),
		.sector = bio->bi_iter.bi_sector,
		.pages = dw_address(bio->bi_io_vec),
		.bytes = bio->bi_iter.bi_size,
		.opf = bio->bi_opf,
	};

	set_disk(&e, disk);
	if (disk->fops->submit_bio)
		e.flags = IO_BIO_BASED;
	if (e.opf & (REQ_FLAG(PREFLUSH) | REQ_FLAG(FUA)))
		e.flags |= IO_FLUSH_FUA;

	bool is_kernels = !actor || bpf_get_current_task_btf()->flags & PF_KTHREAD;

	if (is_kernels && inherit_submitter(&e)) {
		inflight_add(e.id, &e);
		return 0;
	}

	long worker = is_kernels && actor ? running_worker() : OTHER_TASK;

	if (worker == THROTTLER || (is_kernels && worker != FLUSHER && e.queued < unsure_until)) {
		actor = DW_PARTY_UNKNOWN;
		e.flags |= IO_NO_SUBMITTER;
	} else if (actor) {
		dw_remember_args();
	}
	dw_who(&e.submitter.who, actor);
	e.task = (__u64)dw_task_of(actor);
	if ((e.opf & REQ_OP_MASK) == REQ_OP_WRITE &&
	    (e.opf & REQ_FLAG(BACKGROUND) || worker == FLUSHER))
		e.flags |= IO_WRITEBACK;
	inflight_add(e.id, &e);
	if (e.flags & IO_BIO_BASED && e.pages)
		top_bio_add(e.pages, e.id);
	return actor;
}

struct chain {
	__u64 at, end;
	__u64 oldest, now;
};

/* Leaves only the oldest bio with an entry. */
DW_CALLBACK long oldest_step(__u32 i, struct chain *c)
{
	__u64 bio = c->at;
	struct io_entry *e = inflight_find(bio), *oldest = e ? inflight_find(c->oldest) : NULL;

	if (e && oldest && oldest->queued <= e->queued) {
		inflight_remove(bio);
	} else if (e) {
		if (oldest)
			inflight_remove(c->oldest);
		c->oldest = bio;
	}
	c->at = (__u64)BPF_CORE_READ((struct bio *)bio, bi_next);
	return !c->at;
}

DW_ROUTINE long oldest_bio(__u64 first)
{
	struct chain c = { dw_address((void *)first) };

	if (first)
		bpf_loop(MAX_CHAIN, oldest_step, &c, 0);
	return (long)c.oldest;
}

DW_INLINE bool entry_is_for(const struct io_entry *e, struct request *rq, const bool direct)
{
	return e && e->biotail == dw_address(DW_READ(direct, rq, biotail)) &&
	       e->start_time == DW_READ(direct, rq, start_time_ns);
}

/* Gives a request the entry of `bio`, or a new one if that is 0. */
DW_INLINE void track_request(struct request *rq, __u64 bio, __u64 issued, const bool direct)
{
	struct io_entry e = {}, *of_bio = inflight_find(bio);
	struct request_queue *queue = DW_READ(direct, rq, q);
	struct gendisk *disk = DW_READ(direct, queue, disk);
	__u64 start_time = DW_READ(direct, rq, start_time_ns);

	if (of_bio) {
		e = *of_bio;
		inflight_remove(bio);
	} else {
		dw_who(&e.submitter.who, DW_PARTY_UNKNOWN);
		e.id = dw_address(rq);
		e.opf = DW_READ(direct, rq, cmd_flags);
		e.queued = start_time && start_time < issued ? start_time : issued;
		e.flags = start_time ? IO_NO_SUBMITTER : IO_NO_SUBMITTER | IO_UNDATED;
	}
	if (!disk)
		return;
	if (e.disk != dw_address(disk)) { /* also if a layer has passed its own bio on */
		set_disk(&e, disk);
		e.flags &= ~(IO_BIO_BASED | IO_STARTED);
	}
	if (!(e.flags & IO_FLUSH_FUA)) {
		e.bytes = DW_READ(direct, rq, __data_len);
		e.sector = DW_READ(direct, rq, __sector);
	}
	e.issued = e.issued ? e.issued : issued;
	e.biotail = dw_address(DW_READ(direct, rq, biotail));
	e.start_time = start_time;
	e.flags |= IO_REQUEST;
	inflight_add(dw_address(rq), &e);
}

DW_STATIC_ROUTINE long track_request_direct(struct request *rq, __u64 bio, __u64 issued)
{
	track_request(rq, bio, issued, true);
	return 0;
}

DW_CALLBACK long flush_step(__u32 i, struct chain *c)
{
	c->at = dw_read64(c->at);
	if (!c->at || c->at == c->end)
		return 1;

	struct request *rq = flush_waiter(c->at);
	struct io_entry *e = inflight_find((__u64)BPF_CORE_READ(rq, bio));

	if (e && !e->issued)
		e->issued = c->now;
	return 0;
}

/* The kernel issues one cache flush for all the requests that wait for one. Their device time
 * starts now. */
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

/* It has its ancestors for as long as it lives. */
DW_ROUTINE long saved_submitter(struct io_entry *e)
{
	if (!e)
		return 0;
	e->submitter.who.marks &= ~DW_MARK_HAS_PARENT;
	if (dw_is_alive((struct task_struct *)e->task, &e->submitter.who)) {
		e->submitter.parent = dw_parent(e->task);
		e->submitter.who.marks |= DW_MARK_HAS_PARENT;
	}
	return (long)dw_saved(&e->submitter.who);
}

DW_INLINE void fire_entry(void *ctx, __u32 probe, struct io_entry *e, __u64 actor)
{
	if (!dw_enabled(probe))
		return;

	struct dw_fire fire = { probe, e->error, bpf_ktime_get_ns() };
	__u64 op = e->opf & REQ_OP_MASK;

	fire.actor = actor ? actor : saved_submitter(e);
	io_payload(&fire)->id = e->id;
	io_payload(&fire)->entry = dw_pointer(e);
	io_payload(&fire)->elapsed = fire.time - e->queued;
	io_payload(&fire)->queue_ns =
		e->flags & IO_BIO_BASED ? 0 : (e->issued ? e->issued : fire.time) - e->queued;
	io_payload(&fire)->bytes = e->bytes;
	io_payload(&fire)->disk = dw_pointer(&e->name[0]);
	io_payload(&fire)->op = !e->bytes && e->opf & REQ_FLAG(PREFLUSH) ? REQ_OP_FLUSH : op;
	io_payload(&fire)->error = e->error;
	dw_fire(ctx, &fire, NULL);
	if (probe == IO_PENDING)
		e->reported_ns = fire.reported ? IO_REPORTED : io_payload(&fire)->elapsed;
}

DW_INLINE void start(void *ctx, struct io_entry *e, __u64 actor)
{
	if (!e || e->flags & IO_STARTED)
		return;
	e->flags |= IO_STARTED;
	fire_entry(ctx, IO_START, e, actor);
}

/* The bios that are never merged start here, and the rest when their request goes to the driver. */
DW_HOOK("tp_btf/block_bio_queue") int on_submit(__u64 *ctx)
{
	if (!dw_state.live)
		return 0;

	__u64 actor = track_bio((struct bio *)ctx[0]);
	struct io_entry *e =
		dw_enabled(IO_START) ? inflight_find(dw_address((void *)ctx[0])) : NULL;

	if (e && e->flags & (IO_BIO_BASED | IO_FLUSH_FUA))
		start(ctx, e, actor);
	return 0;
}

/* The front of a bio that is too large for the disk becomes a bio of its own. */
DW_HOOK("tp_btf/block_split") int on_split(__u64 *ctx)
{
	struct bio *front = (struct bio *)ctx[0];
	struct io_entry *rest = inflight_find(dw_address(front->bi_private));

	if (!rest || front->bi_bdev->bd_disk->fops->submit_bio)
		return 0;

	struct io_entry e = *rest;

	e.id = dw_address(front);
	e.bytes = front->bi_iter.bi_size;
	e.flags &= ~IO_STARTED;
	rest->bytes -= e.bytes;
	rest->sector += e.bytes / SECTOR_SIZE;
	inflight_add(e.id, &e);
	return 0;
}

DW_HOOK("tp_btf/block_bio_backmerge") int on_merge(__u64 *ctx)
{
	inflight_remove(dw_address((void *)ctx[0]));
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
	struct io_entry *e = bio ? NULL : inflight_find(key);

	if (entry_is_for(e, rq, true)) {
		e->retries++;
		return 0;
	}
	track_request_direct(rq, bio, bpf_ktime_get_ns());
	if (!dw_enabled(IO_START) || !(e = inflight_find(key)))
		return 0;

	/* A submitter that is still running has its stack and its ancestors to show. */
	__u64 actor = dw_actor();

	if (dw_member(actor, DW_MEMBER_TID) != e->submitter.who.tid || e->submitter.who.tid <= 0)
		actor = 0;
	start(ctx, e, actor);
	return 0;
}

DW_HOOK("tp_btf/block_rq_complete") int on_complete(__u64 *ctx)
{
	struct request *rq = (struct request *)ctx[0];
	__u64 key = dw_address(rq);
	struct io_entry *e = inflight_find(key);

	if (!entry_is_for(e, rq, true)) { /* a flush, or a request that failed before its issue */
		__u64 bio = oldest_bio(dw_address(rq->bio));

		if (!bio)
			return 0;
		track_request_direct(rq, bio, 0);
		if (!(e = inflight_find(key)))
			return 0;
	}
	if ((__u8)ctx[1])
		e->error = errno_of((__u8)ctx[1]);
	/* Between flushes a request completes twice, and has an `end_io` the first time. */
	if ((__u32)ctx[2] < rq->__data_len || (e->flags & IO_FLUSH_FUA && rq->end_io))
		return 0;
	fire_entry(ctx, IO_DONE, e, 0);
	inflight_remove(key);
	return 0;
}

DW_HOOK("tp_btf/block_bio_complete") int on_bio_complete(__u64 *ctx)
{
	struct bio *bio = (struct bio *)ctx[1];
	struct io_entry *e = inflight_find(dw_address(bio));

	if (!e)
		return 0;
	e->error = errno_of(bio->bi_status);
	fire_entry(ctx, IO_DONE, e, 0);
	if (e->flags & IO_BIO_BASED)
		top_bio_remove(e);
	inflight_remove(dw_address(bio));
	return 0;
}

/* The kernel skips a hook that interrupts itself, so an entry may have outlived its request. */
DW_ROUTINE long is_outstanding(struct io_entry *e, __u64 key)
{
	struct request *rq = (struct request *)key;
	struct bio *bio = (struct bio *)key;

	if (!e)
		return 0;
	if (e->flags & IO_REQUEST)
		return entry_is_for(e, rq, false) && BPF_CORE_READ(rq, ref.counter) &&
		       (BPF_CORE_READ(rq, bio) || !e->biotail || e->flags & IO_FLUSH_FUA);
	return BPF_CORE_READ(bio, bi_flags) >> io_settings.traced_bit & 1 &&
	       (__u64)BPF_CORE_READ(bio, bi_io_vec) == e->pages;
}

/* The clauses see a copy of the entry, since the request may complete while they run. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct io_entry));
} pending_copy SEC(".maps");

/* Run by the C half with the key and the `queued` time of an entry that has grown old. */
DW_HOOK("user") int on_pending(__u64 *ctx)
{
	__u32 zero = 0;
	struct io_entry *e = inflight_find(ctx[0]),
			*copy = bpf_map_lookup_elem(&pending_copy, &zero);

	if (!e || !copy)
		return 0;
	*copy = *e;
	if (copy->queued != ctx[1] || !is_outstanding(copy, ctx[0]))
		return 0;
	fire_entry(ctx, IO_PENDING, copy, 0);
	if (e->queued == copy->queued)
		e->reported_ns = copy->reported_ns;
	return 0;
}

DW_CALLBACK long sweep_entry(void *map, const __u64 *key, struct io_entry *e, const __u64 *before)
{
	__u64 queued = e->queued;

	if (queued < *before && !is_outstanding(e, *key) && e->queued == queued)
		bpf_map_delete_elem(map, key);
	return 0;
}

DW_CALLBACK long sweep_top_bio(void *map, const __u64 *pages, __u64 *bio, void *nothing)
{
	if (!top_bio_of(*pages))
		bpf_map_delete_elem(map, pages);
	return 0;
}

/* Drops the entries from before the given time whose completion no hook has seen. */
DW_HOOK("user") int on_sweep(__u64 *ctx)
{
	__u64 before = ctx[0];

	bpf_for_each_map_elem(&inflight, sweep_entry, &before, 0);
	bpf_for_each_map_elem(&top_bios, sweep_top_bio, NULL, 0);
	return 0;
}

struct tag_search {
	__u64 queue, tags, depth;
};

DW_ROUTINE long track_issued(__u64 address, __u64 queue)
{
	struct request *rq = (struct request *)address;

	if ((__u64)BPF_CORE_READ(rq, q) != queue || BPF_CORE_READ(rq, state) != MQ_RQ_IN_FLIGHT ||
	    inflight_find(address))
		return 0;

	__u64 issued = BPF_CORE_READ(rq, io_start_time_ns),
	      start_time = BPF_CORE_READ(rq, start_time_ns);

	track_request(rq, 0,
		      issued > start_time ? issued
		      : start_time	  ? start_time
					  : bpf_ktime_get_ns(),
		      false);
	return 0;
}

DW_CALLBACK long tag_step(__u32 i, struct tag_search *s)
{
	struct blk_mq_tags *tags = (void *)dw_read64(s->tags + i / s->depth * sizeof(void *));
	__u64 tag = i % s->depth;

	if (tag < BPF_CORE_READ(tags, nr_tags))
		track_issued(dw_read64((__u64)BPF_CORE_READ(tags, rqs) + tag * sizeof(void *)),
			     s->queue);
	return 0;
}

/* Run by the C half with a descriptor of a disk's directory in /sys/block: gives an entry to each
 * request that the driver already has. */
DW_HOOK("user") int on_busy_disk(__u64 *ctx)
{
	struct file *file = dw_own_file((int)ctx[0]);
	struct request_queue *queue = queue_of_directory(BPF_CORE_READ(file, f_inode));
	struct blk_mq_tag_set *set = BPF_CORE_READ(queue, tag_set);
	struct tag_search s = { (__u64)queue, (__u64)BPF_CORE_READ(set, tags),
				BPF_CORE_READ(set, queue_depth) };

	bpf_loop(dw_at_most(s.depth * BPF_CORE_READ(set, nr_hw_queues), MAX_TAGS), tag_step, &s, 0);
	return 0;
}

DW_PROVIDER(DW_KEEP(io_detail) DW_KEEP(io_file) DW_KEEP(io_flags));
