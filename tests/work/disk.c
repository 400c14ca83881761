/* A disk with a known delay on any kernel: a loop device over a file that we serve through FUSE. */
#include "work/work.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <linux/loop.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define DISK_SIZE (32 << 20)
#define BAD_SECTORS (DISK_SIZE - (1 << 20))
#define MAX_TRANSFER (128 << 10)
#define LONGEST_HOLD_MS 60000

static char contents[DISK_SIZE];

static void reply(int fuse, const struct fuse_in_header *in, int error, void *data, size_t size)
{
	struct fuse_out_header out = { (uint32_t)(sizeof(out) + size), -error, in->unique };

	if (writev(fuse, (struct iovec[]){ { &out, sizeof(out) }, { data, size } }, 2) < 0)
		perror("slowdisk: reply");
}

static void dawdle(long ms)
{
	if (access("hold", F_OK) == 0)
		close(creat("held", 0644));
	for (int held = 0; held < LONGEST_HOLD_MS && access("hold", F_OK) == 0; held += 10)
		sleep_ms(10);
	if (access("fast", F_OK) < 0)
		sleep_ms(ms);
}

static void transfer(int fuse, const struct fuse_in_header *in)
{
	const struct fuse_write_in *io = (const void *)(in + 1); /* a read starts alike */

	if (in->opcode == FUSE_READ) {
		reply(fuse, in, 0, contents + io->offset, io->size);
	} else if (io->offset >= BAD_SECTORS) {
		reply(fuse, in, EIO, NULL, 0);
	} else {
		memcpy(contents + io->offset, io + 1, io->size);
		reply(fuse, in, 0, &(struct fuse_write_out){ io->size },
		      sizeof(struct fuse_write_out));
	}
}

/* The root of the file system is the one file. */
static _Noreturn void serve(int fuse, long ms)
{
	static uint64_t request[2 * MAX_TRANSFER / sizeof(uint64_t)];
	const struct fuse_in_header *in = (const void *)request;
	struct fuse_init_out init = { FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION,
				      .flags = FUSE_BIG_WRITES, .max_write = MAX_TRANSFER };
	struct fuse_attr_out file = { 3600, .attr = { 1, DISK_SIZE, .mode = S_IFREG | 0600 } };
	struct fuse_open_out opened = { .open_flags = FOPEN_DIRECT_IO };

	while (read(fuse, request, sizeof(request)) > 0) {
		switch (in->opcode) {
		case FUSE_INIT:
			reply(fuse, in, 0, &init, sizeof(init));
			break;
		case FUSE_GETATTR:
			reply(fuse, in, 0, &file, sizeof(file));
			break;
		case FUSE_OPEN:
			reply(fuse, in, 0, &opened, sizeof(opened));
			break;
		case FUSE_READ:
		case FUSE_WRITE:
			dawdle(ms);
			transfer(fuse, in);
			break;
		case FUSE_FSYNC:
			dawdle(ms);
			reply(fuse, in, 0, NULL, 0);
			break;
		case FUSE_FORGET:
		case FUSE_INTERRUPT:
			break;
		default:
			reply(fuse, in, ENOSYS, NULL, 0);
		}
	}
	_exit(0);
}

/* The server is a process of its own, as closing the loop device may wait for it. */
static int open_slow_file(long ms)
{
	int fuse = (int)must(open("/dev/fuse", O_RDWR));
	char options[80];

	snprintf(options, sizeof(options), "fd=%d,rootmode=100000,user_id=0,group_id=0", fuse);
	close((int)must(creat("slowdisk.file", 0600)));
	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(mount("slowdisk", "slowdisk.file", "fuse", 0, options));
	if (!must(fork())) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		serve(fuse, ms);
	}
	close(fuse);

	int file = (int)must(open("slowdisk.file", O_RDWR));

	must(fstat(file, &(struct stat){ 0 })); /* a loop device takes the size that is cached */
	must(umount2("slowdisk.file", MNT_DETACH));
	return file;
}

/* slowdisk MS: for a `before` step. Makes a disk of 32 MB, named ${DISK} and linked as ./disk, on
 * which each transfer and each flush takes MS. Writes to its last megabyte fail. While ./fast
 * exists there is no delay. While ./hold exists nothing completes, and ./held appears once
 * something waits. The disk goes when the workload ends. */
WORKLOAD(slowdisk)
{
	struct loop_config config = { (uint32_t)open_slow_file(number_arg(args[0])),
				      .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	int control = (int)must(open("/dev/loop-control", O_RDWR));
	char path[32];

	for (;;) { /* someone else may take the free device first */
		snprintf(path, sizeof(path), "/dev/loop%ld",
			 must(ioctl(control, LOOP_CTL_GET_FREE)));

		int loop = (int)must(open(path, O_RDWR));

		if (ioctl(loop, LOOP_CONFIGURE, &config) == 0)
			break;
		must(errno == EBUSY ? close(loop) : -1);
	}
	must(symlink(path, "disk"));
	tell("DISK", "%s", path + strlen("/dev/"));
	say_ready();
	pause();
}

/* diskio PATH STEP...: a step is r, w or b (buffered write) and BYTES@OFFSET, or f for fsync.
 * ${TOOK_US} is the time of them all. */
WORKLOAD(diskio)
{
	static char block[4 << 20] __attribute__((aligned(4096)));
	int direct = (int)must(open(args[0], O_RDWR | O_DIRECT));
	int buffered = (int)must(open(args[0], O_RDWR));
	long long start = clock_ns();

	while (*++args) {
		char kind = **args, *rest;
		size_t size = strtoul(*args + 1, &rest, 0);
		off_t offset = *rest ? number_arg(rest + 1) : 0;
		long result = kind == 'f'   ? fsync(direct)
			      : kind == 'r' ? pread(direct, block, size, offset)
					    : pwrite(kind == 'b' ? buffered : direct, block, size,
						     offset);

		if (result < 0)
			tell("FAILED", "%d", errno);
	}
	tell("TOOK_US", "%lld", (clock_ns() - start) / 1000);
}
