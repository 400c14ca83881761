/* vfs:namei:lookup: the calls that take a path, and io_uring's opens. */
#include "hook/call.bpf.h"
#include "provider/namei/namei.h"

/* A request has a call only while the running task has the ids and the root of its submitter. */
#define QUEUED_OPEN(fire)                                                                          \
	(call_payload(fire)->call ? namei_payload((struct dw_fire *)(fire))->uring_open : 0)

#include "hook/snapshot/snapshot.bpf.h"

#include <linux/openat2.h>

#define IORING_OP_OPENAT 18
#define IORING_OP_OPENAT2 28
#define MAX_REQUESTS 8192

DW_SETTINGS(bool, only_failures);
DW_SETTINGS(__u32, openat_call);

struct saved_path {
	__u64 mnt, dentry;
};

/* What the return of a call needs to know of its entry. */
struct lookup_state {
	struct saved_path cwd; /* before chdir(2) */
	__u64 reads;	       /* reads_of() before an exec */
	__u64 entry_is_deferred;
	__u64 has_submitted; /* an open to an io_uring */
};

/* The kernel frees the name before the request completes, perhaps in another thread. */
struct uring_open {
	struct queued_open open;
	struct dw_who submitter;
	__u64 task, opcode;
	__u64 fs; /* the submitter's struct fs_struct; 0 if its paths resolve in another way */
};

DW_TASK_STORAGE(states, struct lookup_state);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_REQUESTS);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct uring_open));
} requests SEC(".maps");

DW_INLINE struct lookup_state *state_of(struct task_struct *task, bool create)
{
	return dw_task_storage(&states, task, create);
}

DW_INLINE __u64 request_member(struct dw_fire *fire, __u64 offset)
{
	return dw_read64(namei_payload(fire)->uring_open + offset);
}

DW_ROUTINE long lookup_call(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire || !namei_payload(fire)->uring_open)
		return dw_call_name(fire, out);
	return dw_add(out, 0,
		      request_member(fire, offsetof(struct uring_open, opcode)) == IORING_OP_OPENAT
			      ? "io_uring openat"
			      : "io_uring openat2");
}

DW_ROUTINE long lookup_class(struct dw_fire *fire)
{
	return fire && namei_payload(fire)->uring_open ? CALL_OPENS | CALL_TAKES_PATH
						       : dw_call_class(fire);
}

DW_ROUTINE long lookup_path(struct dw_fire *fire, struct dw_str *out, __u64 which)
{
	if (!fire || !out)
		return -1;
	if (which)
		return dw_call_path(fire, out, which);

	__u64 request = namei_payload(fire)->uring_open;
	long result = request ? dw_add(out, 0, &((struct uring_open *)request)->open.path)
			      : dw_call_path(fire, out, 0);

	namei_payload(fire)->is_absolute = out->b[0] == '/';
	return result;
}

DW_ROUTINE long is_relative(struct dw_fire *fire, __u64 which)
{
	struct dw_call_span s = {};
	char first = '\0';

	if (fire && namei_payload(fire)->uring_open && !which)
		first = (char)request_member(fire, offsetof(struct uring_open, open.path));
	else if (dw_call_find_path(fire, &s, which))
		bpf_probe_read_user(&first, 1, (void *)s.address);
	return first && first != '/';
}

/* The directory that a relative path starts from; "" for any other. */
DW_ROUTINE long lookup_base(struct dw_fire *fire, struct dw_str *out, __u64 which)
{
	if (!fire || !out)
		return -1;

	__u64 call = call_payload(fire)->call;
	const volatile struct dw_call *c = dw_call_of(call);
	__u64 n = c->dirfd[which & 1];

	out->b[0] = '\0';
	if (which ? !dw_call_takes_path(fire, 1)
		  : namei_payload(fire)->is_absolute || c->flags & DW_CALL_TEXT)
		return 0;
	if (!is_relative(fire, which))
		return 0;
	if (namei_payload(fire)->uring_open)
		return dw_dentry_name(
			out, request_member(fire, offsetof(struct uring_open, open.mnt)),
			request_member(fire, offsetof(struct uring_open, open.dentry)),
			request_member(fire, offsetof(struct uring_open, task)));
	if (dw_call_decoder(call) != DECODE_CHDIR || !(call & DW_CALL_RETURNED) || fire->error)
		return dw_directory_name(out, fire->actor,
					 n ? dw_call_arg(fire, n - 1) : DW_AT_FDCWD);

	struct lookup_state *state = state_of(bpf_get_current_task_btf(), false);

	if (!state || !state->cwd.mnt)
		return 0;
	return dw_dentry_name(out, state->cwd.mnt, state->cwd.dentry, fire->actor);
}

