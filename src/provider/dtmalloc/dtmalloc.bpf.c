/* Kernel allocations.
 *
 * The hooks only enter an allocation in a table and take it out again, with no lock.
 * The sums are made now and then by a scan, which also finds the frees that no hook has seen. */
#include "bpf/interrupt.h"
#include "provider/dtmalloc/dtmalloc_table.bpf.h"
#include "hook/slab.bpf.h"

#define THREAD_SLOTS 4096
#define MAX_TYPES 8192
#define ZERO_SIZE_POINTER 16
#define LARGEST_IN_SLAB (2 * PAGE_BYTES)

/* Caches who a thread is and whether it passes the filters. The stamp is a hash of all that the
 * filters look at, so the thread is tried again when that changes. */
struct thread_slot {
	__u32 stamp; /* the lowest bit is the verdict */
	__u32 thread;
	struct dw_who who;
	__u64 wrapped;		     /* see is_duplicate() */
	struct dw_fire filter_input; /* here, as the stack has no room for it */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, THREAD_SLOTS);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct thread_slot));
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__uint(key_size, DTMALLOC_NAME_MAX);
	__uint(value_size, sizeof(struct dtmalloc_cache_names));
} cache_names SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TYPES);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(key_size, 8);
	__uint(value_size, sizeof(struct dtmalloc_total));
} totals SEC(".maps");

/* Tells apart the threads that have had the same slot. It is never 0. */
DW_INLINE __u32 thread_tag(void)
{
	return (__u32)bpf_get_current_task_btf()->start_boottime << 1 | 1;
}

DW_ROUTINE long filter_thread(struct thread_slot *o, __u64 stamp)
{
	if (!o)
		return 0;
	o->stamp = o->thread = 0;
	o->filter_input.actor = dw_current();
	dw_who(&o->who, dw_current());
	stamp |= dw_wanted(&o->filter_input) & 1;
	o->stamp = stamp;
	o->thread = thread_tag();
	return (long)stamp;
}

/* Fills in the allocating thread, and whether it passes the filters. */
DW_INLINE void note_thread(struct allocation *a)
{
	struct task_struct *task = bpf_get_current_task_btf(), *leader = task->group_leader;
	__u32 slot = (__u32)task->pid % THREAD_SLOTS;
	struct thread_slot *o = bpf_map_lookup_elem(&threads, &slot);
	const __u64 *name = (const __u64 *)leader->comm;

	if (!o)
		return;

	__u64 state = dw_mix(task->start_boottime + task->self_exec_id + dw_state.child_started,
			     dw_address(task->real_cred) + (dw_address(task->cgroups) << 8));
	__u32 stamp = (__u32)dw_mix(state + name[0], name[1]) << 2 | 2, known = o->stamp;

	a->object.is_wanted = ((known & ~1U) == stamp ? known : filter_thread(o, stamp)) & 1;
	a->caller.thread = settings.has_events ? thread_tag() : 0;
	a->caller.slot = slot;

	/* An allocation in an interrupt is the kernel's, and passes only if there is no filter. The
	 * test for an interrupt costs a read, so it is skipped where it could change nothing. */
	if ((settings.has_events || a->object.is_wanted != !dw_config.filters) && dw_interrupt()) {
		a->caller.thread = 0;
		a->object.is_wanted = !dw_config.filters;
	}
}

DW_ROUTINE long names_of_cache(__u64 cache, __u64 kind)
{
	char name[DTMALLOC_NAME_MAX] = {};

	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ((struct kmem_cache *)cache, name));

	const struct dtmalloc_cache_names *n = bpf_map_lookup_elem(&cache_names, name);

	return !n ? 0 : kind == DTMALLOC_CACHE ? n->own | n->merged : n->own;
}

/* The probe for all types, and then those for the names that match. */
DW_INLINE void fire_all(void *ctx, struct dw_fire *fire, enum dtmalloc_probe which, __u32 names)
{
	names = names << 1 | 1;
	for (__u32 i = 0; i <= DTMALLOC_MAX_NAMES && i <= settings.name_count; i++) {
		fire->probe = i ? settings.name_probes[i - 1][which] : which;
		if (names >> i & 1)
			dw_fire(ctx, fire, NULL);
	}
}

