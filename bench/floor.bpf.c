/* The least that a tracer of system calls can cost: empty hooks, hooks that time each call, and one
 * that sends out each path that is not found. */
#include <linux/bpf.h>
#include <linux/errno.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define SLOW_NS 100000000

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u64);
} starts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4 << 20);
} misses SEC(".maps");

struct miss {
	__u64 time, pid, uid;
	char name[16], path[256];
};

/* The second argument of a call, on x86-64 and on arm64. */
struct pt_regs {
	__u64 si, regs[2];
} __attribute__((preserve_access_index));

const volatile __u32 pid;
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

SEC("tp_btf/sys_exit") int sent_miss(__u64 *ctx)
{
	if ((long)ctx[1] != -ENOENT || bpf_get_current_pid_tgid() >> 32 != pid)
		return 0;

	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 path = bpf_core_field_exists(regs->si) ? regs->si : regs->regs[1];
	struct miss *m = bpf_ringbuf_reserve(&misses, sizeof(*m), 0);

	if (!m)
		return 0;
	m->time = bpf_ktime_get_ns();
	m->pid = bpf_get_current_pid_tgid();
	m->uid = bpf_get_current_uid_gid();
	bpf_get_current_comm(m->name, sizeof(m->name));
	bpf_probe_read_user_str(m->path, sizeof(m->path), (void *)path);
	bpf_ringbuf_submit(m, BPF_RB_NO_WAKEUP);
	return 0;
}

char terms[] SEC("license") = "Dual BSD/GPL";
