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

struct mm_struct {
	struct maple_tree mm_mt;
	void *pgd;
	struct rw_semaphore mmap_lock;
	struct spinlock page_table_lock;
	int map_count;
	unsigned long exec_vm, start_stack, start_code, end_code;
	unsigned long arg_start, arg_end, env_end;
	unsigned long saved_auxv[1], flags;
	struct task_struct *owner;
	struct file *exe_file;
	int mm_lock_seq;
	struct {
		atomic64_t tlb_gen;
	} CORE context;
} CORE;

/* From Linux 6.14 the number is a seqcount. */
struct mm_struct___counted {
	struct opaque mm_lock_seq;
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

struct mem_cgroup {
	struct cgroup_subsys_state css;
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