DW_INLINE __u32 names_of(__u64 address, __u64 cache, __u64 site, __u64 kind)
{
	if (!settings.name_count)
		return 0;
	if (!cache && kind != DTMALLOC_VMALLOC)
		cache = cache_of(address);
	return names_of_site(site) | names_of_cache(cache, kind);
}

DW_INLINE int allocated(void *ctx, enum dtmalloc_kind kind, __u64 address, __u64 size, __u64 site,
			__u64 cache)
{
	struct allocation a = { { site, kind == DTMALLOC_VMALLOC ? size / PAGE_BYTES : size,
				  kind } };

	if (address <= ZERO_SIZE_POINTER || !dw_state.live)
		return 0;
	if (!any_site)
		any_site = site;
	note_thread(&a);
	a.caller.names = names_of(address, cache, site, kind);
	if (settings.has_frees || dw_enabled(DTMALLOC_HELD))
		table_add(address, &a);
	if (settings.has_events) {
		struct dw_fire fire = { .actor = a.caller.thread ? dw_current() : 0 };

		*dtmalloc_payload(&fire) =
			(struct dtmalloc_payload){ address, cache, site, (__s64)size, kind, 1 };
		fire_all(ctx, &fire, DTMALLOC_MALLOC, a.caller.names);
	}
	return 0;
}

/* Finds the cache and size of an allocation that is not in the table. */
DW_ROUTINE long describe_unseen(struct dw_fire *fire)
{
	if (!fire || dtmalloc_payload(fire)->kind == DTMALLOC_VMALLOC)
		return 0;

	struct dtmalloc_payload *p = dtmalloc_payload(fire);

	if (!p->cache)
		p->cache = cache_of(p->address);

	struct kmem_cache *cache = (struct kmem_cache *)p->cache;

	p->size = cache ? BPF_CORE_READ(cache, size) : large_size(p->address);
	return names_of(p->address, p->cache, 0, p->kind);
}

/* A free is charged to whoever allocated, if that is still known. Whoever frees is the subject. */
DW_ROUTINE long describe_seen(struct dw_fire *fire, struct allocation *a)
{
	if (!fire || !a)
		return 0;

	__u32 slot = a->caller.slot, thread = a->caller.thread;
	struct thread_slot *o = bpf_map_lookup_elem(&threads, &slot);

	dtmalloc_payload(fire)->site = site_of(&a->object);
	dtmalloc_payload(fire)->size = (__s64)size_of(&a->object);
	dtmalloc_payload(fire)->kind = a->object.kind;
	if (!thread) {
		fire->actor = 0;
	} else if (fire->subject && thread == thread_tag() &&
		   slot == (__u32)bpf_get_current_pid_tgid() % THREAD_SLOTS) {
		fire->actor = dw_current();
	} else if (o && o->thread == thread) {
		fire->actor = dw_saved(&o->who);
	} else {
		/* Another thread has taken the slot, so a filter cannot match whoever allocated. */
		fire->actor = DW_PARTY_UNKNOWN;
		if (dw_config.filters && a->object.is_wanted && !dw_wanted(fire))
			dw_lose(DW_LOSS_ENTRY);
	}
	return a->caller.names;
}

DW_INLINE int freed(void *ctx, enum dtmalloc_kind kind, __u64 address, __u64 cache)
{
	struct allocation a = {};

	if (address <= ZERO_SIZE_POINTER)
		return 0;

	bool was_seen = table_remove(address, &a);

	if (!settings.has_frees)
		return 0;

	struct dw_fire fire = {};

	*dtmalloc_payload(&fire) =
		(struct dtmalloc_payload){ address, cache, .kind = kind, .count = 1 };
	fire.actor = fire.subject = dw_actor();

	__u32 names = was_seen ? describe_seen(&fire, &a) : describe_unseen(&fire);

	if (dtmalloc_payload(&fire)->size)
		fire_all(ctx, &fire, DTMALLOC_FREE, names);
	return 0;
}

