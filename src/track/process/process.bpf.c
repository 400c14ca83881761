/* The hooks of the process tracker: see process.h. */
#include "bpf/cmdline.h"
#include "track/process/cgroup.bpf.h"

/* A bit for each pid that a report's -p chooses, whether or not a process has it yet. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(__u64));
} chosen_pids SEC(".maps");

DW_INLINE bool is_chosen(__u32 pid)
{
	__u32 index = pid / 64;
	const __u64 *word = bpf_map_lookup_elem(&chosen_pids, &index);

	return word && *word >> pid % 64 & 1;
}

/* Of the marks in `which`, the process gets those in `marks` and loses the others. */
DW_INLINE void set_marks(__u32 pid, __u64 which, __u64 marks)
{
	__u64 *word = dw_mark_word(pid);

	if (!word)
		return;
	__sync_fetch_and_and(word, ~((which & ~marks) << DW_MARK_SHIFT(pid)));
	__sync_fetch_and_or(word, (which & marks) << DW_MARK_SHIFT(pid));
}

struct name_search {
	const char *path;
	__u64 is_found;
};

/* Tries each pattern that starts with a star at one byte of a path. Only the last part counts. */
DW_CALLBACK long name_step(__u32 offset, struct name_search *s)
{
	__u64 window[2] = {};
	long is_found = 0;

	bpf_probe_read_kernel(window, sizeof(window), s->path + offset);
	for (__u32 i = 0; i < DW_MAX_FILTER_NAMES && i < dw_config.name_count; i++) {
		const volatile struct dw_name_filter *f = &dw_config.names[i];

		if (f->any_before && !(((window[0] & f->mask[0]) ^ f->text[0]) |
				       ((window[1] & f->mask[1]) ^ f->text[1]))) {
			is_found = 1;
			break;
		}
	}
	s->is_found = (char)window[0] != '/' && (s->is_found | is_found);
	return !(char)window[0];
}

/* The kernel keeps 15 bytes of a name, so -k '*-worker' is tested on the path of an exec too. */
DW_INLINE void mark_name(long pid, const char *path)
{
	struct name_search s = { path };

	bpf_loop(DW_STR_CHARS, name_step, &s, 0);
	set_marks(pid, DW_MARK_NAMED, s.is_found * DW_MARK_NAMED);
}

/* The verifier has far less to check in this than in dw_member(). */
DW_INLINE long own_pid(void)
{
	if (!dw_config.pidns)
		return (__s32)(bpf_get_current_pid_tgid() >> 32);
	return dw_pid_number(dw_address(bpf_get_current_task_btf()->group_leader->thread_pid));
}

/* Each new process has its marks written, so a reused pid inherits none. */
DW_HOOK("tp_btf/sched_process_fork") int track_fork(__u64 *ctx)
{
	struct task_struct *child = (struct task_struct *)ctx[1];

	if (child->pid != child->tgid)
		return 0;

	__u32 pid = dw_config.pidns ? dw_pid_number(dw_address(child->thread_pid)) : child->tgid;
	__u64 marks = dw_marks_of(own_pid());

	if (dw_config.marks_descendants && is_chosen(pid))
		marks |= DW_MARK_DESCENDANT;
	set_marks(pid, DW_KEPT_MARKS, marks);
	return 0;
}

DW_HOOK("tp_btf/sched_process_exec") int track_exec(__u64 *ctx)
{
	if (dw_config.child && !dw_state.child_started && own_pid() == dw_config.child) {
		if (dw_config.marking)
			set_marks(dw_config.child, DW_MARK_RUN, dw_config.child_mark);
		dw_state.child_started = 1;
	}
	if (dw_config.marks_names)
		mark_name(own_pid(), BPF_CORE_READ((struct linux_binprm *)ctx[2], filename));
	dw_remember_args();
	return 0;
}

char dw_license[] SEC("license") = DW_LICENCE;
