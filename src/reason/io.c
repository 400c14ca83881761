/* Errors of input and output that no disk has caused. */
#include "reason/explainers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <sys/stat.h>

#define PTY_MASTER makedev(TTYAUX_MAJOR, 2)

bool stale_handle(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].at;

	if (f->call->classes & CALL_OPENS && f->call->fd)
		return say(r, "the file of that handle has been deleted");
	return n && (n->is.magic == NFS_SUPER_MAGIC || n->is.magic == FUSE_SUPER_MAGIC) &&
	       say(r, "the server of %s no longer knows a file that this machine still refers to",
		   mount_words(f, n));
}

bool terminal_error(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;

	if (!n || !S_ISCHR(n->is.mode))
		return false;

	dev_t device = device_number(n->is.special_device);
	bool reads = f->call->classes & CALL_READS;

	if (device == PTY_MASTER)
		return reads && say(r, "every process has closed the terminal of this pty master");
	if (n->is.magic == DEVPTS_SUPER_MAGIC && !n->is.links)
		return say(r, "the terminal has hung up: its pty master is closed");
	return (n->is.magic == DEVPTS_SUPER_MAGIC || major(device) == TTY_MAJOR ||
		major(device) == TTYAUX_MAJOR) &&
	       f->state->is_in_background &&
	       say(r, "it is in the background of its terminal, and cannot be stopped for that: it "
		      "ignores or blocks the signal, or its process group is orphaned");
}

bool fuse_error(const struct failed_call *f, struct reason *r)
{
	each_walk(w, f) if (w->at->is.magic == FUSE_SUPER_MAGIC) return say(
		r, "the server of %s %s", mount_words(f, w->at),
		f->state->error == EIO ? "gave that error, or a bad reply"
				       : "has ended, or its connection was aborted");
	return false;
}

bool fifo_without_reader(const struct failed_call *f, struct reason *r)
{
	const struct walk_node *n = f->walks[0].file;

	if (n && S_ISSOCK(n->is.mode))
		return say(r, "%s is a socket, which takes connect(2)", n->path);
	return n && S_ISFIFO(n->is.mode) && open_flags(f) & O_NONBLOCK &&
	       say(r, "%s is a FIFO, and nobody has it open for reading", n->path);
}
