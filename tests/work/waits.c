/* Waits that are hard to judge: in crowds, with timeouts, under nested quotas, or very long. */
#include "work/sched.h"

#include <sys/time.h>

#define HOUR 3600

static void start_idle_threads(long count)
{
	while (count-- > 0)
		start_small_thread(rest_thread, NULL);
}

static pthread_mutex_t ring[128];
static pthread_barrier_t all_hold;
static long ring_length;
static _Atomic pid_t ring_tids[128];

static void *lock_own_and_next(void *place)
{
	long at = (long)place;

	ring_tids[at] = gettid();
	pthread_mutex_lock(&ring[at]);
	pthread_barrier_wait(&all_hold);
	pthread_mutex_lock(&ring[(at + 1) % ring_length]);
	return NULL;
}

/* crowded_deadlock IDLE LENGTH: a cycle of LENGTH threads stands between two halves of a crowd. */
WORKLOAD(crowded_deadlock)
{
	pthread_t thread;

	ring_length = number_arg(args[1]);
	pthread_barrier_init(&all_hold, NULL, (unsigned)ring_length + 1);
	start_idle_threads(number_arg(args[0]) / 2);
	for (long i = 0; i < ring_length; i++)
		must(-pthread_create(&thread, NULL, lock_own_and_next, (void *)i));
	pthread_barrier_wait(&all_hold);
	for (long i = 0; i < ring_length; i++)
		await_call(ring_tids[i], SYS_futex);
	start_idle_threads(number_arg(args[0]) / 2);
	say_ready();
	rest();
}

/* lock_queue COUNT: that many processes queue for a lock, whose taker has left it to HEIR under a
 * high descriptor. */
WORKLOAD(lock_queue)
{
	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4096, 4096 }));

	int low = (int)must(creat("lock", 0600)), fd = (int)must(dup2(low, 3000));
	pid_t pid = spawn("TAKER");

	if (!pid)
		_exit(flock(fd, LOCK_EX));
	waitpid(pid, NULL, 0);
	close(low);
	if (!spawn("HEIR"))
		rest();
	close(fd);
	for (long i = number_arg(args[0]); i > 0; i--) {
		if (!(pid = spawn("WAITER")))
			lock_whole("lock");
		await_call(pid, SYS_flock);
	}
	say_ready();
	rest();
}

static void do_nothing(int signal)
{
}

static void handle(int signal, int flags)
{
	must(sigaction(signal, &(struct sigaction){ .sa_handler = do_nothing, .sa_flags = flags },
		       NULL));
}

static void set_alarm(void)
{
	handle(SIGALRM, 0);
	alarm(HOUR);
}

static void set_posix_timer(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	timer_t timer;

	handle(SIGUSR1, 0);
	must(timer_create(CLOCK_MONOTONIC, &event, &timer));
	must(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_sec = HOUR }, NULL));
}

/* Neither timer would end a wait: one is not set, and the other's signal restarts the call. */
static void set_idle_timers(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	timer_t timer;

	handle(SIGUSR1, 0);
	must(timer_create(CLOCK_MONOTONIC, &event, &timer));
	handle(SIGALRM, SA_RESTART);
	alarm(HOUR);
}

static pid_t only_child(pid_t parent)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", parent, parent);
	for (;; sleep_ms(2)) {
		char text[128] = "";
		int fd = (int)must(open(path, O_RDONLY));

		must(read(fd, text, sizeof(text) - 1));
		close(fd);
		if (text[0])
			return (pid_t)strtol(text, NULL, 10);
	}
}

/* A parent waits for its child NAME, which sets a timer and waits for the parent's file lock. */
static void cycle_on_file(const char *name, void (*set_timer)(void))
{
	pid_t parent = spawn("PARENT");

	if (!parent) {
		lock_range(name);
		if (!spawn(name)) {
			set_timer();
			lock_range(name);
		}
		wait(NULL);
	}
	await_call(parent, SYS_wait4);
	await_call(only_child(parent), SYS_fcntl);
}

/* The same with a PI futex. */
static void cycle_on_futex(const char *name, const struct timespec *deadline)
{
	pid_t parent = spawn("PARENT");

	if (!parent) {
		int *word = held_futex();

		if (!spawn(name))
			must(syscall(SYS_futex, word, FUTEX_LOCK_PI, 0, deadline, NULL, 0));
		wait(NULL);
	}
	await_call(parent, SYS_wait4);
	await_call(only_child(parent), SYS_futex);
}

/* Five cycles, of which the three whose child is TIMED_... will end by themselves. */
WORKLOAD(timed_cycles)
{
	cycle_on_file("TIMED_ALARM", set_alarm);
	cycle_on_file("TIMED_POSIX", set_posix_timer);
	cycle_on_futex("TIMED_PI", &(struct timespec){ time(NULL) + HOUR });
	cycle_on_file("DEAD_FILE", set_idle_timers);
	cycle_on_futex("DEAD_PI", NULL);
	say_ready();
	rest();
}

