/* mm.h - address spaces, pages and the allocators. */
#pragma once

#include "kernel/types/bpf.h"
#include "kernel/types/cgroup.h"
#include "kernel/types/lock.h"

/* The running kernel's page size, as a constant: a ring gives each of its positions a page. */
#define PAGE_BYTES                                                                                 \
	((__u64)(bpf_core_field_offset(struct bpf_ringbuf, producer_pos) -                         \
		 bpf_core_field_offset(struct bpf_ringbuf, consumer_pos)))

enum pageflags {
	PG_head,
	PG_slab
};

enum pagetype {
	PGTY_slab
};

enum oom_constraint {
	CONSTRAINT_NONE
};

/* The places in rss_stat. */
enum {
	MM_FILEPAGES,
	MM_ANONPAGES,
	MM_SWAPENTS,
	MM_SHMEMPAGES,
};

struct percpu_counter {
	__s64 count;
} CORE;

struct mm_struct {
	struct maple_tree mm_mt;
	void *pgd;
	struct rw_semaphore mmap_lock;
	struct spinlock page_table_lock;
	int map_count;
	struct percpu_counter rss_stat[4];
	atomic_long_t pgtables_bytes;
	unsigned long total_vm, data_vm;
	unsigned long exec_vm, start_stack, start_code, end_code;
	unsigned long arg_start, arg_end, env_end;
	unsigned long saved_auxv[1], flags;
	struct task_struct *owner;
	struct file *exe_file;
	int mm_lock_seq;
	struct {
		atomic64_t tlb_gen;
	} CORE context;
	unsigned long locked_vm;
} CORE;

/* From Linux 6.14 the number is a seqcount. */
struct mm_struct___counted {
	struct opaque mm_lock_seq;
} CORE;

/* Before Linux 6.2 the counts are plain numbers. */
struct mm_struct___atomic {
	struct opaque rss_stat;
} CORE;

/* Newer kernels wrap the flags in a structure. */
struct mm_struct___bitmap {
	struct opaque flags;
} CORE;

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
} CORE;

struct page {
	struct address_space *mapping;
	struct mm_struct *pt_mm;
	unsigned int page_type;
} CORE;

struct ptdesc {
	struct mm_struct *pt_mm;
} CORE;

struct folio {
	unsigned char _folio_order;
	unsigned long _flags_1;
} CORE;

struct kmem_cache {
	unsigned int size, offset;
	int refcount;
	const char *name;
	unsigned long random;
} CORE;

struct slab {
	struct kmem_cache *slab_cache;
	void *freelist;
} CORE;

struct vm_struct {
	struct page **pages;
} CORE;

struct vmap_area {
	unsigned long va_start;
} CORE;

struct page_counter {
	atomic_long_t usage;
	unsigned long high;
	struct page_counter *parent;
} CORE;

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory;
} CORE;

struct scan_control {
	struct mem_cgroup *target_mem_cgroup;
	unsigned int proactive : 1;
	struct opaque reclaim_state;
} CORE;

struct zone {
	atomic64_t managed_pages;
	const char *name;
} CORE;

struct zoneref {
	struct zone *zone;
} CORE;

/* The list of zones starts with a struct zoneref. */
struct oom_control {
	void *zonelist;
	struct mem_cgroup *memcg;
	unsigned long totalpages;
	struct task_struct *chosen;
	enum oom_constraint constraint;
} CORE;

struct shmem_sb_info {
	unsigned long max_blocks, max_inodes;
	unsigned long free_inodes, free_ispace; /* the second has replaced the first */
	struct percpu_counter used_blocks;
} CORE;
