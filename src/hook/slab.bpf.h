/* slab.bpf.h - what the allocator knows of an address: its cache and size, and if it is free. */
#pragma once

#include "bpf/provider.h"
#include "bpf/registers.h"

#define GIGABYTE (1ULL << 30)
#define GIGABYTE_PAGES (GIGABYTE / PAGE_BYTES)
#define MAX_GIGABYTES 32768
#define MAX_SLAB_OBJECTS (PAGE_BYTES / 4)
#define PAGE_TYPE_SHIFT 24

/* Where the struct page of address 0 would be; 0 until find_pages has run. */
__u64 page_origin;

/* What page_type_of() gives for a slab, in kernels that mark slabs by their type. */
__u32 slab_page_type;

DW_INLINE __u64 page_number_offset(__u64 address)
{
	return address / PAGE_BYTES * bpf_core_type_size(struct page);
}

DW_INLINE __u64 page_table_owner(__u64 page)
{
	if (bpf_core_type_exists(struct ptdesc))
		return (__u64)BPF_CORE_READ((struct ptdesc *)page, pt_mm);
	return (__u64)BPF_CORE_READ((struct page *)page, pt_mm);
}

DW_INLINE bool try_page_table(__u64 distance)
{
	struct task_struct *task = (void *)dw_current();
	__u64 known = dw_read64((__u64)BPF_CORE_READ(task, stack_vm_area, pages));
	__u64 table = (__u64)BPF_CORE_READ(task, mm, pgd);
	__u64 stride = GIGABYTE_PAGES * bpf_core_type_size(struct page);
	__u64 page = known / stride * stride + page_number_offset(table) % stride;

	page += distance * stride;
	if (page_table_owner(page) != (__u64)BPF_CORE_READ(task, mm))
		return false;
	page_origin = page - page_number_offset(table);
	return true;
}

/* On arm64 a page table does not point back. There the page is known, that of our saved registers,
 * and its second address is sought: the one at which the same registers can be read. */
DW_INLINE bool try_own_stack(__u64 distance)
{
	struct task_struct *task = (void *)dw_current();
	__u64 saved = dw_address((void *)bpf_task_pt_regs(bpf_get_current_task_btf())) +
		      bpf_core_field_offset(struct pt_regs, sp);
	__u64 index = (saved - (__u64)BPF_CORE_READ(task, stack)) / PAGE_BYTES;
	__u64 page = dw_read64((__u64)(BPF_CORE_READ(task, stack_vm_area, pages) + index));
	__u64 frame = page / bpf_core_type_size(struct page) % GIGABYTE_PAGES;
	__u64 at = (__u64)task / GIGABYTE * GIGABYTE + frame * PAGE_BYTES + saved % PAGE_BYTES;

	at += distance * GIGABYTE;
	if (dw_read64(at) != dw_read64(saved) || dw_read64(at + 8) != dw_read64(saved + 8))
		return false;
	page_origin = page - page_number_offset(at);
	return true;
}

DW_CALLBACK long try_gigabyte(__u32 i, void *nothing)
{
	__u64 distance = i % 2 ? ~(__u64)(i / 2) : i / 2;

	return DW_ARM64 ? try_own_stack(distance) : try_page_table(distance);
}

/* The second word of a tail page is odd: its head's address, or a mask that leads there. */
DW_INLINE struct page *head_page(__u64 address)
{
	__u64 page = page_origin + page_number_offset(address), link = dw_read64(page + 8);

	if (!(link & 1))
		return (struct page *)page;
	return (struct page *)((__s32)(link >> 32) == -1 ? page & link : link - 1);
}

DW_INLINE bool has_flag(struct page *page, __u64 bit)
{
	return dw_read64((__u64)page) >> bit & 1;
}

/* Linux 6.10 and 6.11 have types that fill the word, and that BTF does not name. */
DW_INLINE __u32 page_type_of(struct page *page)
{
	__u32 type = BPF_CORE_READ(page, page_type);

	return bpf_core_enum_value_exists(enum pagetype, PGTY_slab) ? type >> PAGE_TYPE_SHIFT
								    : type;
}

DW_INLINE bool is_slab(struct page *page)
{
	if (bpf_core_enum_value_exists(enum pageflags, PG_slab))
		return has_flag(page, bpf_core_enum_value(enum pageflags, PG_slab));
	return page_type_of(page) == slab_page_type;
}

/* Not every kernel has symbols for where memory and its array of struct page start. But both start
 * on a whole gigabyte, and the struct page of our own page table points back to us: so this tries
 * its place in each gigabyte, outwards from a page that we know. Our own task then shows what a
 * slab's page looks like. Returns whether the pages were found. */
DW_HOOK("user") int find_pages(void *ctx)
{
	if (bpf_core_field_exists(struct task_struct, stack_vm_area) &&
	    bpf_core_field_exists(struct kmem_cache, offset))
		bpf_loop(2 * MAX_GIGABYTES, try_gigabyte, NULL, 0);
	if (!page_origin)
		return false;
	slab_page_type = page_type_of(head_page(dw_current()));
	return true;
}

/* The address of the struct kmem_cache, or 0. */
DW_ROUTINE long cache_of(__u64 address)
{
	struct page *page = page_origin ? head_page(address) : NULL;

	return page && is_slab(page) ? (long)BPF_CORE_READ((struct slab *)page, slab_cache) : 0;
}

/* A merged cache goes by the name of whichever of its users came first. */
DW_INLINE bool is_merged(struct kmem_cache *cache)
{
	return BPF_CORE_READ(cache, refcount) > 1;
}

/* Of what kmalloc took whole pages for; 0 if they are free. */
DW_ROUTINE long large_size(__u64 address)
{
	struct page *page = page_origin ? head_page(address) : NULL;
	struct folio *folio = (struct folio *)page;
	__u64 order;

	if (!page || address % PAGE_BYTES ||
	    !has_flag(page, bpf_core_enum_value(enum pageflags, PG_head)))
		return 0;
	if (bpf_core_field_exists(folio->_folio_order))
		order = BPF_CORE_READ(folio, _folio_order);
	else
		order = BPF_CORE_READ(folio, _flags_1);
	return (long)(PAGE_BYTES << (order & 31));
}

struct free_search {
	__u64 wanted, at, offset, key;
};

DW_CALLBACK long next_free_object(__u32 i, struct free_search *s)
{
	__u64 link = s->at + s->offset;

	if (!s->at || s->at == s->wanted)
		return 1;

	__u64 next = dw_read64(link);

	if (bpf_core_field_exists(struct kmem_cache, random) && next)
		next ^= s->key ^ __builtin_bswap64(link);
	s->at = next;
	return 0;
}

/* Whether an object is on its slab's free list. The few that a CPU keeps at hand are not. */
DW_ROUTINE long is_free_object(__u64 address, __u64 cache_address)
{
	struct kmem_cache *cache = (struct kmem_cache *)cache_address;
	struct slab *slab = (struct slab *)head_page(address);
	struct free_search s = { address, (__u64)BPF_CORE_READ(slab, freelist) };

	if (!s.at)
		return false;
	s.offset = BPF_CORE_READ(cache, offset);
	if (bpf_core_field_exists(cache->random))
		s.key = BPF_CORE_READ(cache, random);
	bpf_loop(MAX_SLAB_OBJECTS, next_free_object, &s, 0);
	return s.at == s.wanted;
}
