/* Calls that take paths. */
#include "work/work.h"

#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>

#define SYS_FCHMODAT2 452

/* miss PATH [COUNT] */
WORKLOAD(miss)
{
	for (long i = args[1] ? number_arg(args[1]) : 1; i > 0; i--)
		open(args[0], O_RDONLY);
}

/* miss_long LENGTH...: prints each path too. */
WORKLOAD(miss_long)
{
	for (; *args; args++) {
		static char path[8192];
		long length = number_arg(*args);

		for (long i = 0; i < length; i++)
			path[i] = (char)(i % 50 ? 'a' + (i + length) % 26 : '/');
		path[length] = '\0';
		puts(path);
		open(path, O_RDONLY);
	}
}

/* The path is in a file's page that this process has mapped and never read. */
WORKLOAD(miss_untouched)
{
	static const char path[] = "/no/untouched";
	int fd = (int)must(open("page", O_RDWR | O_CREAT, 0600));

	must(write(fd, path, sizeof(path)));
	syscall(SYS_openat, AT_FDCWD, mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0), O_RDONLY);
}

/* miss_under DIRECTORY NAME */
WORKLOAD(miss_under)
{
	(void)openat((int)must(open(args[0], O_PATH)), args[1], O_RDONLY);
}

static void miss_socket(const char *path)
{
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	(void)connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof(address));
}

/* Misses /no/CALL by each CALL. */
WORKLOAD(miss_by_each)
{
	struct open_how how = { 0 };
	char room[1024], *none[] = { NULL };

#ifdef SYS_open
	syscall(SYS_open, "/no/open", O_RDONLY);
#endif
	syscall(SYS_openat, AT_FDCWD, "/no/openat", O_RDONLY);
	syscall(SYS_openat2, AT_FDCWD, "/no/openat2", &how, sizeof(how));
	syscall(SYS_statx, AT_FDCWD, "/no/statx", 0, 0, room);
	syscall(SYS_newfstatat, AT_FDCWD, "/no/newfstatat", room, 0);
	syscall(SYS_faccessat2, AT_FDCWD, "/no/faccessat2", F_OK, 0);
	syscall(SYS_readlinkat, AT_FDCWD, "/no/readlinkat", room, sizeof(room));
	syscall(SYS_chdir, "/no/chdir");
	syscall(SYS_execve, "/no/execve", args, none);
	syscall(SYS_execveat, AT_FDCWD, "/no/execveat", args, none, 0);
	syscall(SYS_unlinkat, AT_FDCWD, "/no/unlinkat", 0);
	syscall(SYS_getxattr, "/no/getxattr", "user.a", room, sizeof(room));
	syscall(SYS_umount2, "/no/umount2", 0);
	miss_socket("/no/connect");
	syscall(SYS_linkat, AT_FDCWD, "/no/from", AT_FDCWD, "/no/linkat", 0);
	syscall(SYS_renameat2, AT_FDCWD, "/no/from", AT_FDCWD, "/no/renameat2", 0);
	syscall(SYS_mount, "/no/from", "/no/mount", NULL, MS_BIND, NULL);
	syscall(SYS_mount, NULL, "/no/remount", NULL, MS_REMOUNT, NULL);
	syscall(SYS_renameat2, AT_FDCWD, "", AT_FDCWD, "/no/empty", 0);
	syscall(SYS_openat, AT_FDCWD, "", O_RDONLY);
}

/* A call that Debian 12's headers lack, and one that no kernel has. */
WORKLOAD(call_newer)
{
	syscall(SYS_FCHMODAT2, AT_FDCWD, "/no/newer", 0, 0);
	syscall(499);
}

/* All go through one ring, so that the kernel reuses its request. */
static void open_by_ring(const char *path, unsigned flags)
{
	static struct io_uring_params p;
	static struct io_uring_sqe *entry;
	static char *queue;
	static int ring;

	if (!queue) {
		ring = (int)must(syscall(SYS_io_uring_setup, 8, &p));
		queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring,
			     IORING_OFF_SQ_RING);
		entry = mmap(NULL, sizeof(*entry), PROT_READ | PROT_WRITE, MAP_SHARED, ring,
			     IORING_OFF_SQES);
	}
	*entry = (struct io_uring_sqe){
		.opcode = IORING_OP_OPENAT, .flags = flags, .fd = AT_FDCWD, .addr = (long)path
	};
	++*(unsigned *)(queue + p.sq_off.tail);
	must(syscall(SYS_io_uring_enter, ring, 1, !(flags & IOSQE_CQE_SKIP_SUCCESS),
		     IORING_ENTER_GETEVENTS, NULL, 0));
	*(unsigned *)(queue + p.cq_off.head) = *(unsigned *)(queue + p.cq_off.tail);
}

/* An empty path is refused before it is submitted; here, after a success with no completion. */
WORKLOAD(miss_by_ring)
{
	open_by_ring("/no/inline", 0);
	open_by_ring("/dev/null", IOSQE_CQE_SKIP_SUCCESS);
	open_by_ring("", 0);
	open_by_ring("async", IOSQE_ASYNC);
}

static void *miss_as_worker(void *path)
{
	prctl(PR_SET_NAME, "wor\033k\ner\"\xc3");
	tell("TID", "%d", gettid());
	open(path, O_RDONLY);
	return NULL;
}

/* miss_in_thread PATH: the thread has a hostile name. */
WORKLOAD(miss_in_thread)
{
	pthread_t thread;

	pthread_create(&thread, NULL, miss_as_worker, args[0]);
	pthread_join(thread, NULL);
}