static void spin_until_throttled(const char *directory, long times)
{
	long goal = times_throttled(directory) + times;

	while (times_throttled(directory) < goal)
		continue;
}

/* nested_quotas OUTER INNER BESIDE: a process in INNER is held up by its own quota, under the name
 * BY_INNER; then by OUTER's, which a neighbour uses up, as BY_OUTER; then as BY_INNER again. */
WORKLOAD(nested_quotas)
{
	const char *outer = args[0], *inner = args[1], *beside = args[2];
	pid_t pid;

	pin();
	set_quota(outer, "20000");
	for (int round = 0; round < 3; round++) {
		bool by_outer = round == 1;
		pid_t neighbour = by_outer ? spawn("NEIGHBOUR") : -1;

		if (!neighbour) {
			put(beside, "cgroup.procs", "0");
			spin(HOUR * 1000L);
		}
		set_quota(inner, by_outer ? "20000" : "3000");
		if (!(pid = spawn("STARTING"))) {
			put(inner, "cgroup.procs", "0");
			spin_until_throttled(by_outer ? outer : inner, 2);
			prctl(PR_SET_NAME, by_outer ? "BY_OUTER" : "BY_INNER");
			spin_until_throttled(by_outer ? outer : inner, 3);
			_exit(0);
		}
		waitpid(pid, NULL, 0);
		if (by_outer)
			end(neighbour);
	}
}

static void set_fifo(int priority)
{
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority }));
}

static long long turns_end;

static void *take_turns(void *unused)
{
	for (long long now; (now = clock_ns()) < turns_end; sched_yield())
		while (clock_ns() < now + 150000)
			continue;
	return NULL;
}

/* A process whose two threads pass the CPU back and forth for MS, once it gets that CPU. */
static void spawn_pair(const char *name, int priority, long ms)
{
	pthread_t thread;

	if (spawn(name))
		return;
	set_fifo(priority);
	turns_end = clock_ns() + ms * NS_PER_MS;
	must(-pthread_create(&thread, NULL, take_turns, NULL));
	take_turns(NULL);
	_exit(0);
}

/* VICTIM waits once for its CPU: 240 ms behind EARLY, and then 60 ms behind LATE, in some hundreds
 * of turns each. All start at the priority of this process, and run in the order of their own. */
WORKLOAD(long_wait)
{
	pin();
	set_fifo(5);
	spawn_pair("EARLY", 4, 240);
	spawn_pair("LATE", 3, 60);
	if (!spawn("VICTIM")) {
		set_fifo(2);
		_exit(0);
	}
	while (wait(NULL) > 0)
		continue;
}

/* VICTIM waits for its CPU behind REAPED, which nobody waits for when it ends. */
WORKLOAD(reaped_runner)
{
	signal(SIGCHLD, SIG_IGN);
	pin();
	set_fifo(5);
	if (!spawn("REAPED")) {
		set_fifo(4);
		spin(150);
		_exit(0);
	}
	if (!spawn("VICTIM")) {
		set_fifo(2);
		_exit(0);
	}
	wait(NULL);
}

/* For a `before` step: HOG keeps VICTIM off the last CPU for good. */
WORKLOAD(starve)
{
	cpu_set_t last;
	pid_t pids[2];

	CPU_ZERO(&last);
	CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last);
	for (int i = 0; i < 2; i++) {
		const char *name = i ? "VICTIM" : "HOG";

		prctl(PR_SET_NAME, name); /* The child may never run to name itself. */
		if (!(pids[i] = spawn(name)))
			spin(HOUR * 1000L);
		must(sched_setaffinity(pids[i], sizeof(last), &last));
	}
	prctl(PR_SET_NAME, "work");
	say_ready();
	for (int i = 0; i < 2; i++)
		must(sched_setscheduler(pids[i], SCHED_FIFO, &(struct sched_param){ 2 - i }));
	rest();
}

static int replaced_fd;

static void *replace_descriptor(void *unused)
{
	await_call(getpid(), SYS_flock);
	must(dup2((int)must(creat("innocent", 0600)), replaced_fd));
	say_ready();
	return NULL;
}

/* The process waits for the lock of "locked". A thread makes its descriptor mean another file, and
 * ends. */
WORKLOAD(replaced_lock)
{
	lock_whole("locked");
	replaced_fd = (int)must(open("locked", O_RDWR));
	start_small_thread(replace_descriptor, NULL);
	must(flock(replaced_fd, LOCK_EX));
}

/* Children use CPU time: LONG for a while, and many BRIEF ones between two scans. */
WORKLOAD(busy_children)
{
	struct rusage used;

	for (int i = 0; i < 6; i++) {
		pid_t pid = spawn(i ? "BRIEF" : "LONG");

		if (!pid) {
			spin(i ? 20 : 400);
			_exit(0);
		}
		waitpid(pid, NULL, 0);
	}
	getrusage(RUSAGE_CHILDREN, &used);
	timeradd(&used.ru_utime, &used.ru_stime, &used.ru_utime);
	tell("USED_MS", "%ld", used.ru_utime.tv_sec * 1000 + used.ru_utime.tv_usec / 1000);
}
