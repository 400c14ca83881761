#include "hook/task_iterator.h"

#include "system/file.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

int task_iterator_link(struct hooks *h, const char *program, struct diag *d)
{
	int link = bpf_link_create(hooks_program_fd(h, program), 0, BPF_TRACE_ITER, NULL);

	if (link < 0)
		return diag_unsupported(d,
					"the kernel will not list its threads: %s; see whether it "
					"is locked down",
					strerror(errno));
	hooks_keep(h, link);
	return link;
}

/* The programs write nothing, so a read returns only at the end or at a pause. */
enum task_walk task_iterator_resume(int walk)
{
	char nothing;

	if (read(walk, &nothing, 1) >= 0)
		return TASK_WALK_DONE;
	return errno == EAGAIN ? TASK_WALK_PAUSED : TASK_WALK_FAILED;
}

bool task_iterator_finish(int walk)
{
	enum task_walk result;

	while ((result = task_iterator_resume(walk)) == TASK_WALK_PAUSED)
		continue;
	close_fd(&walk);
	return result == TASK_WALK_DONE;
}