/* Whether the call looks a path up. An empty one beside a descriptor means that descriptor. */
DW_ROUTINE long looks_up(struct dw_fire *fire)
{
	struct dw_call_span s = {};
	char first = '?';

	if (!fire)
		return 0;
	if (dw_call_takes_path(fire, 1) && dw_call_find_path(fire, &s, 1))
		return 1;
	if (!dw_call_find_path(fire, &s, 0))
		return 0;

	__u64 n = dw_call_of(call_payload(fire)->call)->dirfd[0];

	if (!n || fire->error == ENOENT || (int)dw_call_arg(fire, n - 1) == DW_AT_FDCWD)
		return 1;
	return bpf_probe_read_user(&first, 1, (void *)s.address) || first;
}

/* The number of reads that the task has made, plus 1. Exec reads the start of the file that it
 * finds, so ENOENT after a read means that the interpreter is missing. */
DW_INLINE __u64 reads_of(struct task_struct *task)
{
	return bpf_core_field_exists(task->ioac.syscr) ? task->ioac.syscr + 1 : 0;
}

DW_INLINE bool needs_state(__u64 call)
{
	return dw_call_in(call, CALL_EXECS) ||
	       (dw_call_decoder(call) == DECODE_CHDIR && !only_failures);
}

DW_HOOK("tp_btf/sys_enter") int on_entry(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify(task, regs, (int)ctx[1]);
	struct lookup_state *state;

	if (needs_state(call) && (state = state_of(task, true))) {
		state->cwd.mnt = dw_address(task->fs->pwd.mnt);
		state->cwd.dentry = dw_address(task->fs->pwd.dentry);
		state->reads = reads_of(task);
	}
	if (!dw_enabled(NAMEI_ENTRY) || !dw_call_of(call)->path[0])
		return 0;

	struct dw_fire fire = { .probe = NAMEI_ENTRY };

	dw_call_entered(&fire, task, regs, call);
	if (!looks_up(&fire))
		return 0;
	if (dw_call_paths_are_readable(&fire))
		dw_fire(ctx, &fire, task);
	else if ((state = state_of(task, true)))
		state->entry_is_deferred = true;
	return 0;
}

DW_INLINE void returned(void *ctx, struct dw_fire *fire, struct task_struct *task)
{
	__u64 call = call_payload(fire)->call;
	__s32 error = fire->error;
	struct lookup_state *state = NULL;

	if (dw_enabled(NAMEI_ENTRY) || dw_call_in(call, CALL_EXECS))
		state = state_of(task, false);

	bool entry_is_deferred = state && state->entry_is_deferred;

	if (state) {
		namei_payload(fire)->lacks_interpreter =
			error == ENOENT && dw_call_in(call, CALL_EXECS) && state->reads &&
			state->reads != reads_of(task);
		state->entry_is_deferred = state->reads = 0;
	}
	if (!looks_up(fire))
		return;
	if (dw_enabled(NAMEI_ENTRY) && entry_is_deferred) {
		fire->probe = NAMEI_ENTRY;
		fire->error = 0;
		dw_fire(ctx, fire, task);
	}
	if (call & DW_CALL_RESTARTED)
		return;
	fire->probe = NAMEI_RETURN;
	namei_payload(fire)->error = fire->error = error;
	dw_fire(ctx, fire, task);
}

DW_HOOK("tp_btf/sys_exit") int on_return(__u64 *ctx)
{
	if (only_failures && !dw_call_may_have_failed((long)ctx[1]))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	__u64 call = dw_call_identify_return(task, regs, (long)ctx[1]);

	if (!dw_call_of(call)->path[0])
		return 0;

	struct dw_fire fire = {};

	if (dw_call_returned(&fire, task, regs, call, (long)ctx[1]))
		returned(ctx, &fire, task);
	return 0;
}

DW_HOOK("tp_btf/signal_deliver") int on_handler(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct dw_fire fire = {};

	if (dw_call_interrupted(&fire, task, ctx) && dw_call_of(call_payload(&fire)->call)->path[0])
		returned(ctx, &fire, task);
	return 0;
}

DW_INLINE bool is_open(struct io_kiocb *req)
{
	__u8 opcode = BPF_CORE_READ(req, opcode);

	return opcode == IORING_OP_OPENAT || opcode == IORING_OP_OPENAT2;
}

/* A struct filename starts with the address of its text. */
DW_INLINE const char *name_of(struct io_open *open)
{
	__u64 offset = bpf_core_field_exists(open->filename)
			       ? bpf_core_field_offset(struct io_open, filename)
			       : bpf_core_field_offset(struct io_open___delayed, filename);

	return (const char *)dw_read64(dw_read64((__u64)open + offset));
}

