/* io_kernel.bpf.h - the block layer's structures, as far as the io provider reads them. */
#pragma once

#include "bpf/string.h"

#include <asm-generic/errno.h>

#define PF_WQ_WORKER 0x20
#define SECTOR_SIZE 512
#define MINOR_BITS 20
#define MQ_RQ_IN_FLIGHT 1

#define REQ_OP_MASK 0xff
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2

/* NOLINTBEGIN(bugprone-reserved-identifier): these are the kernel's names. */
enum req_flag_bits {
	__REQ_SYNC,
	__REQ_META,
	__REQ_FUA,
	__REQ_PREFLUSH,
	__REQ_RAHEAD,
	__REQ_BACKGROUND,
	__REQ_SWAP,
};

#define REQ_FLAG(name) (1U << bpf_core_enum_value(enum req_flag_bits, __REQ_##name))

struct list_head {
	struct list_head *next, *prev;
};

struct block_device_operations {
	void *submit_bio;
} CORE;

struct gendisk {
	char disk_name[32];
	struct block_device *part0;
	const struct block_device_operations *fops;
	struct request_queue *queue;
} CORE;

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

struct address_space {
	struct inode *host;
} CORE;

struct page {
	struct address_space *mapping;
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
} CORE;

struct blk_flush_queue {
	unsigned int flush_running_idx : 1;
	struct list_head flush_queue[2];
	struct request *flush_rq;
} CORE;

struct blk_mq_hw_ctx {
	struct blk_flush_queue *fq;
} CORE;

typedef struct {
	int counter;
} CORE atomic_t;

enum mq_rq_state {
	MQ_RQ_IDLE
};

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
	void *end_io;
} CORE;
/* NOLINTEND(bugprone-reserved-identifier) */

struct request___flush_list {
	struct {
		struct list_head list;
	} flush;
} CORE;

struct workqueue_struct {
	char name[24];
} CORE;

struct pool_workqueue {
	struct workqueue_struct *wq;
} CORE;

struct worker {
	struct pool_workqueue *current_pwq;
} CORE;

struct kthread {
	void *data;
} CORE;

struct task_struct___io {
	void *worker_private;
} CORE;

struct inode___io {
	struct address_space *i_mapping;
	void *i_private;
} CORE;

struct kernfs_node___io {
	void *priv;
} CORE;

/* The errno for a blk_status_t. Those above 13 have been renumbered, and are all rare. */
DW_INLINE int errno_of(__u8 status)
{
	static const __u8 errnos[] = { 0,	  EOPNOTSUPP, ETIMEDOUT, ENOSPC, ENOLINK,
				       EREMOTEIO, EBADE,      ENODATA,	 EILSEQ, ENOMEM,
				       EIO,	  EREMCHG,    EAGAIN,	 EBUSY,	 EIO };

	return errnos[dw_at_most(status, sizeof(errnos) - 1)];
}

DW_INLINE __u32 device_number(struct gendisk *disk)
{
	return BPF_CORE_READ(disk, part0, bd_dev);
}

/* The request for a link in a flush queue's list. */
DW_INLINE struct request *flush_waiter(__u64 link)
{
	if (bpf_core_field_exists(struct request___flush_list, flush.list))
		return (void *)(link -
				bpf_core_field_offset(struct request___flush_list, flush.list));
	return (void *)(link - bpf_core_field_offset(struct request, queuelist));
}

/* The inode in whose cache the first page is, or 0. */
DW_INLINE __u64 inode_of_pages(struct bio_vec *pages)
{
	struct address_space *mapping = BPF_CORE_READ(pages, bv_page, mapping);
	struct inode___io *inode = (void *)BPF_CORE_READ(mapping, host);

	return BPF_CORE_READ(inode, i_mapping) == mapping ? (__u64)inode : 0;
}

/* The queue of the disk that a directory of sysfs stands for. */
DW_INLINE struct request_queue *queue_of_directory(struct inode *inode)
{
	struct kernfs_node___io *node = BPF_CORE_READ((struct inode___io *)inode, i_private);
	struct block_device *whole =
		(void *)((__u64)BPF_CORE_READ(node, priv) -
			 bpf_core_field_offset(struct block_device, bd_device.kobj));

	return BPF_CORE_READ(whole, bd_disk, queue);
}
