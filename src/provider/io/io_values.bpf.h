/* io_values.bpf.h - the values of the io probes that are worked out only when a clause reads them.
 */
#pragma once

#include "bpf/inode.h"
#include "provider/io/io.h"
#include "provider/io/io_kernel.bpf.h"

#define ENTRY(fire, member)                                                                        \
	({                                                                                         \
		typeof(((struct io_entry *)0)->member) value = 0;                                  \
		bpf_probe_read_kernel(&value, sizeof(value), &io_payload(fire)->entry->member);    \
		value;                                                                             \
	})

DW_ROUTINE long io_detail(struct dw_fire *fire, __u64 which)
{
	if (!fire)
		return 0;
	switch (which) {
	case IO_DETAIL_SECTOR:
		return (long)ENTRY(fire, sector);
	case IO_DETAIL_MAJOR:
		return device_number((struct gendisk *)ENTRY(fire, disk)) >> MINOR_BITS;
	case IO_DETAIL_MINOR:
		return device_number((struct gendisk *)ENTRY(fire, disk)) % (1 << MINOR_BITS);
	case IO_DETAIL_OPF:
		return ENTRY(fire, opf);
	case IO_DETAIL_RETRIES:
		return ENTRY(fire, retries);
	default:
		return !!(ENTRY(fire, flags) & (which - IO_DETAIL_FLAG));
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

	__u64 opf = ENTRY(fire, opf);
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
	if (!fire || !(ENTRY(fire, flags) & IO_WRITEBACK))
		return dw_add(out, 0, "");
	return dw_inode_basename(out, inode_of_pages((struct bio_vec *)ENTRY(fire, pages)));
}
