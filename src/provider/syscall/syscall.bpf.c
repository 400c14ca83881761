/* syscall:::entry and syscall:::return. */
#include "hook/call_file.bpf.h"
#include "provider/syscall/message.bpf.h"
#include "provider/syscall/syscall.h"

DW_SETTINGS(struct syscall_settings, settings);

/* By the return of close(2) the file is gone, and so is its dentry if it had been deleted. */
struct closed {
	__u64 mnt, directory; /* 0 for a pipe or a socket */
	__u64 magic, inode, name_length;
	char name[DW_NAME_CHARS + 1];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct closed);
} closing SEC(".maps");

/* What a call's descriptor was at the entry. This tells of any change, but needs a hook there. */
struct entered {
	__u64 call, fd, file;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct entered);
} entered SEC(".maps");

/* When a call began whose entry has yet to fire; else 0. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u64);
} put_off SEC(".maps");

DW_ROUTINE long remember_closed(struct dw_fire *fire)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct closed *c =
		bpf_task_storage_get(&closing, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct file *file = dw_own_file((int)dw_call_arg(fire, 0));
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

	if (!c)
		return 0;
	c->mnt = (__u64)BPF_CORE_READ(file, f_path.mnt);
	c->directory = (__u64)parent;
	c->magic = 0;
	c->name[0] = '\0';
	if (parent == dentry) {
		c->magic = BPF_CORE_READ(dentry, d_sb, s_magic);
		c->inode = BPF_CORE_READ(file, f_inode, i_ino);
	}
	c->name_length = bpf_probe_read_kernel_str(c->name, sizeof(c->name),
						   BPF_CORE_READ(dentry, d_name.name)) -
			 1;
	return 0;
}

static __always_inline long name_closed(struct dw_fire *fire, struct dw_str *out)
{
	struct closed *c = bpf_task_storage_get(&closing, bpf_get_current_task_btf(), NULL, 0);

	if (!c || !c->mnt || fire->error == EBADF)
		return dw_add(out, 0, "");
	if (c->magic == PIPEFS_MAGIC || c->magic == SOCKFS_MAGIC)
		return dw_inode_name(out, c->magic == PIPEFS_MAGIC ? "pipe:[" : "socket:[",
				     c->inode);
	if (c->magic && c->name[0] != '/')
		return dw_add(out, 0, c->name);

	long length = dw_path(out, c->mnt, c->directory, fire->actor, DW_STR_MAX);

	return c->magic ? length : dw_add_names(out, length, dw_address(c->name), c->name_length);
}

DW_ROUTINE long remember_file(struct dw_fire *fire)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_shared = task->files->count.counter > 1;
	struct entered *e = bpf_task_storage_get(&entered, task, NULL,
						 is_shared ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);

	if (!e || !fire)
		return 0;
	e->call = call_payload(fire)->call & DW_CALL_ID;
	e->fd = dw_call_fd(fire, false);
	e->file = (__u64)dw_own_file((int)e->fd);
	return 0;
}

static __always_inline bool was_closed(struct dw_fire *fire, __u64 fd)
{
	struct entered *e = bpf_task_storage_get(&entered, bpf_get_current_task_btf(), NULL, 0);

	return e && e->call == (call_payload(fire)->call & DW_CALL_ID) && e->fd == fd && e->file &&
	       e->file != (__u64)dw_own_file((int)fd);
}

DW_ROUTINE long call_file(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire)
		return -1;

	__u64 call = call_payload(fire)->call;

	if (call & DW_CALL_RETURNED && dw_call_decoder(call) == DECODE_CLOSE)
		return name_closed(fire, out);
	if (call & DW_CALL_RETURNED && was_closed(fire, dw_call_fd(fire, false)))
		call_payload(fire)->call |= DW_CALL_FD_CLOSED;
	return dw_call_name_file(fire, out);
}

DW_ROUTINE long call_restarted(struct dw_fire *fire)
{
	return fire && call_payload(fire)->call & DW_CALL_RESTARTED;
}

/* Looks at both ends of as much as a clause is likely to copy. */
static __always_inline bool input_is_readable(struct dw_fire *fire)
{
	const volatile struct dw_call *c = dw_call_of(call_payload(fire)->call);
	__u64 n = c->input;
	char byte;

	if (!n)
		return dw_call_paths_are_readable(fire);

	char *start = (char *)dw_call_arg(fire, n - 1);
	__u64 size = c->flags & DW_CALL_SIZED ? dw_call_arg(fire, n) : 2 * sizeof(long);

	return !size ||
	       (!bpf_probe_read_user(&byte, 1, start) &&
		!bpf_probe_read_user(&byte, 1, start + dw_at_most(size - 1, DW_STR_CHARS)));
}

