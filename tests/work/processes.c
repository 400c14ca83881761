/* Births, execs, exits, and signals that kill nobody. */
#include "work/victim.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>

#define SELF "/proc/self/exe"

WORKLOAD(leave)
{
	_exit((int)number_arg(args[0]));
}

static void *outlive_leader(void *leader)
{
	pthread_join(*(pthread_t *)leader, NULL);
	exit(7);
}

static void *return_at_once(void *unused)
{
	return NULL;
}

static void leave_to_worker(void)
{
	static pthread_t leader, worker;

	pthread_create(&worker, NULL, return_at_once, NULL);
	pthread_join(worker, NULL);
	leader = pthread_self();
	pthread_create(&worker, NULL, outlive_leader, &leader);
	pthread_exit(NULL);
}

static void exec_by_path(void)
{
	prctl(PR_SET_NAME, "caller");
	execl("/no/such/program", "x", NULL);
	execl(untouched("/no/such/page", sizeof("/no/such/page")), "x", NULL);
	execl(untouched(SELF, sizeof(SELF)), "first", "leave", "3", "", "two words", NULL);
}

static void exec_by_directory(void)
{
	char *argv[] = { "second", "leave", "4", NULL };

	syscall(SYS_execveat, open("/proc/self", O_PATH), "exe", argv, environ, 0);
}

static void exec_from_memory(void)
{
	char *argv[] = { "third", "leave", "5", NULL };
	int fd = (int)must(memfd_create("program", 0));

	must(sendfile(fd, open(SELF, O_RDONLY), NULL, 1 << 30));
	fexecve(fd, argv, environ);
}

static void exec_same_name(void)
{
	prctl(PR_SET_NAME, "exe");
	execl(SELF, "same", "leave", "6", NULL);
}

WORKLOAD(lives)
{
	tell("PARENT", "%d", getpid());
	waitpid(victim("THREADED", leave_to_worker), NULL, 0);
	waitpid(victim("FIRST", exec_by_path), NULL, 0);
	waitpid(victim("SECOND", exec_by_directory), NULL, 0);
	waitpid(victim("THIRD", exec_from_memory), NULL, 0);
	waitpid(victim("SAME", exec_same_name), NULL, 0);

	pid_t killed = victim("KILLED", NULL);

	kill(killed, SIGTERM);
	must_die(killed, SIGTERM);
}

static void ignore_hangup(void)
{
	signal(SIGHUP, SIG_IGN);
}

static void signal_parent(void)
{
	kill(getppid(), SIGUSR1);
	_exit(0);
}

WORKLOAD(signals)
{
	pid_t deaf = victim("DEAF", ignore_hangup);
	sigset_t awaited = block_signal(SIGUSR1);

	kill(deaf, SIGHUP);
	kill(deaf, SIGKILL);
	must_die(deaf, SIGKILL);
	must_die(victim("SENDER", signal_parent), 0);
	must(sigwaitinfo(&awaited, NULL));

	struct signalfd_siginfo taken[2];

	sigaddset(&awaited, SIGUSR2);
	block_signal(SIGUSR2);
	must_die(victim("LATER", signal_parent), 0);
	raise(SIGUSR2);
	must(read((int)must(signalfd(-1, &awaited, 0)), taken, sizeof(taken)));
}

/* A daemon that was there before the watch. */
WORKLOAD(linger)
{
	say_ready();
	pause();
}
