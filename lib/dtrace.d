/* What DTrace's scripts expect to find. A script's own names hide all these. */

weak inline int DTRACEFLT_UNKNOWN = 0;
weak inline int DTRACEFLT_BADALIGN = 2;
weak inline int DTRACEFLT_NOSCRATCH = 5;
weak inline int DTRACEFLT_KPRIV = 6;
weak inline int DTRACEFLT_UPRIV = 7;
weak inline int DTRACEFLT_TUPOFLOW = 8;
weak inline int DTRACEFLT_BADSTACK = 9;

/* BTF has no types for the kernel's variables. These have kept theirs. */
extern unsigned long jiffies, max_pfn, max_low_pfn, loops_per_jiffy;
extern unsigned long total_forks, avenrun[3];
extern uint64_t jiffies_64;
extern unsigned int nr_cpu_ids;
extern int nr_threads, max_threads;
extern char linux_banner[], *saved_command_line;
extern struct task_struct init_task;
extern struct mm_struct init_mm;
extern struct net init_net;
extern struct uts_namespace init_uts_ns;

typedef struct in6_addr in6_addr_t;

typedef struct {
	string fi_name, fi_dirname, fi_pathname;
} fileinfo_t;

translator fileinfo_t < int fd > {
	fi_name = basename(fdname(fd));
	fi_dirname = dirname(fdname(fd));
	fi_pathname = fdname(fd);
};

weak inline fileinfo_t fds[int fd] = xlate < fileinfo_t > (fd);
