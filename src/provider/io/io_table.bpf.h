/* io_table.bpf.h - the bios and requests that have not completed, by their addresses. */
#pragma once

#include "bpf/provider.h"
#include "provider/io/io.h"

#define UNSURE_NS 10000000000ULL /* after a table was full */

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, IO_MAX_INFLIGHT);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct io_entry));
} inflight SEC(".maps");

/* From a bio_vec array, which clones share, to the bio at the top of a stack of disks. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, IO_MAX_INFLIGHT);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u64));
} top_bios SEC(".maps");

/* Whether an entry has been added since the C half last cleared this. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(__u32));
} has_new_entry SEC(".maps");

/* Until then, a bio from a kernel thread may be the clone of one that found no room. */
__u64 unsure_until;

DW_INLINE void table_overflowed(void)
{
	unsure_until = bpf_ktime_get_ns() + UNSURE_NS;
	dw_lose(DW_LOSS_ENTRY);
}

DW_INLINE struct io_entry *inflight_find(__u64 key)
{
	return bpf_map_lookup_elem(&inflight, &key);
}

DW_INLINE void inflight_add(__u64 key, const struct io_entry *e)
{
	if ((int)bpf_map_update_elem(&inflight, &key, e, BPF_ANY))
		table_overflowed();
	key = 0;

	__u32 *has_new = bpf_map_lookup_elem(&has_new_entry, &key);

	if (has_new && !*has_new)
		*has_new = true;
}

DW_INLINE void inflight_remove(__u64 key)
{
	bpf_map_delete_elem(&inflight, &key);
}

/* The entry of the bio that brought these pages to a stack of disks, or NULL. */
DW_INLINE struct io_entry *top_bio_of(__u64 pages)
{
	__u64 *address = bpf_map_lookup_elem(&top_bios, &pages);
	struct io_entry *top = address ? inflight_find(*address) : NULL;

	return top && top->pages == pages ? top : NULL;
}

/* The top of a stack keeps the entry, since its bio completes last. */
DW_ROUTINE long top_bio_add(__u64 pages, __u64 bio)
{
	if (!top_bio_of(pages) && (int)bpf_map_update_elem(&top_bios, &pages, &bio, BPF_ANY))
		table_overflowed();
	return 0;
}

DW_INLINE void top_bio_remove(const struct io_entry *e)
{
	__u64 *address = bpf_map_lookup_elem(&top_bios, &e->pages);

	if (address && *address == e->id)
		bpf_map_delete_elem(&top_bios, &e->pages);
}
