/* Reads a page of one thread's memory for user space, which then needs no right to ptrace it. */
#include "bpf/provider.h"
#include "track/peek/peek_abi.h"

#define CHUNK 256

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} wanted_page SEC(".maps");

/* A run that blocks is abandoned, and may go on beside a later one. So it keeps all on its stack.
 */
DW_HOOK("iter.s/task") int peek_page(struct bpf_iter__task *ctx)
{
	struct seq_file *out = ctx->meta->seq;
	struct task_struct *task = ctx->task;
	__u32 zero = 0;
	const __u64 *wanted = bpf_map_lookup_elem(&wanted_page, &zero);
	union {
		struct peek_head head;
		char bytes[CHUNK];
		__u64 time_off_cpu;
	} part = {};

	if (!task || !wanted)
		return 0;

	__u64 address = *wanted;

	part.head.address = address;
	part.head.word_size = dw_user_word((struct pt_regs *)bpf_task_pt_regs(task));
	dw_find_user_place(&part.head.place, dw_address(task));
	bpf_seq_write(out, &part.head, sizeof(part.head));
	for (__u64 at = 0; at < PEEK_PAGE; at += CHUNK) {
		if (!address ||
		    bpf_copy_from_user_task(part.bytes, CHUNK, (void *)(address + at), task, 0))
			return 0;
		bpf_seq_write(out, part.bytes, CHUNK);
	}
	part.time_off_cpu = dw_time_off_cpu(dw_pointer(task));
	bpf_seq_write(out, &part.time_off_cpu, sizeof(part.time_off_cpu));
	return 0;
}

DW_PROVIDER();
