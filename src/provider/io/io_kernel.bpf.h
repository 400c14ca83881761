/* io_kernel.bpf.h - the block layer's numbers, and the links between its structures. */
#pragma once

#include "bpf/string.h"

#include <asm-generic/errno.h>

#define PF_WQ_WORKER 0x20
#define SECTOR_SIZE 512
#define MINOR_BITS 20
#define MQ_RQ_IN_FLIGHT 1
#define OLD_BLK_STS_ZONE_RESOURCE 14

#define REQ_OP_MASK 0xff
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2

#define REQ_FLAG(name) (1U << bpf_core_enum_value(enum req_flag_bits, __REQ_##name))

/* The errno for a blk_status_t. Linux 6.10 dropped BLK_STS_ZONE_RESOURCE and renumbered those after
 * it, in the same series of changes that took the elevator's features from the queue. BLK_STS_INVAL
 * has been both 19 and 18. */
DW_INLINE int errno_of(__u8 status)
{
	static const __u8 errnos[] = { 0,	  EOPNOTSUPP, ETIMEDOUT, ENOSPC, ENOLINK,
				       EREMOTEIO, EBADE,      ENODATA,	 EILSEQ, ENOMEM,
				       EIO,	  EREMCHG,    EAGAIN,	 EBUSY,	 ETOOMANYREFS,
				       EOVERFLOW, ENODEV,     ETIME,	 EINVAL, EINVAL,
				       EIO };

	if (bpf_core_field_exists(struct request_queue, required_elevator_features) &&
	    status >= OLD_BLK_STS_ZONE_RESOURCE)
		status--;
	return errnos[dw_at_most(status, sizeof(errnos) - 1)];
}

DW_INLINE __u32 device_number(struct gendisk *disk)
{
	return BPF_CORE_READ(disk, part0, bd_dev);
}

/* The request for a link in a flush queue's list. */
DW_INLINE struct request *flush_waiter(__u64 link)
{
	if (bpf_core_field_exists(struct request, flush.list))
		return (void *)(link - bpf_core_field_offset(struct request, flush.list));
	return (void *)(link - bpf_core_field_offset(struct request, queuelist));
}

/* The inode in whose cache the first page is, or 0. */
DW_INLINE __u64 inode_of_pages(struct bio_vec *pages)
{
	struct address_space *mapping = BPF_CORE_READ(pages, bv_page, mapping);
	struct inode *inode = BPF_CORE_READ(mapping, host);

	return BPF_CORE_READ(inode, i_mapping) == mapping ? (__u64)inode : 0;
}

/* The queue of the disk that a directory of sysfs stands for. */
DW_INLINE struct request_queue *queue_of_directory(struct inode *inode)
{
	struct kernfs_node *node = BPF_CORE_READ(inode, i_private);
	struct block_device *whole =
		(void *)((__u64)BPF_CORE_READ(node, priv) -
			 bpf_core_field_offset(struct block_device, bd_device.kobj));

	return BPF_CORE_READ(whole, bd_disk, queue);
}
