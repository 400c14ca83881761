/* User space fires the slab provider's probe. These hooks are attached only while a cache grows, to
 * see who takes its objects.
 *
 * Many frees have no tracepoint. But an address that is given out again has been freed, so each
 * belongs to the last who got it. Whoever frees what it takes is thus left with only a few. */
#include "bpf/interrupt.h"
#include "bpf/provider.h"
#include "provider/slab/slab.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32);
	__uint(key_size, sizeof(struct slab_key));
	__uint(value_size, sizeof(__u32));
} growing SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct allocator_key));
} owners SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct allocator_key));
	__uint(value_size, sizeof(struct allocator));
} allocators SEC(".maps");

DW_INLINE bool is_followed(__u64 address)
{
	return address && (address * 0x9e3779b97f4a7c15 >> 40) % SLAB_ONE_IN == 0;
}

DW_INLINE long hand_over(struct slab_key *cache, __u64 address)
{
	__u32 *number = bpf_map_lookup_elem(&growing, cache);

	if (!number)
		return 0;

	__u64 actor = dw_actor();
	struct allocator_key key = { *number, actor ? bpf_get_current_pid_tgid() >> 32 : 0 };
	struct allocator_key *before = bpf_map_lookup_elem(&owners, &address);
	struct allocator *a = before ? bpf_map_lookup_elem(&allocators, before) : NULL;

	if (a && before->tgid == key.tgid && before->cache == key.cache)
		return 0;
	if (a)
		__sync_fetch_and_add(&a->objects, -1);
	bpf_map_update_elem(&owners, &address, &key, BPF_ANY);
	a = bpf_map_lookup_elem(&allocators, &key);
	if (a) {
		__sync_fetch_and_add(&a->objects, 1);
		return 0;
	}

	struct allocator first = { 1 };

	dw_who(&first.who, actor);
	return dw_insert(&allocators, &key, &first);
}

DW_HOOK("on_demand") int on_kmalloc(__u64 *ctx)
{
	if (is_followed(ctx[1]))
		hand_over(&(struct slab_key){ .size = ctx[3] }, ctx[1]);
	return 0;
}

DW_HOOK("on_demand") int on_cache_alloc(__u64 *ctx)
{
	struct kmem_cache *cache = (struct kmem_cache *)ctx[2];
	struct slab_key key = {};

	if (!is_followed(ctx[1]))
		return 0;
	bpf_probe_read_kernel_str(key.name, sizeof(key.name), BPF_CORE_READ(cache, name));
	hand_over(&key, ctx[1]);
	return 0;
}

DW_PROVIDER();
