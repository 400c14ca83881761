/* Workloads that make, enter and end containers: by hand, and with crun. */
#include "work/work.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <linux/sched.h>
#include <mntent.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

static pid_t clone3(struct clone_args args)
{
	args.exit_signal = SIGCHLD;
	return (pid_t)syscall(SYS_clone3, &args, sizeof(args));
}

static void *linger(void *unused)
{
	pause();
	return NULL;
}

static int open_namespace(pid_t pid, const char *kind)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	return (int)must(open(path, O_RDONLY));
}

/* An init that stops itself is not stopped, so it reports through a pipe. */
static pid_t start_init(void)
{
	int done[2];
	char byte;

	must(pipe(done));

	pid_t pid = (pid_t)must(
		clone3((struct clone_args){ CLONE_NEWPID | CLONE_NEWUTS | CLONE_NEWUSER }));

	if (!pid) {
		tell_namespace("JID", "pid");
		tell_namespace("UTS", "uts");
		tell_namespace("USER", "user");
		must(sethostname("cell", 4));
		close(done[1]);
		pause();
	}
	close(done[1]);
	must(read(done[0], &byte, 1));
	tell("INIT", "%d", pid);
	return pid;
}

static void visit(pid_t init)
{
	char path[64];
	int uts = open_namespace(init, "uts"), pidfd = (int)must(syscall(SYS_pidfd_open, init, 0));

	snprintf(path, sizeof(path), "/proc/%d/uid_map", init);
	write_text(path, "0 1000 1\n");
	must(ioctl(uts, NS_GET_NSTYPE));
	must(setns(uts, CLONE_NEWNET) < 0 && errno == EINVAL ? 0 : -1);
	must(setns(uts, 0));
	if (!must(fork()))
		_exit(must(setns(pidfd, CLONE_NEWPID | CLONE_NEWUSER)) != 0);
	must(wait(NULL));
}

static void end_with_threads(void)
{
	pthread_t thread;

	must(unshare(CLONE_NEWPID));
	tell_namespace("MNT", "mnt");
	if (!must(fork())) {
		tell_namespace("SECOND", "pid");
		for (int i = 0; i < 3; i++)
			pthread_create(&thread, NULL, linger, NULL);
		exit(7);
	}
	must(wait(NULL));
}

/* `args[0]` is an empty cgroup, which is gone afterwards. */
WORKLOAD(build_jail)
{
	int cgroup = (int)must(open(args[0], O_RDONLY | O_DIRECTORY));
	int procs = (int)must(openat(cgroup, "cgroup.procs", O_WRONLY));
	pid_t init = start_init();

	must(dprintf(procs, "%d", init));
	must(dprintf(procs, "%d", INT_MAX) < 0 ? 0 : -1);
	visit(init);
	if (!must(clone3((struct clone_args){ CLONE_INTO_CGROUP, .cgroup = (unsigned)cgroup })))
		_exit(0);
	tell("BORN", "%d", (int)must(wait(NULL)));
	must(kill(init, SIGKILL));
	must(wait(NULL));
	must(rmdir(args[0]));
	must(syscall(SYS_clone, CLONE_NEWNS | CLONE_FS, 0, 0, 0, 0) < 0 ? 0 : -1);
	must(chroot("/"));
	must(unshare(CLONE_FILES));
	end_with_threads();
}

static const char *here(void)
{
	const char *path = getenv("HERE");

	return path ? path : "/dwatch-case";
}

/* The directory of a cgroup that is named after the case's own, and so is nobody else's. */
static char *case_cgroup(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const char *name = strrchr(here(), '/');
	const struct mntent *m;
	char *path;

	while ((m = getmntent(mounts)) && strcmp(m->mnt_type, "cgroup2") != 0)
		continue;
	if (!m || asprintf(&path, "%s%s", m->mnt_dir, name) < 0)
		errx(99, "no cgroup2 file system is mounted");
	endmntent(mounts);
	tell("CGROUP", "%s", name);
	return path;
}

/* crun sees the case's cgroup as the whole hierarchy, so it enables no controller above that. It
 * also gets a root that it can pivot away from, which a guest's own is not. */
static void prepare_for_crun(void)
{
	char *cgroup = case_cgroup();

	must(unshare(CLONE_NEWNS));
	must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(mount("/", "root", NULL, MS_BIND | MS_REC, NULL));
	must(chdir("root"));
	must(mount(".", "/", NULL, MS_MOVE, NULL));
	must(chroot("."));
	must(chdir(here()));
	mkdir(cgroup, 0755);
	must(mount(cgroup, "/sys/fs/cgroup", NULL, MS_BIND, NULL));
	free(cgroup);
}

