/* work crash STEP... - a step is SYSCTL=VALUE, or NAME:HOW:END for a crash.
 *
 * END is what the kernel must do: "core", "none", or "lives". So a case compares dwatch's verdict
 * with the real outcome. */
#include "work/victim.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const char *name;

static void make_directory(mode_t mode)
{
	must(mkdir(name, 0));
	must(chmod(name, mode));
	must(chdir(name));
}

static void become_dumpable_nobody(void)
{
	become_nobody();
	prctl(PR_SET_DUMPABLE, 1);
}

static void plain(void)
{
	make_directory(0777);
}

static void ignoring(void)
{
	signal(SIGQUIT, SIG_IGN);
	raise(SIGQUIT);
	_exit(0);
}

static void catching(void)
{
	set_handler(SIGSEGV, exit_quietly);
	touch_nothing();
}

static void blocking(void)
{
	block_signal(SIGQUIT);
	raise(SIGQUIT);
	_exit(0);
}

static void undumpable(void)
{
	prctl(PR_SET_DUMPABLE, 0);
}

static void ids_changed_back(void)
{
	must(seteuid(NOBODY));
	must(seteuid(0));
}

static void faulting_anyway(void)
{
	undumpable();
	signal(SIGSEGV, SIG_IGN);
	block_signal(SIGSEGV);
	touch_nothing();
}

static void signal_self_then_fault(void)
{
	kill(1, SIGQUIT);
	touch_nothing();
}

static void as_init(void)
{
	must(unshare(CLONE_NEWPID));
	must_die(victim("INIT", signal_self_then_fault), SIGSEGV);
	_exit(0);
}

static void limit_0(void)
{
	set_limit(RLIMIT_CORE, 0, 0);
}

static void limit_1(void)
{
	set_limit(RLIMIT_CORE, 1, 1);
}

static void limit_below_page(void)
{
	set_limit(RLIMIT_CORE, getpagesize() - 1, RLIM_INFINITY);
}

static void small_limit(void)
{
	plain();
	set_limit(RLIMIT_CORE, 4UL * getpagesize(), RLIM_INFINITY);
}

static void small_files(void)
{
	plain();
	set_limit(RLIMIT_FSIZE, 20000, RLIM_INFINITY);
}

static void set_id(void)
{
	plain();
	become_nobody();
}

static void unwritable(void)
{
	make_directory(0755);
	become_dumpable_nobody();
}

static void by_group(void)
{
	make_directory(0070);
	must(chown(".", 0, 77));
	must(setgroups(1, &(gid_t){ 77 }));
	must(setuid(NOBODY));
	prctl(PR_SET_DUMPABLE, 1);
}

static void removed(void)
{
	char path[256];

	plain();
	snprintf(path, sizeof(path), "../%s", name);
	must(rmdir(path));
}

static void directory_in_the_way(void)
{
	plain();
	must(mkdir("core", 0777));
}

static void file_in_the_way(void)
{
	make_directory(01777);
	must(creat("core", 0666));
	become_dumpable_nobody();
}

static void in_chroot(void)
{
	plain();
	must(chroot("."));
}

/* The workload has a mount namespace of its own, which outlives the crash. */
static void mount_and_enter(unsigned long flags, const char *options)
{
	must(mkdir(name, 0777));
	must(mount("tmpfs", name, "tmpfs", flags, options));
	must(chdir(name));
}

static void read_only(void)
{
	mount_and_enter(MS_RDONLY, "");
}

static void nearly_full(void)
{
	mount_and_enter(0, "size=16k");
}

static void out_of_inodes(void)
{
	mount_and_enter(0, "nr_inodes=1");
}

static void hidden_tmp(void)
{
	must(mount("tmpfs", "/tmp", "tmpfs", MS_RDONLY, ""));
}

static void unreadable(void)
{
	become_dumpable_nobody();
	execl("./secret", "secret", "abort", NULL);
}

