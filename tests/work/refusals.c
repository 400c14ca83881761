/* Workloads that are refused, each call for one known reason. */
#include "work/work.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/landlock.h>
#include <linux/rtnetlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define fails(call, error) must((call) < 0 && errno == (error) ? 0 : -1)

static void make_file(const char *path, mode_t mode)
{
	close((int)must(open(path, O_CREAT | O_WRONLY, mode)));
}

static void in_child(void (*work)(void), int signal)
{
	int status;

	if (!must(fork())) {
		work();
		_exit(0);
	}
	must(wait(&status));
	must((status & ~WCOREFLAG) == signal ? 0 : -1);
}

/* Mapping memory and exec both make the kernel ask for CAP_SYS_ADMIN. */
WORKLOAD(unprivileged)
{
	int self = (int)must(open("/proc/self/exe", O_RDONLY));

	make_file("plain", 0644);
	must(setrlimit(RLIMIT_NICE, &(struct rlimit){ 0, 0 }));
	must(chmod(".", 0755));
	become_nobody();
	must(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	fails(mmap(NULL, 1L << 62, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED
		      ? -1
		      : 0,
	      ENOMEM);
	fails(execl("/dev/null", "null", NULL), EACCES);
	must(fexecve(self, (char *[]){ "work", "raise_priority", NULL }, (char *[]){ NULL }));
}

/* Without CAP_SYS_ADMIN a trusted attribute merely seems not to exist. */
WORKLOAD(raise_priority)
{
	char size[64];

	fails(syscall(SYS_getxattr, "plain", "trusted.x", size, sizeof(size)), ENODATA);
	fails(setpriority(PRIO_PROCESS, 0, -5), EACCES);
}

static void change_link(void)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = { { sizeof(request), RTM_NEWLINK, NLM_F_REQUEST | NLM_F_ACK },
		      { .ifi_index = 1 } };
	int fd = (int)must(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));

	must(send(fd, &request, sizeof(request), 0));
}

static void exceed_limits(void)
{
	static char pages[1 << 16];

	must(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 4096, 4096 }));
	fails(mlock(pages, sizeof(pages)), ENOMEM);
	must(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 }));
	fails(fork(), EAGAIN);
}

WORKLOAD(lack_capabilities)
{
	struct sockaddr_in low = { AF_INET, htons(80), { htonl(INADDR_LOOPBACK) } };

	make_file("secret", 0600);
	must(unshare(CLONE_NEWNET));
	must(chmod(".", 0755));
	become_nobody();
	fails(open("secret", O_RDONLY), EACCES);
	fails(open("missing", O_RDONLY), ENOENT);
	fails(bind((int)must(socket(AF_INET, SOCK_STREAM, 0)), (void *)&low, sizeof(low)), EACCES);
	change_link();
	exceed_limits();
}

WORKLOAD(be_root_inside)
{
	make_file("foreign", 0600);
	must(chown("foreign", NOBODY, NOBODY));
	make_file("own", 0);
	must(unshare(CLONE_NEWUTS));
	tell_namespace("OUTER", "user");
	must(unshare(CLONE_NEWUSER));
	tell_namespace("INNER", "user");
	write_text("/proc/self/setgroups", "deny");
	write_text("/proc/self/uid_map", "0 0 1");
	write_text("/proc/self/gid_map", "0 0 1");
	fails(sethostname("x", 1), EPERM);
	must(open("own", O_WRONLY));
	fails(open("foreign", O_WRONLY), EACCES);
}

WORKLOAD(use_capability)
{
	make_file("given", 0600);
	must(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	must(chown("given", NOBODY, -1));
}

static void filter(unsigned call, unsigned action)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
		BPF_STMT(BPF_RET, action),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }));
}

static void on_signal(int signal)
{
}

static void be_killed(void)
{
	filter(SYS_getuid, SECCOMP_RET_KILL_PROCESS);
	syscall(SYS_getuid);
}

static void be_strict(void)
{
	must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	syscall(SYS_getgid);
}

static void *lose_thread(void *unused)
{
	filter(SYS_geteuid, SECCOMP_RET_KILL_THREAD);
	syscall(SYS_geteuid);
	abort();
}

static void inherit_filter(void)
{
	char path[] = "inherited"; /* a constant's page is not mapped yet in a child */

	fails(syscall(SYS_mkdirat, AT_FDCWD, path, 0700), EPERM);
}

WORKLOAD(be_filtered)
{
	pthread_t thread;

	must(prctl(PR_SET_DUMPABLE, 0));
	filter(SYS_mkdirat, SECCOMP_RET_ERRNO | EPERM);
	filter(SYS_getppid, SECCOMP_RET_TRAP);
	signal(SIGSYS, on_signal);
	fails(syscall(SYS_mkdirat, AT_FDCWD, "filtered", 0700), EPERM);
	fails(link(".", "no-filter-did-this"), EPERM);
	syscall(SYS_getppid);
	in_child(inherit_filter, 0);
	in_child(be_killed, SIGSYS);
	pthread_create(&thread, NULL, lose_thread, NULL);
	pthread_join(thread, NULL);
}

WORKLOAD(be_strict)
{
	in_child(be_strict, SIGKILL);
}

WORKLOAD(be_landlocked)
{
	struct landlock_ruleset_attr rules = { LANDLOCK_ACCESS_FS_READ_FILE |
					       LANDLOCK_ACCESS_FS_MAKE_DIR };

	make_file("walled", 0644);
	must(syscall(SYS_landlock_restrict_self,
		     must(syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0)), 0));
	fails(open("walled", O_RDONLY), EACCES);
	fails(syscall(SYS_mkdirat, AT_FDCWD, "new", 0700), EACCES);
	fails(execl("/dev/null", "null", NULL), EACCES);
}

static void set_attribute(const char *path, int attribute)
{
	int fd = (int)must(open(path, O_RDONLY)), flags;

	must(ioctl(fd, FS_IOC_GETFLAGS, &flags));
	flags = (flags & ~(FS_IMMUTABLE_FL | FS_APPEND_FL)) | attribute;
	must(ioctl(fd, FS_IOC_SETFLAGS, &flags));
	close(fd);
}

/* No call is checked before the attributes are off again, so that the files can be removed. */
WORKLOAD(meet_attributes)
{
	must(mkdir("frozen", 0755));
	make_file("frozen/inside", 0644);
	make_file("fixed", 0644);
	make_file("log", 0644);
	must(symlink("fixed", "link"));

	int fd = (int)must(open("fixed", O_RDONLY)), refused = 0;

	set_attribute("frozen", FS_IMMUTABLE_FL);
	set_attribute("fixed", FS_IMMUTABLE_FL);
	set_attribute("log", FS_APPEND_FL);
	refused += open("link", O_WRONLY) < 0;
	refused += unlinkat(AT_FDCWD, "fixed", 0) < 0;
	refused += fchmod(fd, 0600) < 0;
	refused += open("log", O_WRONLY) < 0;
	refused += open("frozen/new", O_WRONLY | O_CREAT, 0644) < 0;
	refused += unlinkat(AT_FDCWD, "frozen/inside", 0) < 0;
	refused += link(".", "no-attribute-did-this") < 0;
	set_attribute("frozen", 0);
	set_attribute("fixed", 0);
	set_attribute("log", 0);
	tell("REFUSED", "%d", refused);
}
