/* The least that a tracer of system calls can cost: empty hooks, and hooks that time each call. */
#include <linux/bpf.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#define SLOW_NS 100000000

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u64);
} starts SEC(".maps");

__u64 slow_calls;

SEC("tp_btf/sys_enter") int empty_entry(void *ctx)
{
	return 0;
}

SEC("tp_btf/sys_exit") int empty_return(void *ctx)
{
	return 0;
}

SEC("tp_btf/sys_enter") int timed_entry(void *ctx)
{
	__u64 *start = bpf_task_storage_get(&starts, bpf_get_current_task_btf(), NULL,
					    BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (start)
		*start = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/sys_exit") int timed_return(void *ctx)
{
	__u64 *start = bpf_task_storage_get(&starts, bpf_get_current_task_btf(), NULL, 0);

	if (start && *start && bpf_ktime_get_ns() - *start >= SLOW_NS)
		slow_calls++;
	return 0;
}

char terms[] SEC("license") = "Dual BSD/GPL";