/* crun NAME CGROUP WORKLOAD [ARG]: runs that workload in a container. */
WORKLOAD(crun)
{
	char self[PATH_MAX] = "", config[PATH_MAX];

	must(readlink("/proc/self/exe", self, sizeof(self) - 1));
	snprintf(config, sizeof(config), "%s.json", args[0]);
	mkdir("root", 0755);

	FILE *f = fopen(config, "we");

	must(f ? 0 : -1);
	fprintf(f,
		"{\"ociVersion\":\"1.0.0\",\"hostname\":\"boxed\",\"root\":{\"path\":\"root\"},"
		"\"process\":{\"cwd\":\"/\",\"user\":{\"uid\":0,\"gid\":0},"
		"\"env\":[\"TRUTH=/truth\"],\"args\":[\"/work\",\"%s\",\"%s\"]},"
		"\"mounts\":[{\"destination\":\"/proc\",\"type\":\"proc\",\"source\":\"proc\"},"
		"{\"destination\":\"/dev\",\"type\":\"tmpfs\",\"source\":\"tmpfs\"},"
		"{\"destination\":\"/work\",\"source\":\"%s\",\"options\":[\"bind\",\"ro\"]},"
		"{\"destination\":\"/truth\",\"source\":\"%s\",\"options\":[\"bind\"]}],"
		"\"linux\":{\"cgroupsPath\":\"%s\",\"namespaces\":[{\"type\":\"pid\"},"
		"{\"type\":\"mount\"},{\"type\":\"uts\"},{\"type\":\"network\"}]}}",
		args[2], args[3] ? args[3] : "", self, getenv("TRUTH"), args[1]);
	fclose(f);
	prepare_for_crun();
	must(execlp("crun", "crun", "run", "--config", config, args[0], NULL));
}

WORKLOAD(tell_jail)
{
	tell_namespace("JID", "pid");
	tell_namespace("NET", "net");
	tell_namespace("UTS", "uts");
	tell_namespace("MNT", "mnt");
}

/* Misses a file of its own until it is killed. */
WORKLOAD(keep_missing)
{
	tell_namespace("JID", "pid");
	say_ready();
	for (;; sleep_ms(20))
		must(open(args[0], O_RDONLY) < 0 ? 0 : -1);
}

WORKLOAD(own_cgroup)
{
	char *path = case_cgroup();

	mkdir(path, 0755);
	puts(path);
	free(path);
}

static int remove_cgroup(const char *path, const struct stat *st, int kind, struct FTW *where)
{
	for (int tries = 0; kind == FTW_DP && rmdir(path) < 0 && errno == EBUSY && tries < 500;
	     tries++)
		sleep_ms(10);
	return 0;
}

/* With whatever the case has left running in them. */
WORKLOAD(drop_cgroups)
{
	char *path = case_cgroup();

	if (chdir(path) == 0)
		write_text("cgroup.kill", "1");
	nftw(path, remove_cgroup, 8, FTW_DEPTH | FTW_PHYS);
	free(path);
}

static void miss_in(const char *cgroup, const char *missing)
{
	int fd = (int)must(open(cgroup, O_RDONLY | O_DIRECTORY));

	if (!must(clone3((struct clone_args){ CLONE_INTO_CGROUP, .cgroup = (unsigned)fd })))
		_exit(open(missing, O_RDONLY) >= 0);
	must(wait(NULL));
	close(fd);
}

WORKLOAD(miss_in)
{
	miss_in(args[0], args[1]);
}

/* Each misses a file that is named after it. dwatch, the parent, is stopped meanwhile. */
WORKLOAD(brief_containers)
{
	must(chdir(args[0]));
	must(kill(getppid(), SIGSTOP));
	await_state(getppid(), 'T');
	for (int i = 0; i < 100; i++) {
		char cgroup[128], missing[128];

		snprintf(cgroup, sizeof(cgroup), "docker-%064x.scope", i);
		snprintf(missing, sizeof(missing), "/%064x", i);
		must(mkdir(cgroup, 0755));
		miss_in(cgroup, missing);
		must(rmdir(cgroup));
	}
	miss_in("lxc.payload.old", "/old");
	must(rmdir("lxc.payload.old"));
	must(open("/host", O_RDONLY) < 0 ? 0 : -1);
	must(kill(getppid(), SIGCONT));
}
