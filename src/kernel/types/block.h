/* block.h - disks and their requests. */
#pragma once

#include "kernel/types/cgroup.h"

enum req_flag_bits {
	__REQ_SYNC,
	__REQ_META,
	__REQ_FUA,
	__REQ_PREFLUSH,
	__REQ_RAHEAD,
	__REQ_BACKGROUND,
	__REQ_SWAP,
};

enum mq_rq_state {
	MQ_RQ_IDLE
};

struct kobject {
	const char *name;
} CORE;

struct device {
	struct kobject kobj;
} CORE;

struct block_device {
	struct gendisk *bd_disk;
	__u32 bd_dev;
	struct device bd_device;
} CORE;

struct block_device_operations {
	void *submit_bio;
} CORE;

struct gendisk {
	char disk_name[32];
	struct block_device *part0;
	const struct block_device_operations *fops;
	struct request_queue *queue;
} CORE;

struct bio_vec {
	struct page *bv_page;
} CORE;

struct bvec_iter {
	__u64 bi_sector;
	__u32 bi_size;
} CORE;

struct bio {
	struct bio *bi_next;
	struct block_device *bi_bdev;
	__u32 bi_opf;
	__u16 bi_flags;
	__u8 bi_status;
	struct bvec_iter bi_iter;
	void *bi_private;
	struct bio_vec *bi_io_vec;
} CORE;

struct blk_flush_queue {
	unsigned int flush_running_idx : 1;
	struct list_head flush_queue[2];
	struct request *flush_rq;
} CORE;

struct blk_mq_hw_ctx {
	struct blk_flush_queue *fq;
} CORE;

struct blk_mq_tags {
	__u32 nr_tags;
	struct request **rqs;
} CORE;

struct blk_mq_tag_set {
	__u32 nr_hw_queues, queue_depth;
	struct blk_mq_tags **tags;
} CORE;

struct request_queue {
	struct gendisk *disk;
	struct blk_mq_tag_set *tag_set;
	unsigned int required_elevator_features;
	void *td;
} CORE;

struct blkcg {
	struct hlist_head blkg_list;
} CORE;

/* A cgroup's state on one disk. Each policy has its own part of that in `pd`. */
struct blkcg_gq {
	struct request_queue *q;
	struct hlist_node blkcg_node;
	struct blkcg *blkcg;
	struct blkcg_gq *parent;
	void *pd[1];
} CORE;

struct throtl_service_queue {
	struct list_head queued[2];
} CORE;

struct throtl_grp {
	void *td;
	struct throtl_service_queue service_queue;
} CORE;

/* Only older kernels have flush.list; the others use queuelist for it. */
struct request {
	struct request_queue *q;
	struct blk_mq_hw_ctx *mq_hctx;
	__u32 cmd_flags, __data_len;
	__u64 __sector;
	struct bio *bio, *biotail;
	struct list_head queuelist;
	__u64 start_time_ns, io_start_time_ns;
	enum mq_rq_state state;
	atomic_t ref;
	struct {
		struct list_head list;
	} flush;
	void *end_io;
} CORE;
