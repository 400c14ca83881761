/* shared.h - the maps and settings that all of a run's BPF objects have in common.
 *
 * The loader replaces each map here with the run's one copy, so the sizes are placeholders. */
#pragma once

#include "kernel/types/all.h"
#include "bpf/abi.h"

/* A function that generated code may call. It is verified once, alone, so it must check its
 * pointers for NULL and can take no context. Name it in DW_KEEP().
 *
 * The verifier knows nothing of its result. Being weak keeps clang from knowing more, and so from
 * dropping a caller's bounds check that the verifier needs. */
#define DW_ROUTINE __attribute__((noinline, used, weak))

/* One that is verified at each call, and so may take and return any kind of pointer. */
#define DW_STATIC_ROUTINE static __attribute__((noinline, used))

#define DW_INLINE static __always_inline __attribute__((unused))
#define DW_CALLBACK static __attribute__((unused))

/* A program that the loader knows: DW_HOOK("tp_btf/sched_switch") int on_switch(__u64 *ctx).
 * The kinds are listed in load/hooks.c. */
#define DW_HOOK(where) SEC("dw/" where)

/* Constants that the provider's C half fills in by name: see hooks_configure(). */
#define DW_SETTINGS(type, name) const volatile type name SEC(".rodata." #name)

/* Keeps clang from reasoning away a bound that the verifier needs to see. */
#define dw_opaque(variable) asm volatile("" : "+r"(variable))

/* unlikely(), for hooks that run at every system call. */
#define dw_rarely(condition) __builtin_expect(!!(condition), 0)

DW_SETTINGS(struct dw_config, dw_config);
volatile struct dw_state dw_state SEC(".data.state");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} dw_ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 8);
} dw_frames SEC(".maps");

/* The next two belong to the process tracker, and stay empty in a run that does not load it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 8);
} dw_marks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct dw_image));
	__uint(value_size, sizeof(struct dw_args));
} dw_cmdlines SEC(".maps");

/* Counts losses for this provider. Every path that drops something must come here. */
DW_INLINE void dw_lose_many(enum dw_loss kind, __u64 count)
{
	__u32 provider = dw_config.provider % DW_MAX_PROVIDERS;

	__sync_fetch_and_add(&dw_state.losses[provider].of[kind], count);
}

DW_INLINE void dw_lose(enum dw_loss kind)
{
	dw_lose_many(kind, 1);
}

/* The commonest loss: a firing is dropped before its test. */
DW_INLINE void dw_skipped(void)
{
	dw_lose(DW_LOSS_FIRING);
}

/* Returns 0 or an error such as -EEXIST, of which Linux 6.1 sets only the lower 32 bits. */
DW_INLINE int dw_insert(void *map, const void *key, const void *value)
{
	return (int)bpf_map_update_elem(map, key, value, BPF_NOEXIST);
}

/* A pointer as a plain number, which the verifier lets one compute with. */
DW_INLINE __u64 dw_address(const volatile void *pointer)
{
	__u64 address = (__u64)pointer;

	asm volatile("%0 = le64 %0" : "+r"(address));
	return address;
}

/* The same with a pointer's type, for a payload. It can be read only with BPF_CORE_READ(). */
DW_INLINE void *dw_pointer(const volatile void *pointer)
{
	return (void *)dw_address(pointer);
}

DW_INLINE __u64 dw_read64(__u64 address)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (void *)address);
	return value;
}
