/* io.h - what the two halves of the io provider agree on. */
#pragma once

#include "bpf/abi.h"

#define IO_MAX_INFLIGHT 16384
#define IO_DISK_NAME 32
#define IO_REPORTED (1ULL << 62) /* a clause has reported that it hangs */

enum io_probe {
	IO_START,
	IO_DONE,
	IO_PENDING
};

enum io_flag {
	IO_BIO_BASED = 1, /* its disk has no queue of requests: dm, md, zram */
	IO_WRITEBACK = 2,
	IO_NO_SUBMITTER = 4, /* its submitter is unknown */
	IO_STARTED = 8,	     /* io:::start has fired */
	IO_REQUEST = 16,     /* it is kept under the address of a request, not of a bio */
	IO_FLUSH_FUA = 32,   /* it may need flushes of the disk's cache around it */
	IO_UNDATED = 64,     /* it is older than its times say */
};

/* What io_detail() reads. */
enum io_detail {
	IO_DETAIL_SECTOR,
	IO_DETAIL_MAJOR,
	IO_DETAIL_MINOR,
	IO_DETAIL_OPF,
	IO_DETAIL_RETRIES,
	IO_DETAIL_FLAG, /* plus an enum io_flag */
};

/* A bio or a request that has not completed. */
struct io_entry {
	struct dw_who_node submitter;
	__u64 task;	      /* the submitter's, which may have ended since */
	__u64 id;	      /* the address of its oldest bio, or else of the request */
	__u64 queued, issued; /* the latter is 0 until the driver has it */
	__u64 reported_ns;    /* its age when io:::pending last fired, or IO_REPORTED */
	__u64 disk, sector;
	__u64 pages;		   /* the bio's vector, which its clones share */
	__u64 biotail, start_time; /* tell a request from a later one at the same address */
	__u32 bytes, opf, flags, retries;
	__s32 error; /* of a part that has completed */
	char name[IO_DISK_NAME];
};

struct io_payload {
	__u64 id;
	const struct io_entry *entry;
	__u64 elapsed, queue_ns;
	__u64 bytes;
	const char *disk; /* its name */
	__u64 op, error;
};

DW_PAYLOAD(io);

struct io_settings {
	__u32 traced_bit; /* of a bio's flags: set from its submission to its completion */
};
