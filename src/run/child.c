#include "run/child.h"

#include "base/arena.h"
#include "system/users.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* PATH is searched before tracing starts, or its failed look-ups would show as the command's. */
bool find_program(const char *name, char path[PATH_MAX])
{
	const char *set = getenv("PATH"), *list = set ? set : "/usr/local/bin:/usr/bin:/bin";
	struct stat st;

	snprintf(path, PATH_MAX, "%s", name);
	if (strchr(name, '/'))
		return access(path, F_OK) == 0;
	for (;; list++) {
		int length = (int)strcspn(list, ":");

		snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? list : ".", name);
		if (stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0)
			return true;
		list += length;
		if (!*list)
			return false;
	}
}

static _Noreturn void wait_and_exec(int gate, const char *path, char *const *argv)
{
	int error = become_invoking_user() < 0 ? errno : 0;
	char go;

	if (read(gate, &go, 1) != 1)
		_exit(0);
	if (!error) {
		execvp(path, argv);
		error = errno;
	}
	send(gate, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(127);
}

int child_adopt(struct child *c, pid_t pid, struct diag *d)
{
	c->pid = pid;
	c->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (c->pidfd < 0)
		return diag_fail(d, "cannot follow process %d: %s; check the pid with ps", pid,
				 strerror(errno));
	return 0;
}

int child_prepare(struct child *c, char *const *argv, struct diag *d)
{
	char path[PATH_MAX];
	int gate[2];

	if (!find_program(argv[0], path))
		return diag_fail(d, "cannot run '%s': no such program; check its name and PATH",
				 argv[0]);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return diag_fail(d, "cannot run '%s': %s", argv[0], strerror(errno));

	pid_t pid = fork();

	if (!pid) {
		close(gate[0]);
		wait_and_exec(gate[1], path, argv);
	}
	if (pid < 0)
		diag_set(d, false, "cannot run '%s': %s", argv[0], strerror(errno));
	close(gate[1]);
	*c = (struct child){ .pidfd = -1, .gate = gate[0], .is_ours = pid > 0, .name = argv[0] };
	memcpy(c->path, path, sizeof(path));
	return pid < 0 ? -1 : child_adopt(c, pid, d);
}

void child_release(struct child *c)
{
	c->is_released = c->is_ours && send(c->gate, "", 1, MSG_NOSIGNAL) == 1;
}

bool child_has_failed(struct child *c, struct diag *d)
{
	int error;

	if (!c->is_ours || recv(c->gate, &error, sizeof(error), MSG_DONTWAIT) != sizeof(error))
		return false;
	if (error == ENOENT)
		diag_set(d, false,
			 "cannot run '%s': the file exists, but its interpreter is missing; "
			 "see its first line, or run 'file' on it",
			 c->name);
	else
		diag_set(d, false, "cannot run '%s': %s; check that it is an executable program",
			 c->name, strerror(error));
	return true;
}

bool child_has_ended(const struct child *c)
{
	return poll(&(struct pollfd){ c->pidfd, POLLIN }, 1, 0) > 0;
}

int child_wait(struct child *c)
{
	if (!c->is_reaped && waitpid(c->pid, &c->status, 0) < 0)
		return -1;
	c->is_reaped = true;
	return WIFSIGNALED(c->status) ? 128 + WTERMSIG(c->status) : WEXITSTATUS(c->status);
}

void child_free(struct child *c)
{
	if (c->gate >= 0)
		close(c->gate);
	if (c->pidfd >= 0)
		close(c->pidfd);
	if (c->is_ours && !c->is_released)
		child_wait(c);
	*c = NO_CHILD;
}
