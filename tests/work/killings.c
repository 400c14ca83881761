/* Every way to die of a signal, and some ways not to. Each checks the status that wait(2) gives. */
#include "work/victim.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

static pid_t target;
static int target_signal;

static void send_and_leave(void)
{
	prctl(PR_SET_NAME, "sender");
	kill(target, target_signal);
	_exit(0);
}

/* The sender is gone when this returns. */
static void send_from(const char *name, pid_t pid, int signal)
{
	target = pid;
	target_signal = signal;
	must_die(victim(name, send_and_leave), 0);
}

static void unblock(int signal)
{
	unblock_signal(SIGTERM);
	unblock_signal(SIGRTMIN);
	for (;;)
		pause();
}

static void block_until_told(void)
{
	block_signal(SIGTERM);
	block_signal(SIGRTMIN);
	set_handler(SIGUSR1, unblock);
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void catch_and_raise(void)
{
	set_handler(SIGINT, raise_again);
}

static void fault_and_raise(void)
{
	set_handler(SIGSEGV, raise_again);
	touch_nothing();
}

static void wait_and_raise(void)
{
	sigset_t awaited = block_signal(SIGTERM);

	send_from("AWAITED", getpid(), SIGTERM);
	must(sigwaitinfo(&awaited, NULL));
	unblock_signal(SIGTERM);
	raise(SIGTERM);
}

static void catch_term(void)
{
	set_handler(SIGTERM, exit_quietly);
	signal(SIGHUP, SIG_IGN);
}

static void exit_137(void)
{
	_exit(137);
}

WORKLOAD(kill_every_way)
{
	pid_t pid;

	kill(pid = victim("KILL", NULL), SIGKILL);
	must_die(pid, SIGKILL);
	pid = victim("TGKILL", NULL);
	tgkill(pid, pid, SIGUSR2);
	must_die(pid, SIGUSR2);
	sigqueue(pid = victim("QUEUE", NULL), SIGSEGV, (union sigval){ 0 });
	must_die(pid, SIGSEGV);
	pid = victim("PIDFD", NULL);
	syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, pid, 0), SIGHUP, NULL, 0);
	must_die(pid, SIGHUP);

	for (int i = 0; i < 2; i++) {
		int number = i ? SIGRTMIN : SIGTERM;

		pid = victim(i ? "REAL_TIME" : "BLOCKED", block_until_told);
		send_from(i ? "RT_EARLY" : "EARLY", pid, number);
		send_from("LATE", pid, number);
		kill(pid, SIGUSR1);
		must_die(pid, number);
	}
	kill(pid = victim("STOPPED", NULL), SIGSTOP);
	await_state(pid, 'T');
	send_from("WHILE_STOPPED", pid, SIGTERM);
	kill(pid, SIGCONT);
	must_die(pid, SIGTERM);
	kill(pid = victim("TIDY", catch_and_raise), SIGINT);
	must_die(pid, SIGINT);
	must_die(victim("BACKTRACE", fault_and_raise), SIGSEGV);
	must_die(victim("WAITER", wait_and_raise), SIGTERM);

	kill(pid = victim("SURVIVOR", catch_term), SIGHUP);
	kill(pid, SIGTERM);
	must_die(pid, 0);
	waitpid(victim("EXITS", exit_137), NULL, 0);
}

WORKLOAD(kill_with_each_signal)
{
	int count = 0;

	for (int number = 1; number <= SIGRTMAX; number++) {
		if ((number >= SIGCHLD && number <= SIGURG) || number == SIGWINCH ||
		    (number > SIGSYS && number < SIGRTMIN))
			continue;

		pid_t pid = victim("LAST", NULL);

		kill(pid, number);
		must_die(pid, number);
		count++;
	}
	tell("KILLED", "%d", count);
}

static void write_to_constant(void)
{
	char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	tell("PAGE", "%p", page);
	*(volatile char *)page = 1;
}

static void read_past_end(void)
{
	volatile char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);

	_exit(*page);
}

static void write_to_nobody(void)
{
	int ends[2];

	must(pipe(ends));
	close(ends[0]);
	must(write(ends[1], "x", 1));
}

static void write_too_much(void)
{
	int fd = memfd_create("big", 0);

	set_limit(RLIMIT_FSIZE, 1000, 1000);
	must(pwrite(fd, "x", 1, 2000));
}

static void spin(void)
{
	for (;;)
		clock_ns();
}

/* A limit of 0 is passed at the first tick. */
static void pass_soft_limit(void)
{
	set_limit(RLIMIT_CPU, 0, 100);
	spin();
}