/* Some verifiers refuse to load an argument whose type is `const void *`. A raw_tp hook knows no
 * types, and so saves this helper. */
DW_INLINE __u64 pointer_arg(__u64 *ctx, int index)
{
	return dw_read64(dw_address(ctx) + index * sizeof(*ctx));
}

/* Newer kernels report a large allocation twice: first from inside the allocator, then for its
 * caller. Returns whether this report is one too many. `site` is above any wrapper. */
DW_ROUTINE long is_duplicate(__u64 address, __u64 reported_site, __u64 site)
{
	__u32 slot = (__u32)bpf_get_current_pid_tgid() % THREAD_SLOTS;
	struct thread_slot *o = bpf_map_lookup_elem(&threads, &slot);

	if (role_of(reported_site) == DTMALLOC_KMALLOC_CORE)
		return true;
	if (!o)
		return false;

	bool is_repeat = site == reported_site && o->wrapped == dw_mix(address, site);

	o->wrapped = site == reported_site ? 0 : dw_mix(address, site);
	return is_repeat;
}

DW_HOOK("raw_tp/kmalloc") int on_kmalloc(__u64 *ctx)
{
	__u64 site = ctx[0], address = ctx[1];

	if (role_of(site) == DTMALLOC_KMALLOC_WRAPPER)
		site = caller_of_allocator(ctx) ?: site;
	if (ctx[3] > LARGEST_IN_SLAB && is_duplicate(address, ctx[0], site))
		return 0;
	return allocated(ctx, DTMALLOC_KMALLOC, address, ctx[3], site, 0);
}

DW_HOOK("tp_btf/kmem_cache_alloc") int on_cache_alloc(__u64 *ctx)
{
	struct kmem_cache *cache = (struct kmem_cache *)ctx[2];

	return allocated(ctx, DTMALLOC_CACHE, pointer_arg(ctx, 1), cache->size, ctx[0],
			 dw_address(cache));
}

DW_HOOK("raw_tp/kfree") int on_kfree(__u64 *ctx)
{
	return freed(ctx, DTMALLOC_KMALLOC, ctx[1], 0);
}

DW_HOOK("raw_tp/kmem_cache_free") int on_cache_free(__u64 *ctx)
{
	return freed(ctx, DTMALLOC_CACHE, ctx[1], ctx[2]);
}

/* (address, size, align, start, end, failed). This also fires for vmap and ioremap, which take no
 * memory and have no allocator on their stack. The size includes a guard page. */
DW_HOOK("tp_btf/alloc_vmap_area") int on_area(__u64 *ctx)
{
	__u64 site = (int)ctx[5] ? 0 : caller_of_allocator(ctx);

	return site ? allocated(ctx, DTMALLOC_VMALLOC, ctx[0], ctx[1] - PAGE_BYTES, site, 0) : 0;
}

DW_HOOK("tp_btf/free_vmap_area_noflush") int on_area_free(__u64 *ctx)
{
	return freed(ctx, DTMALLOC_VMALLOC, ctx[0], 0);
}

/* The same without the tracepoint. vmalloc's own functions have too many arguments to be probed. */
DW_HOOK("fexit/alloc_vmap_area") int on_vmalloc(__u64 *ctx)
{
	__u64 area = 0;

	bpf_get_func_ret(ctx, &area);

	__u64 address = BPF_CORE_READ((struct vmap_area *)area, va_start);
	__u64 site = address ? caller_of_allocator(ctx) : 0;

	return site ? allocated(ctx, DTMALLOC_VMALLOC, address, ctx[0] - PAGE_BYTES, site, 0) : 0;
}

DW_HOOK("fentry/remove_vm_area") int on_vfree(__u64 *ctx)
{
	return freed(ctx, DTMALLOC_VMALLOC, pointer_arg(ctx, 0), 0);
}

