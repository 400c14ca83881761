/* Calls for the chmod, open, kill, nanosleep, rw and vop profiles. */
#include "work/work.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>

#define FCHMODAT2 452

/* nanosleep(2) for 2 ms, as 32-bit code calls it. */
static void sleep_narrow(void)
{
#ifdef __x86_64__
	int *request = mmap(NULL, 2 * sizeof(int), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	long number = 162;

	request[1] = 2000000;
	asm volatile("int $0x80" : "+a"(number) : "b"(request), "c"(0) : "memory");
#else
	usleep(2000);
#endif
}

WORKLOAD(plain_calls)
{
	struct open_how how = { .flags = O_RDONLY };
	struct timespec slept = { 0, 1000000 }, until = { 1, 50000000 };
	char data[300];
	int ends[2];

	must(creat("made", 0600));
#ifdef SYS_open
	syscall(SYS_open, untouched("untouched", 10), O_RDONLY);
#else
	syscall(SYS_openat, AT_FDCWD, untouched("untouched", 10), O_RDONLY);
#endif
	syscall(SYS_openat, AT_FDCWD, "by-openat", O_RDONLY);
	syscall(SYS_openat2, AT_FDCWD, "by-openat2", &how, sizeof(how));
	must(chmod("made", 0644));
	must(syscall(SYS_fchmodat, AT_FDCWD, "made", 04755));
	syscall(FCHMODAT2, AT_FDCWD, "made", 0640, AT_SYMLINK_NOFOLLOW);
	must(lchmod("made", 0604));
	must(kill(getpid(), SIGCONT));
	must(syscall(SYS_nanosleep, untouched(&slept, sizeof(slept)), NULL));
	must(usleep(50));
	sleep_narrow();
	clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);

	must(pipe2(ends, O_NONBLOCK));
	must(write(ends[1], untouched("hello\n", 6), 6));
	must(read(ends[0], data, sizeof(data)));
	must(write(ends[1], "x", 1));
	must(read(ends[0], data, sizeof(data)));
	must(read(ends[0], data, sizeof(data)) < 0 ? 0 : -1);
	memset(data, 'y', sizeof(data));
	must(write(ends[1], data, sizeof(data)));
}

/* top is a tmpfs that holds a/b/c, with a ramfs on a/inner. Only this process sees them. */
static void mount_tree(void)
{
	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(mkdir("top", 0755));
	must(mount("none", "top", "tmpfs", 0, "mode=755"));
	must(mkdir("top/a", 0755));
	must(mkdir("top/a/b", 0755));
	must(mkdir("top/a/b/c", 0755));
	must(mkdir("top/a/inner", 0755));
	must(mount("none", "top/a/inner", "ramfs", 0, NULL));
}

WORKLOAD(vops)
{
	struct sockaddr_un address = { AF_UNIX, "top/socket" };
	char *absolute, entries[512];

	mount_tree();

	int inner = (int)must(open("top/a/inner", O_RDONLY));

	must(open("top/a/b/c/new", O_CREAT | O_WRONLY, 0600));
	must(open("top/a/b/c/new", O_CREAT | O_WRONLY, 0600));
	must(openat(inner, "by-fd", O_CREAT | O_WRONLY, 0600));
	must(bind(socket(AF_UNIX, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof(address)));
	must(mknod("top/plain", S_IFREG | 0600, 0));
	must(mkfifoat(inner, "../b/./fifo", 0600));
	must(symlink("../inner", "top/a/b/relative"));
	must(asprintf(&absolute, "%s/top/a/b", getcwd(entries, sizeof(entries))));
	must(symlink(absolute, "top/absolute"));
	must(mkdir("top/absolute/relative//through/", 0755));
	mkdir("top/a", 0755);
	must(rename("top/a/b/c/new", "top/a/renamed"));
	must(syscall(SYS_getdents64, inner, entries, sizeof(entries)));
	must(unlinkat(inner, "by-fd", 0));
	unlink("top/never-there");
	must(unlinkat(inner, "through", AT_REMOVEDIR));
	rmdir("top/a");
	(void)access("top/missing/../x", F_OK);
	must(chdir("top/a/b"));
	must(chroot(".."));
	must(mkdir("../../jailed", 0755));
	must(setuid(NOBODY));
	open("/renamed", O_CREAT | O_WRONLY, 0600);
	open("/refused", O_CREAT | O_WRONLY, 0600);
}
