/* A file system that stops answering, and a process that is stuck on it. That process is for
 * guests only, as it hangs every ps on the machine. */
#include "work/victim.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum node {
	ROOT = FUSE_ROOT_ID,
	PROGRAM, /* "sick", a copy of this program */
	PIT,	 /* and up: "pit1" and the like, whose reads are never answered */
};

static int device, program;

static void reply(const struct fuse_in_header *to, int error, const void *body, size_t size)
{
	struct fuse_out_header head = { (uint32_t)(sizeof(head) + size), -error, to->unique };

	must(writev(device, (struct iovec[]){ { &head, sizeof(head) }, { (void *)body, size } },
		    2));
}

#define REPLY(to, type, ...) reply(to, 0, &(struct type){ __VA_ARGS__ }, sizeof(struct type))

static struct fuse_attr attributes(uint64_t node)
{
	return (struct fuse_attr){ node, (uint64_t)must(lseek(program, 0, SEEK_END)), .nlink = 1,
				   .mode = (node == ROOT ? S_IFDIR : S_IFREG) | 0755 };
}

static void answer_read(const struct fuse_in_header *in, const struct fuse_read_in *wanted)
{
	char *bytes = malloc(wanted->size);

	reply(in, 0, bytes,
	      (size_t)must(pread(program, bytes, wanted->size, (off_t)wanted->offset)));
	free(bytes);
}

/* Returns false once it has been told to die. */
static bool answer(const struct fuse_in_header *in)
{
	const char *name = (const char *)(in + 1);
	uint64_t found = !strcmp(name, "sick")	    ? PROGRAM
			 : !strncmp(name, "pit", 3) ? PIT + name[3]
						    : 0;

	if (in->opcode == FUSE_INIT)
		REPLY(in, fuse_init_out, FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION);
	else if (in->opcode == FUSE_LOOKUP)
		REPLY(in, fuse_entry_out, found, .attr = attributes(found));
	else if (in->opcode == FUSE_GETATTR)
		REPLY(in, fuse_attr_out, .attr = attributes(in->nodeid));
	else if (in->opcode == FUSE_OPEN)
		REPLY(in, fuse_open_out, .open_flags = FOPEN_KEEP_CACHE);
	else if (in->opcode == FUSE_READ && in->nodeid == PROGRAM)
		answer_read(in, (const struct fuse_read_in *)(in + 1));
	else if (in->opcode != FUSE_READ && in->opcode != FUSE_FORGET &&
		 in->opcode != FUSE_BATCH_FORGET)
		reply(in, ENOSYS, NULL, 0);
	return in->opcode != FUSE_LOOKUP || strcmp(name, "die") != 0;
}

/* dying_mount DIRECTORY: after a lookup of "die" it takes requests and answers none, as sshfs does
 * when its network has gone. Not even SIGKILL ends the wait for such a request. */
WORKLOAD(dying_mount)
{
	static uint64_t request[FUSE_MIN_READ_BUFFER];
	char options[80];

	program = (int)must(open("/proc/self/exe", O_RDONLY));
	device = (int)must(open("/dev/fuse", O_RDWR));
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
	must(mount("dying", args[0], "fuse", 0, options));
	for (bool is_alive = true; must(read(device, request, sizeof(request)));)
		is_alive = is_alive && answer((const struct fuse_in_header *)request);
}

static pthread_barrier_t go;
static volatile pid_t holder, waiter;
static void *pit;

/* A fault by way of /proc keeps the lock while it waits for the page. */
static void *hold_for_reading(void *unused)
{
	int memory = (int)must(open("/proc/self/mem", O_RDONLY));
	char byte;

	pthread_barrier_wait(&go);
	holder = gettid();
	must(pread(memory, &byte, 1, (off_t)pit));
	return NULL;
}

static void await_blocked(const volatile pid_t *tid, char state)
{
	while (!*tid)
		sleep_ms(2);
	await_state(*tid, state);
}

/* Behind a writer, every later reader waits too. */
static void *wait_for_writing(void *unused)
{
	pthread_barrier_wait(&go);
	await_blocked(&holder, 'S');
	waiter = gettid();
	munmap(pit, 1);
	return NULL;
}

static _Noreturn void keep_missing(const char *path)
{
	for (;; sleep_ms(500))
		open(path, O_RDONLY);
}

/* hold_own_map NAME PIT: holds its own mmap_lock for as long as the mount lives. It and a child,
 * which holds nothing, keep missing a file. */
WORKLOAD(hold_own_map)
{
	pthread_attr_t small;
	pthread_t thread;

	tell(args[0], "%d", getpid());
	must(mlockall(MCL_CURRENT));
	if (!must(fork()))
		keep_missing("/no/child");
	pthread_barrier_init(&go, NULL, 3);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 << 10);
	must(-pthread_create(&thread, &small, hold_for_reading, NULL));
	must(-pthread_create(&thread, &small, wait_for_writing, NULL));
	must(mlockall(MCL_CURRENT)); /* a page fault would wait for the lock as well */
	pit = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, (int)must(open(args[1], O_RDONLY)), 0);
	pthread_barrier_wait(&go);
	await_blocked(&waiter, 'D');
	must(write(STDOUT_FILENO, "stuck\n", 6));
	keep_missing("/no/stuck");
}

/* sit_in DIRECTORY: waits there for a signal, and may dump core. */
WORKLOAD(sit_in)
{
	tell("SITTER", "%d", getpid());
	set_limit(RLIMIT_CORE, RLIM_INFINITY, RLIM_INFINITY);
	must(chdir(args[0]));
	puts("stuck");
	fflush(stdout);
	pause();
}