DW_ROUTINE long add_to_total(__u64 origin, __u64 cache, __u64 size)
{
	struct dtmalloc_total *t = bpf_map_lookup_elem(&totals, &origin);

	if (!t) {
		struct dtmalloc_total fresh = {};

		bpf_map_update_elem(&totals, &origin, &fresh, BPF_NOEXIST);
		t = bpf_map_lookup_elem(&totals, &origin);
	}
	if (!t) {
		dw_lose(DW_LOSS_ENTRY);
		return 0;
	}
	t->is_site = origin != cache;
	/* A site keeps its name when its module goes, while a cache's address may be reused. */
	if (t->is_site && !*t->name)
		name_site(t->name, sizeof(t->name), &origin);
	else if (!t->is_site && !t->count)
		bpf_probe_read_kernel_str(t->name, sizeof(t->name),
					  BPF_CORE_READ((struct kmem_cache *)cache, name));
	t->bytes += (__s64)size;
	t->count++;
	return 0;
}

/* Returns false for an allocation that has been freed, in bulk or after a grace period. */
DW_ROUTINE long count_one(__u64 address, struct object *a)
{
	if (!a)
		return true;

	__u64 cache = a->kind == DTMALLOC_VMALLOC ? 0 : cache_of(address), origin = site_of(a);

	if (cache) {
		if (BPF_CORE_READ((struct kmem_cache *)cache, size) != a->size ||
		    is_free_object(address, cache))
			return false;
		if (a->kind == DTMALLOC_CACHE && !is_merged((struct kmem_cache *)cache))
			origin = cache;
	} else if (a->kind != DTMALLOC_VMALLOC && large_size(address) != a->size) {
		return false;
	}
	if (a->is_wanted && dw_enabled(DTMALLOC_HELD))
		add_to_total(origin, cache, size_of(a));
	return true;
}

DW_CALLBACK long count_bucket(__u32 i, const __u32 *first)
{
	struct bucket *b = bucket_at(*first + i);

	for (int way = 0; b && way < WAYS; way++) {
		__u64 address = b->address[way];

		if (address && !count_one(address, &b->of[way]))
			__sync_val_compare_and_swap(&b->address[way], address, 0);
	}
	return 0;
}

DW_CALLBACK long count_group(__u32 i, const __u32 *first_of_all)
{
	__u32 first = *first_of_all + i * GROUP;

	if (*use_of_group(first / GROUP))
		bpf_loop(GROUP, count_bucket, &first, 0);
	return 0;
}

/* Its argument is the first bucket. Returns the count of what is untracked. */
DW_HOOK("user") int on_scan(__u64 *ctx)
{
	__u32 first = ctx[0];

	bpf_loop(DTMALLOC_SCAN_STEP / GROUP, count_group, &first, 0);
	return (int)(untracked & ~0U >> 1);
}

DW_INLINE __u64 cache_in(const struct dw_fire *fire)
{
	if (dtmalloc_payload(fire)->kind == DTMALLOC_VMALLOC)
		return 0;
	return dtmalloc_payload(fire)->cache ?: (__u64)cache_of(dtmalloc_payload(fire)->address);
}

DW_INLINE long name_cache(struct dw_str *out, struct kmem_cache *cache)
{
	return dw_add(out, 0, cache ? BPF_CORE_READ(cache, name) : "");
}

DW_ROUTINE long malloc_cache(struct dw_fire *fire, struct dw_str *out)
{
	return fire ? name_cache(out, (struct kmem_cache *)cache_in(fire)) : -1;
}

DW_ROUTINE long malloc_type(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire)
		return -1;

	struct kmem_cache *cache =
		dtmalloc_payload(fire)->kind == DTMALLOC_CACHE ? (void *)cache_in(fire) : NULL;

	return cache && !is_merged(cache) ? name_cache(out, cache) : malloc_function(fire, out);
}

DW_ROUTINE long malloc_allocator(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire)
		return -1;
	if (dtmalloc_payload(fire)->kind == DTMALLOC_VMALLOC)
		return dw_add(out, 0, "vmalloc");
	return dw_add(out, 0, dtmalloc_payload(fire)->kind == DTMALLOC_CACHE ? "cache" : "kmalloc");
}

DW_PROVIDER(DW_KEEP(malloc_allocator) DW_KEEP(malloc_cache) DW_KEEP(malloc_function)
		    DW_KEEP(malloc_type));
