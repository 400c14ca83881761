#include "crowd.h"

#include "work/work.h"

#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

void start_thread(void *(*function)(void *))
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	must(-pthread_create(&thread, &small, function, NULL));
}

void connect_pair(int ends[2])
{
	static struct sockaddr_in address;
	static int listener;
	socklen_t size = sizeof(address);

	if (!listener) {
		address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
		listener = (int)must(socket(AF_INET, SOCK_STREAM, 0));
		must(bind(listener, (void *)&address, size));
		must(listen(listener, 1));
		must(getsockname(listener, (void *)&address, &size));
	}
	ends[1] = (int)must(socket(AF_INET, SOCK_STREAM, 0));
	must(connect(ends[1], (void *)&address, size));
	ends[0] = (int)must(accept(listener, NULL, NULL));
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

static void gather_threads(long count)
{
	while (count--)
		start_thread(sleep_for_ever);
}

static void gather_mounts(long count)
{
	char name[32];

	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(mount("none", "/tmp", "tmpfs", 0, NULL));
	while (count--) {
		snprintf(name, sizeof(name), "/tmp/%ld", count);
		must(mkdir(name, 0700));
		must(mount(name, name, NULL, MS_BIND, NULL));
	}
}

static void gather_containers(long count)
{
	while (count--) {
		if (must(syscall(SYS_clone, CLONE_NEWPID | CLONE_NEWUTS | CLONE_NEWNS | SIGCHLD,
				 NULL, NULL, NULL, NULL)))
			continue;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sleep_for_ever(NULL);
	}
}

static void gather_sockets(long count)
{
	struct rlimit files;
	int ends[2];

	must(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	must(setrlimit(RLIMIT_NOFILE, &files));
	for (; count > 0; count -= 2)
		connect_pair(ends);
}

void gather_crowd(const char *kind, long size)
{
	static const struct {
		const char *kind;
		void (*gather)(long count);
	} crowds[] = {
		{ "threads", gather_threads },
		{ "mounts", gather_mounts },
		{ "containers", gather_containers },
		{ "sockets", gather_sockets },
	};

	for (size_t i = 0; i < sizeof(crowds) / sizeof(*crowds); i++) {
		if (strcmp(kind, crowds[i].kind) == 0) {
			crowds[i].gather(size);
			return;
		}
	}
	fprintf(stderr, "no such crowd: %s\n", kind);
	exit(1);
}

static void *doze(void *unused)
{
	for (;;)
		usleep(1000000 + (useconds_t)(random() % 9000000));
	return NULL;
}

/* dozers THREADS: each wakes every few seconds. */
WORKLOAD(dozers)
{
	for (long count = number_arg(args[0]); count > 0; count--)
		start_thread(doze);
	say_ready();
	pause();
}

/* sleepers THREADS */
WORKLOAD(sleepers)
{
	gather_threads(number_arg(args[0]));
	say_ready();
	pause();
}
