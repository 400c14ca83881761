/* call_file.bpf.h - which file a system call is about. Every provider gets its answer here.
 *
 * While a call waits, another thread may close its descriptor and open something else under that
 * number. The new file must never be named. A hook on sys_enter that calls dw_call_save_files()
 * makes every such change visible at the return. Without one, a change shows if the old file has no
 * other user. While the call sleeps, the file is checked against its kernel stack. */
#pragma once

#include "hook/call.bpf.h"
#include "kernel/thread_stack.bpf.h"

#define DW_FILE_CLOSED 1 /* in place of the address of a struct file */

#define DW_FD_FLAGS 3ULL /* the low bits of a struct fd, beside the address of its file */

#define DW_ARROW " -> "
#define DW_HALF_ROOM ((DW_STR_CHARS - sizeof(DW_ARROW)) / 2 + 1)

/* Other calls, such as dup2(2), may release a file by succeeding. */
#define DW_ONLY_USES_FD                                                                            \
	(CALL_ACCEPTS | CALL_CONNECTS | CALL_COPIES | CALL_LISTS_DIRECTORY | CALL_READS |          \
	 CALL_SENDS | CALL_SYNCS | CALL_WRITES)

/* By the return of close(2) the file is gone, and so is its dentry if it had been deleted. */
struct dw_closed_file {
	__u64 fd, mnt, directory;
	__u64 magic, inode; /* only of a file that is in no directory, such as a pipe */
	__u64 name_length;
	char name[DW_NAME_CHARS + 1];
};

DW_TASK_STORAGE(dw_closed_files, struct dw_closed_file);

/* For the entry of close(2). */
DW_ROUTINE long dw_call_save_closed(struct dw_fire *fire)
{
	struct dw_closed_file *c =
		dw_task_storage(&dw_closed_files, bpf_get_current_task_btf(), true);
	int fd = (int)dw_call_arg(fire, 0);
	struct file *file = dw_own_file(fd);
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

	if (!c)
		return 0;
	c->fd = fd;
	c->mnt = (__u64)BPF_CORE_READ(file, f_path.mnt);
	c->directory = (__u64)parent;
	c->magic = 0;
	c->name[0] = '\0';
	if (parent == dentry) {
		c->magic = BPF_CORE_READ(dentry, d_sb, s_magic);
		c->inode = BPF_CORE_READ(file, f_inode, i_ino);
	}

	const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);

	c->name_length = bpf_probe_read_kernel_str(c->name, sizeof(c->name), name) - 1;
	return 0;
}

/* For the entry of any other call that takes a descriptor. Only a table of descriptors that is
 * shared can change during the call. */
DW_ROUTINE long dw_call_save_files(struct dw_fire *fire)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_shared = task->files->count.counter > 1;
	struct dw_call_state *state = dw_task_storage(&dw_call_states, task, is_shared);

	if (!state || !fire)
		return 0;
	state->entry.call = call_payload(fire)->call & DW_CALL_ID;
#pragma unroll
	for (int end = 0; end <= 1; end++) {
		int fd = dw_call_fd(fire, end);

		state->entry.fd[end] = fd;
		state->entry.file[end] = fd < 0 ? 0 : (__u64)dw_own_file(fd);
	}
	return 0;
}

DW_INLINE bool dw_call_released_own_file(struct dw_fire *fire)
{
	__u64 call = call_payload(fire)->call;

	return dw_call_in(call, CALL_TAKES_FD) &&
	       (call & DW_CALL_FD_CLOSED || ((fire->error || dw_call_in(call, DW_ONLY_USES_FD)) &&
					     dw_call_has_released_file()));
}

/* The struct file that the running task's call acts on, or with `second` the one that it copies to.
 * Returns 0 if there is none, and DW_FILE_CLOSED if its descriptor has been closed meanwhile. */
DW_ROUTINE long dw_call_find_file(struct dw_fire *fire, __u64 second)
{
	if (!fire)
		return 0;

	__u64 call = call_payload(fire)->call;
	int fd = dw_call_fd(fire, second);
	long now = fd < 0 ? 0 : (long)dw_own_file(fd);

	if (fd < 0 || !(call & DW_CALL_RETURNED))
		return now;

	struct dw_call_state *state =
		dw_task_storage(&dw_call_states, bpf_get_current_task_btf(), false);

	if (state && state->entry.call == (call & DW_CALL_ID) &&
	    state->entry.fd[second & 1] == fd) {
		long before = (long)state->entry.file[second & 1];

		return before && before != now ? DW_FILE_CLOSED : before;
	}
	return dw_call_released_own_file(fire) ? DW_FILE_CLOSED : now;
}

struct dw_file_search {
	__u64 at, file, data;
};

DW_CALLBACK long dw_file_search_step(__u32 i, struct dw_file_search *s)
{
	__u64 word = dw_read64(s->at + i * sizeof(word));

	return word && ((word & ~DW_FD_FLAGS) == s->file || word == s->data);
}

/* Whether another task shares the descriptors, or another thread has ever done so. */
DW_INLINE bool dw_may_have_shared_files(struct task_struct *task)
{
	return BPF_CORE_READ(task, files, count.counter) > 1 ||
	       BPF_CORE_READ(task, signal, sum_sched_runtime);
}