/* A request that failed in preparation has its path only in its entry of the queue, `refused`. */
DW_ROUTINE long save_request(__u64 address, __u64 refused)
{
	struct task_struct *task = (struct task_struct *)dw_current();
	struct io_open *open = (struct io_open *)address;
	struct io_uring_sqe *sqe = (struct io_uring_sqe *)refused;
	int fd = refused ? BPF_CORE_READ(sqe, fd) : BPF_CORE_READ(open, dfd);
	struct path *base =
		fd == DW_AT_FDCWD ? &BPF_CORE_READ(task, fs)->pwd : &dw_file_of(task, fd)->f_path;
	struct lookup_state *state = state_of(bpf_get_current_task_btf(), true);
	struct uring_open *r = state ? (struct uring_open *)dw_scratch() : NULL;

	/* The kernel reuses requests, so an entry of an earlier one may still be there. */
	if (!r)
		return bpf_map_delete_elem(&requests, &address);
	state->has_submitted = true;
	dw_who(&r->submitter, (__u64)task);
	r->open.mnt = (__u64)BPF_CORE_READ(base, mnt);
	r->open.dentry = (__u64)BPF_CORE_READ(base, dentry);
	r->task = (__u64)task;
	r->opcode = BPF_CORE_READ((struct io_kiocb *)address, opcode);
	r->open.flags = BPF_CORE_READ(open, how.flags);
	r->fs = refused || BPF_CORE_READ(open, how.resolve) & RESOLVE_IN_ROOT
			? 0
			: (__u64)BPF_CORE_READ(task, fs);
	if (!refused)
		bpf_probe_read_kernel_str(r->open.path, sizeof(r->open.path), name_of(open));
	else if (bpf_probe_read_user_str(r->open.path, sizeof(r->open.path),
					 (void *)BPF_CORE_READ(sqe, addr)) < 0)
		bpf_probe_read_kernel_str(r->open.path, sizeof(DW_UNREADABLE), DW_UNREADABLE);
	if (bpf_map_update_elem(&requests, &address, r, BPF_ANY)) {
		bpf_map_delete_elem(&requests, &address);
		dw_lose(DW_LOSS_ENTRY);
	}
	dw_release((struct dw_str *)r);
	return 0;
}

/* While the submitter is the running task it is the actor itself, which has a command line and
 * ancestors. Otherwise its saved identity is. */
DW_INLINE void fire_request(void *ctx, __u64 address, __u32 probe, int result)
{
	struct uring_open *r = bpf_map_lookup_elem(&requests, &address);
	struct dw_fire fire = { .probe = probe, .error = result < 0 ? -result : 0 };

	if (!r)
		return;
	fire.actor = r->task == dw_current() ? r->task : dw_saved(&r->submitter);
	if (fire.error && r->fs == (__u64)BPF_CORE_READ(failing_task(), fs))
		call_payload(&fire)->call = openat_call;
	namei_payload(&fire)->error = fire.error;
	namei_payload(&fire)->is_by_io_uring = true;
	namei_payload(&fire)->uring_open = dw_address(r);
	dw_fire(ctx, &fire, bpf_get_current_task_btf());
}

DW_INLINE int submitted(void *ctx, __u64 address, __u64 refused)
{
	if (!is_open((struct io_kiocb *)address))
		return 0;
	save_request(address, refused);
	fire_request(ctx, address, NAMEI_ENTRY, 0);
	return 0;
}

DW_HOOK("tp_btf/io_uring_submit_req") int on_submit(__u64 *ctx)
{
	return submitted(ctx, dw_address((void *)ctx[0]), 0);
}

DW_HOOK("tp_btf/io_uring_req_failed") int on_refusal(__u64 *ctx)
{
	return submitted(ctx, dw_address((void *)ctx[1]), dw_address((void *)ctx[0]));
}

DW_HOOK("tp_btf/io_uring_complete") int on_complete(__u64 *ctx)
{
	__u64 address = dw_address((void *)ctx[1]);
	struct io_kiocb *req = (struct io_kiocb *)address;

	if (!req || !is_open(req))
		return 0;
	fire_request(ctx, address, NAMEI_RETURN, BPF_CORE_READ(req, cqe.res));
	bpf_map_delete_elem(&requests, &address);
	return 0;
}

DW_CALLBACK long forget_own_request(void *map, __u64 *address, struct uring_open *r, void *unused)
{
	if (r->task == dw_current())
		bpf_map_delete_elem(map, address);
	return 0;
}

/* A request that succeeds under IOSQE_CQE_SKIP_SUCCESS passes no tracepoint, so its entry stays
 * until the request is reused or its submitter ends. */
DW_HOOK("tp_btf/sched_process_exit") int on_exit(__u64 *ctx)
{
	struct lookup_state *state = state_of(bpf_get_current_task_btf(), false);

	if (state && state->has_submitted)
		bpf_for_each_map_elem(&requests, forget_own_request, NULL, 0);
	return 0;
}

DW_PROVIDER(DW_KEEP(dw_call_failure) DW_CALL_ROUTINES DW_KEEP(lookup_base) DW_KEEP(lookup_call)
		    DW_KEEP(lookup_class) DW_KEEP(lookup_path));