/* A hook cannot fault a page in. So the entry waits for the kernel to have done that. */
DW_ROUTINE long is_put_off(struct dw_fire *fire)
{
	if (!fire || input_is_readable(fire))
		return 0;

	__u64 *began = bpf_task_storage_get(&put_off, bpf_get_current_task_btf(), NULL,
					    BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (began)
		*began = bpf_ktime_get_ns();
	return began != NULL;
}

/* Returns whether to fire now. */
DW_ROUTINE long prepare_entry(struct dw_fire *fire, __u64 work)
{
	if (!fire)
		return 0;
	if (settings.names_closed && work & ENTRY_CLOSES)
		remember_closed(fire);
	else if (settings.checks_files && work & ENTRY_HAS_FILE)
		remember_file(fire);
	return !settings.reads_input || !(work & ENTRY_HAS_INPUT) || !is_put_off(fire);
}

DW_INLINE void fire_call(void *ctx, struct dw_fire *fire, struct task_struct *task)
{
	if (settings.reads_classes)
		call_payload(fire)->classes = dw_call_of(call_payload(fire)->call)->classes;
	dw_fire(ctx, fire, task);
}

DW_HOOK("tp_btf/sys_enter") int on_entry(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, (int)ctx[1]);
	__u64 work = settings.at_entry[call % SYSCALL_IDS];

	if (!work)
		return 0;

	struct dw_fire fire = { .probe = SYSCALL_PROBE(call, 0) };

	dw_call_entered(&fire, task, regs, call);
	if (!dw_rarely(work != ENTRY_FIRES) || prepare_entry(&fire, work))
		fire_call(ctx, &fire, task);
	return 0;
}

DW_HOOK("tp_btf/sys_exit") int on_late_entry(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, dw_call_number(regs));

	if (!(settings.at_entry[call % SYSCALL_IDS] & ENTRY_HAS_INPUT))
		return 0;

	__u64 *began = bpf_task_storage_get(&put_off, task, NULL, 0);

	if (!began || !*began)
		return 0;

	struct dw_fire fire = { .probe = SYSCALL_PROBE(call, 0), .time = *began };

	*began = 0;
	dw_call_entered(&fire, task, regs, call);
	fire_call(ctx, &fire, task);
	return 0;
}

DW_HOOK("tp_btf/sys_exit") int on_return(__u64 *ctx)
{
	if (settings.only_failures && !dw_call_may_have_failed((long)ctx[1]))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify_return(task, regs, (long)ctx[1]);

	if (!dw_enabled(SYSCALL_PROBE(call, 1)))
		return 0;

	struct dw_fire fire = { .probe = SYSCALL_PROBE(call, 1) };

	if (dw_call_returned(&fire, task, regs, call, (long)ctx[1]))
		fire_call(ctx, &fire, task);
	return 0;
}

DW_HOOK("tp_btf/signal_deliver") int on_handler(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_fire fire = {};

	if (!dw_call_interrupted(&fire, task, ctx))
		return 0;
	fire.probe = SYSCALL_PROBE(call_payload(&fire)->call, 1);
	fire_call(ctx, &fire, task);
	return 0;
}

DW_PROVIDER(DW_CALL_ROUTINES MESSAGE_ROUTINES DW_KEEP(call_file) DW_KEEP(call_restarted));