WORKLOAD(abort)
{
	abort();
}

/* clang-format off */
#define WAY(how) { #how, how }
/* clang-format on */

static const struct way {
	const char *name;
	void (*prepare)(void);
} ways[] = {
	WAY(as_init),
	WAY(blocking),
	WAY(by_group),
	WAY(catching),
	WAY(directory_in_the_way),
	WAY(faulting_anyway),
	WAY(file_in_the_way),
	WAY(hidden_tmp),
	WAY(ids_changed_back),
	WAY(ignoring),
	WAY(in_chroot),
	WAY(limit_0),
	WAY(limit_1),
	WAY(limit_below_page),
	WAY(nearly_full),
	WAY(out_of_inodes),
	WAY(plain),
	WAY(read_only),
	WAY(removed),
	WAY(set_id),
	WAY(small_files),
	WAY(small_limit),
	WAY(undumpable),
	WAY(unreadable),
	WAY(unwritable),
};

static const char *how;

static void prepare_and_abort(void)
{
	prctl(PR_SET_DUMPABLE, 1);
	set_limit(RLIMIT_CORE, RLIM_INFINITY, RLIM_INFINITY);
	for (size_t i = 0; i < sizeof(ways) / sizeof(ways[0]); i++) {
		if (strcmp(ways[i].name, how) == 0) {
			ways[i].prepare();
			abort();
		}
	}
	_exit(2);
}

/* dwatch reads the sysctls a moment after the crash, so they must not change before its line. */
static void await_line(pid_t pid)
{
	char wanted[32], text[65536];

	snprintf(wanted, sizeof(wanted), " pid %d (", pid);
	for (;; sleep_ms(5)) {
		int fd = (int)must(open("out", O_RDONLY));
		size_t length = must(read(fd, text, sizeof(text)));

		close(fd);
		if (memmem(text, length, wanted, strlen(wanted)))
			return;
	}
}

static pid_t crash(char *step)
{
	int status;

	name = strsep(&step, ":");
	how = strsep(&step, ":");

	pid_t pid = victim(name, prepare_and_abort);

	must(waitpid(pid, &status, 0));

	const char *end = !status		 ? "lives"
			  : !WIFSIGNALED(status) ? "fails"
			  : WCOREDUMP(status)	 ? "core"
						 : "none";

	if (!step || strcmp(end, step) != 0) {
		fprintf(stderr, "%s: the kernel's outcome is '%s'\n", name, end);
		exit(99);
	}
	return pid;
}

WORKLOAD(crash)
{
	pid_t last = 0;

	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(chmod(".", 0755));
	for (; *args; args++) {
		char step[512], path[600], line[600];

		snprintf(step, sizeof(step), "%s", *args);

		char *value = strchr(step, '=');

		if (!value) {
			last = crash(step);
			continue;
		}
		if (last)
			await_line(last);
		*value++ = '\0';
		snprintf(path, sizeof(path), "/proc/sys/%s", step);
		snprintf(line, sizeof(line), "%s\n", value); /* an empty write would set nothing */
		write_text(path, line);
	}
	/* Its mounts go when it does. */
	if (last)
		await_line(last);
}

/* work crash_together COUNT - quits that many children while dwatch, the parent, cannot read. */
WORKLOAD(crash_together)
{
	pid_t group = 0;

	set_limit(RLIMIT_CORE, 0, 0);
	signal(SIGQUIT, SIG_DFL);
	for (long left = number_arg(args[0]); left > 0; left--) {
		pid_t child = (pid_t)must(fork());

		if (!child) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			for (;;)
				pause();
		}
		must(setpgid(child, group));
		group = group ? group : child;
	}
	must(kill(getppid(), SIGSTOP));
	await_state(getppid(), 'T');
	kill(-group, SIGQUIT);
	while (wait(NULL) > 0)
		continue;
	must(kill(getppid(), SIGCONT));
}