/* The same for a thread that sleeps in its call; 0 if the file is not known. Where the descriptor
 * could have changed, the file or its socket must also be on the thread's kernel stack. */
DW_ROUTINE long dw_call_find_sleepers_file(struct dw_fire *fire, __u64 task, __u64 second)
{
	if (!fire)
		return 0;

	struct file *file = dw_file_of((struct task_struct *)task, dw_call_fd(fire, second));

	if (!file || !dw_may_have_shared_files((struct task_struct *)task))
		return (long)file;

	struct dw_file_search s = { dw_stack_pointer(task), (__u64)file,
				    (__u64)BPF_CORE_READ(file, private_data) };
	long words =
		(long)(dw_at_most(call_payload(fire)->regs - s.at, stack_size()) / sizeof(__u64));

	return bpf_loop(words, dw_file_search_step, &s, 0) < words ? (long)file : 0;
}

/* The functions that make names are inline, because naming a socket takes most of the eight frames
 * that Linux 6 allows. */
DW_INLINE long dw_name_call_file(struct dw_str *out, __u64 file, __u64 task)
{
	if (file == DW_FILE_CLOSED)
		return dw_add(out, 0, "(a descriptor that was closed meanwhile)");
	return dw_file_name(out, file, task);
}

/* Adds a separator of the size of DW_ARROW, and the other end of a copy. Both keep their file names
 * where they do not fit. */
DW_INLINE long dw_add_other_end(struct dw_str *out, long length, const char *separator,
				struct dw_str *other, long more)
{
	if (length + more + sizeof(DW_ARROW) - 1 > DW_STR_CHARS) {
		length = dw_strfit(out, out, DW_HALF_ROOM);
		dw_strfit(other, other, DW_HALF_ROOM);
	}
	return more > 0 ? dw_add(out, dw_add(out, length, separator), other->b) : length;
}

DW_INLINE long dw_name_closed_file(struct dw_fire *fire, struct dw_str *out)
{
	struct dw_closed_file *c =
		dw_task_storage(&dw_closed_files, bpf_get_current_task_btf(), false);

	if (!c || !c->mnt || (int)c->fd != dw_call_fd(fire, false) || fire->error == EBADF)
		return dw_add(out, 0, "");
	if (c->magic == PIPEFS_MAGIC || c->magic == SOCKFS_MAGIC)
		return dw_inode_name(out, c->magic == PIPEFS_MAGIC ? "pipe:[" : "socket:[",
				     c->inode);
	if (c->magic && c->name[0] != '/')
		return dw_add(out,
			      dw_add(out, 0, c->magic == ANON_INODE_FS_MAGIC ? "anon_inode:" : ""),
			      c->name);

	long length = dw_path(out, c->mnt, c->directory, fire->actor, DW_STR_MAX);

	return c->magic ? length : dw_add_names(out, length, dw_address(c->name), c->name_length);
}

/* close(2) gives the descriptor up even if it fails, unless seccomp has kept it from running. */
DW_INLINE bool dw_call_has_closed(struct dw_fire *fire)
{
	__u64 call = call_payload(fire)->call;

	return call & DW_CALL_RETURNED && dw_call_decoder(call) == DECODE_CLOSE &&
	       fire->error != EPERM && fire->error != ENOSYS;
}

/* D's `callfile`: what the descriptor of the running task's call is, or "". A copy has both ends.
 */
DW_ROUTINE long dw_call_file(struct dw_fire *fire, struct dw_str *out)
{
	if (!fire)
		return -1;
	if (dw_call_has_closed(fire))
		return dw_name_closed_file(fire, out);

	long length = dw_name_call_file(out, dw_call_find_file(fire, false), fire->actor);
	struct dw_str *to =
		dw_call_of(call_payload(fire)->call)->to_fd && length > 0 ? dw_scratch() : NULL;

	if (!to)
		return length;

	long more = dw_name_call_file(to, dw_call_find_file(fire, true), fire->actor);

	length = dw_add_other_end(out, length, DW_ARROW, to, more);
	dw_release(to);
	return length;
}

DW_INLINE long dw_name_sleepers_file(struct dw_fire *fire, struct dw_str *out, __u64 task,
				     bool second)
{
	__u64 file = dw_call_find_sleepers_file(fire, task, second);

	if (file)
		return dw_file_name(out, file, task);
	return dw_add_number(out, dw_add(out, 0, "descriptor "), dw_call_fd(fire, second), 10);
}

/* The same for a thread that sleeps in a call with a descriptor. A copy may wait for either end. */
DW_INLINE long dw_call_name_sleepers_files(struct dw_fire *fire, struct dw_str *out, __u64 task)
{
	long length = dw_name_sleepers_file(fire, out, task, false);

	if (!dw_call_of(call_payload(fire)->call)->to_fd)
		return length;

	struct dw_str *to = dw_scratch();

	if (!to)
		return dw_add(out, length, " or another");
	length = dw_add_other_end(out, length, " or ", to,
				  dw_name_sleepers_file(fire, to, task, true));
	dw_release(to);
	return length;
}
