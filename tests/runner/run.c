/* Starts dwatch and the workload of one case, in the right order and without sleeping on luck. */
#include "runner/case.h"

#include "system/file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LATE_EVENTS (10 * NS_PER_SEC) /* how long after the workload an expected line may come */
#define POLL_US 10000
#define SHOWN 3000
#define RUNNING (-1)

struct process {
	pid_t pid;
	int status; /* as a shell gives it, or RUNNING */
};

static uint64_t deadline;

pid_t must_fork(void)
{
	pid_t pid = fork();

	if (pid >= 0)
		return pid;
	perror("runner: fork");
	_exit(2);
}

static void redirect(int fd, const char *path, int flags)
{
	dup2(open(path, flags | O_CLOEXEC, 0666), fd);
}

/* With a gate, it waits for a byte there first. */
static struct process start(const char *command, const char *out, const char *err, int gate)
{
	struct process p = { must_fork(), RUNNING };
	char go;

	if (p.pid)
		return p;
	setpgid(0, 0);
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
	signal(SIGPIPE, SIG_DFL);
	redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
	redirect(STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_APPEND);
	redirect(STDERR_FILENO, err, O_WRONLY | O_CREAT | O_APPEND);
	if (gate < 0 || read(gate, &go, 1) == 1)
		execl("/bin/sh", "sh", "-c", command, NULL);
	_exit(127);
}

static bool is_running(struct process *p)
{
	int status;

	if (p->status == RUNNING && waitpid(p->pid, &status, WNOHANG) > 0)
		p->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return p->status == RUNNING;
}

static bool pause_briefly(void)
{
	usleep(POLL_US);
	return now_ns() < deadline;
}

static int finish(struct process *p)
{
	while (is_running(p) && pause_briefly())
		continue;
	return p->status;
}

static void end_group(struct process *p)
{
	if (p->pid > 0) {
		kill(-p->pid, SIGKILL);
		deadline = MAX(deadline, now_ns() + NS_PER_SEC);
		finish(p);
	}
}

static bool file_has(const char *path, const char *text)
{
	CLEANUP(buf_free) struct buf content = { 0 };

	file_read(path, SIZE_MAX - 1, &content);
	return strstr(buf_text(&content), text);
}

static bool await(struct process *p, const char *path, const char *text)
{
	while (!file_has(path, text) && is_running(p) && pause_briefly())
		continue;
	return file_has(path, text);
}

static void set_number(const char *name, int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", value);
	setenv(name, text, 1);
}

static void run_all(const struct test *t, const char *verb, struct buf *problems)
{
	vec_each(s, &t->steps) {
		if (!streq(s->verb, verb))
			continue;

		struct process p = start(s->text, "log", "log", -1);

		if (finish(&p) != 0)
			buf_printf(problems, "  status %d from: %s %s\n", p.status, verb, s->text);
	}
}

static void await_expected(const struct test *t, struct process *dwatch)
{
	CLEANUP(buf_free) struct buf unmet = { 0 };
	uint64_t end = now_ns() + LATE_EVENTS;

	do {
		unmet.length = 0;
		test_judge(t, &unmet);
	} while (unmet.length && now_ns() < end && is_running(dwatch) && pause_briefly());
}

/* The workload exists before dwatch does, so that -p "$PID" can name it. */
static struct process watch(const struct test *t, struct process *workload, struct buf *problems)
{
	CLEANUP(buf_free) struct buf command = { 0 };
	const char *provoke = test_step(t, "provoke");
	int gate[2];

	if (pipe2(gate, O_CLOEXEC) < 0)
		_exit(2);
	*workload = start(provoke ? provoke : ":", "log", "log", gate[0]);
	set_number("PID", workload->pid);
	buf_printf(&command, "echo $$ >dwatch.pid; exec dwatch %s", test_step(t, "watch"));

	struct process dwatch = start(buf_text(&command), "out", "err", -1);

	if (!await(&dwatch, "err", "INFO Watching") || write(gate[1], "", 1) != 1)
		buf_printf(problems, "  dwatch never got ready\n");
	else if (finish(workload) != 0)
		buf_printf(problems, "  status %d from: provoke %s\n", workload->status, provoke);
	else
		await_expected(t, &dwatch);
	if (is_running(&dwatch))
		kill(dwatch.pid, SIGINT);
	return dwatch;
}

static void show(const char *file, struct buf *problems)
{
	CLEANUP(buf_free) struct buf content = { 0 };

	file_read(file, SHOWN, &content);
	if (content.length)
		buf_printf(problems, "  --- %s\n%s\n", file, buf_text(&content));
}

/* "COMMAND => PATTERN": bad input gets one message and status 1, and starts nothing. */
static void expect_refusal(const char *text, struct buf *problems)
{
	const char *arrow = strstr(text, " =>");
	char *command = strndup(text, arrow ? (size_t)(arrow - text) : 0);
	const char *pattern = arrow ? arrow + 3 + strspn(arrow + 3, " \n") : "(";

	unlink("refusal");
	unlink("printed");

	struct process p = start(command, "printed", "refusal", -1);

	if (finish(&p) != 1 || count_matches("refusal", "^dwatch: ") != 1 ||
	    count_matches("refusal", pattern) < 1 || count_matches("refusal", "^INFO Watch") ||
	    count_matches("printed", "^")) {
		buf_printf(problems, "  status %d from: refuse %s\n", p.status, text);
		show("refusal", problems);
	}
	end_group(&p);
	free(command);
}

static void set_up_directory(void)
{
	char *here = getcwd(NULL, 0), truth[64];

	chmod(".", 0777);
	snprintf(truth, sizeof(truth), "%s/truth", here);
	close(creat(truth, 0666));
	chmod(truth, 0666);
	setenv("TRUTH", truth, 1);
	setenv("HERE", here, 1);
	setenv("LC_ALL", "C", 1);
	unsetenv("SUDO_UID");
	free(here);
}

void test_run(const struct test *t, struct patience patience, struct buf *problems)
{
	const char *status = test_step(t, "status");
	struct process before = { 0 }, workload = { 0 }, subject = { 0 };

	deadline = now_ns() + patience.for_case * NS_PER_SEC;
	set_up_directory();
	run_all(t, "setup", problems);
	if (test_step(t, "before")) {
		before = start(test_step(t, "before"), "before", "log", -1);
		set_number("BEFORE", before.pid);
		if (!await(&before, "before", "ready"))
			buf_printf(problems, "  'before' never said that it was ready\n");
	}
	if (patience.for_dwatch)
		deadline = now_ns() + patience.for_dwatch * NS_PER_SEC;
	if (!problems->length && (test_step(t, "watch") || test_step(t, "run"))) {
		subject = test_step(t, "watch") ? watch(t, &workload, problems)
						: start(test_step(t, "run"), "out", "err", -1);
		if (finish(&subject) != (status ? strtol(status, NULL, 10) : 0))
			buf_printf(problems, "  status %d (-1 is a timeout)\n", subject.status);
		test_judge(t, problems);
	}
	if (!problems->length)
		run_all(t, "check", problems);
	vec_each(s, &t->steps)
		if (streq(s->verb, "refuse"))
			expect_refusal(s->text, problems);
	end_group(&subject);
	end_group(&workload);
	end_group(&before);
	deadline = now_ns() + DEFAULT_TIMEOUT * NS_PER_SEC;
	run_all(t, "cleanup", problems);
	for (const char *const *f = (const char *[]){ "out", "err", "log", "truth", NULL };
	     problems->length && *f; f++)
		show(*f, problems);
}