static void pass_hard_limit(void)
{
	set_limit(RLIMIT_CPU, 0, 0);
	spin();
}

static void break_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_kill, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }));
	kill(getpid(), 0);
}

static void break_strict_mode(void)
{
	must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	getppid();
}

static void set_alarm(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 5000 }, NULL);
}

static void set_timer(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	timer_t timer;

	must(timer_create(CLOCK_MONOTONIC, &event, &timer));
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 5000000 }, NULL);
}

static int terminal;

static void take_terminal(void)
{
	must(setsid());
	must(ioctl(open(ptsname(terminal), O_RDWR), TIOCSCTTY, 0));
}

static void die_with_parent(void)
{
	prctl(PR_SET_PDEATHSIG, SIGUSR2);
}

static void leave_orphan(void)
{
	victim("ORPHAN", die_with_parent);
	_exit(0);
}

static void trace_and_leave(void)
{
	must(ptrace(PTRACE_SEIZE, victim("TRACEE", NULL), 0, PTRACE_O_EXITKILL));
	_exit(0);
}

static void lead_and_leave(void)
{
	take_terminal();
	victim("FOLLOWER", NULL);
	_exit(0);
}

static void end_namespace(void)
{
	must(unshare(CLONE_NEWPID));

	pid_t init = victim("INIT", catch_term), inmate = victim("INMATE", NULL);

	kill(init, SIGTERM);
	must_die(inmate, SIGKILL);
	must_die(init, 0);
	_exit(0);
}

WORKLOAD(die_every_way)
{
	must_die(victim("FAULT", touch_nothing), SIGSEGV);
	must_die(victim("CONSTANT", write_to_constant), SIGSEGV);
	must_die(victim("BUS", read_past_end), SIGBUS);
	must_die(victim("PIPE", write_to_nobody), SIGPIPE);
	must_die(victim("FILE_SIZE", write_too_much), SIGXFSZ);
	must_die(victim("SOFT", pass_soft_limit), SIGXCPU);
	must_die(victim("HARD", pass_hard_limit), SIGKILL);
	must_die(victim("FILTER", break_filter), SIGSYS);
	must_die(victim("STRICT", break_strict_mode), SIGKILL);
	must_die(victim("ALARM", set_alarm), SIGALRM);
	must_die(victim("TIMER", set_timer), SIGUSR1);
	must_die(victim("OWNER", end_namespace), 0);

	terminal = (int)must(posix_openpt(O_RDWR | O_NOCTTY));
	must(unlockpt(terminal));

	pid_t typed_at = victim("TYPED_AT", take_terminal);

	must(write(terminal, "\003", 1));
	must_die(typed_at, SIGINT);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	must_die(victim("PARENT", leave_orphan), 0);
	must_die(-1, SIGUSR2);
	must_die(victim("TRACER", trace_and_leave), 0);
	must_die(-1, SIGKILL);
	must_die(victim("LEADER", lead_and_leave), 0);
	must_die(-1, SIGHUP);
}

static void spin_in_real_time(void)
{
	set_limit(RLIMIT_RTTIME, 20000, 20000);
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	spin();
}

WORKLOAD(die_in_real_time)
{
	must_die(victim("REAL_TIME", spin_in_real_time), SIGKILL);
}

/* SIGUSR1 makes it take a SIGTERM that was sent before it was ready. */
WORKLOAD(doomed)
{
	block_until_told();
	raise(SIGTERM);
	say_ready();
	pause();
}

static const char *cgroup;

static void cgroup_write(const char *file, const char *text)
{
	char path[512];

	snprintf(path, sizeof(path), "%s/%s", cgroup, file);
	write_text(path, text);
}

static void join_cgroup(void)
{
	cgroup_write("inner/cgroup.procs", "0");
}

/* The cgroup has a child, "inner", which is where the victims are. */
WORKLOAD(kill_cgroup)
{
	cgroup = args[0];

	pid_t pid = victim("MEMBER", join_cgroup);

	cgroup_write("cgroup.kill", "1");
	must_die(pid, SIGKILL);
}

static void use_all_memory(void)
{
	write_text("/proc/self/oom_score_adj", "1000");
	if (cgroup)
		join_cgroup();
	for (;;)
		must(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED
			     ? -1
			     : 0);
}

/* In that cgroup; without one, until the machine has none left. */
WORKLOAD(hog)
{
	cgroup = args[1];
	must_die(victim(args[0], use_all_memory), SIGKILL);
}
