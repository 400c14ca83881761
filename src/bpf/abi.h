/* abi.h - what BPF C, generated code and user space agree on. */
#pragma once

#include <linux/types.h>

#define DW_STR_CHARS 4095 /* the longest string; a longer one is cut there and gains "..." */
#define DW_STR_MAX 4104	  /* room for that, its mark and its NUL */
#define DW_NAME_MAX 16
#define DW_FIRE_ARGS 10
#define DW_MAX_PROBES 8192	  /* enabled per provider */
#define DW_LICENCE "Dual BSD/GPL" /* the kernel's helpers for tracing ask for one like this */

/* Both halves of a 64-bit immediate that the loader replaces in each clone of a hook. */
#define DW_CLONE_PLACEHOLDER 0x64776370

/* How a routine sees a string in the frame. It is larger than any string so that the verifier can
 * bound an offset plus a length. A routine may use all of its result's window as work space, and
 * must only read the windows of its arguments. */
struct dw_str {
	char b[2 * DW_STR_MAX];
	__u64 work[32];
};

/* A party to an event is one of: 0, the kernel itself; the address of a task that is alive now; or
 * the address of a struct dw_who, with DW_PARTY_SAVED set. */
#define DW_PARTY_SAVED 1ULL

/* Some process, but nobody knows which. It is shown as unknown[0], and meets no filter. */
#define DW_PARTY_UNKNOWN DW_PARTY_SAVED

#define DW_PID_OUTSIDE (-1) /* not in dwatch's pid namespace, so it has no pid to show */

enum dw_mark {
	/* These four are kept for each process, and its children inherit them. */
	DW_MARK_RUN = 1,	/* the --run command, or one of its descendants */
	DW_MARK_OURS = 2,	/* dwatch, or something that it started for itself */
	DW_MARK_DESCENDANT = 4, /* of a process of -p, in a report */
	DW_MARK_NAMED = 8,	/* its name matched -k before the kernel cut it */

	DW_MARK_JAIL = 16,	 /* in the container of -j; found anew each time */
	DW_MARK_HAS_PARENT = 32, /* this struct dw_who starts a struct dw_who_node */
	DW_MARK_UNKNOWN = 64,	 /* this struct dw_who is DW_PARTY_UNKNOWN, saved */
};

/* Names one program image in one process, and so one command line. */
struct dw_image {
	__u64 start; /* of the process, in nanoseconds since boot */
	__u32 tgid;  /* in the initial pid namespace */
	__u32 execs;
};

/* A task's identity, in a form that outlives the task. All zero but `name` is the kernel. */
struct dw_who {
	struct dw_image image;
	__u64 cgroup; /* its id in the unified hierarchy */
	__s32 pid, tid;
	__u32 uid, gid; /* effective and real, as on FreeBSD */
	__u32 pidns;	/* inode number */
	__u16 marks;
	__u16 generation;	/* tells the thread from others of its process that had its tid */
	char name[DW_NAME_MAX]; /* of the process, not of the thread */
};

/* A saved identity that still has a parent, so that -R can show where it came from. */
struct dw_who_node {
	struct dw_who who;
	__u64 parent; /* a party, or DW_PARENT_FOLLOWS in an array of these */
};

#define DW_PARENT_FOLLOWS DW_PARTY_SAVED

/* One firing of one probe, as a hook hands it to the compiled clauses. */
struct dw_fire {
	__u32 probe;
	__s32 error; /* D's errno */
	__u64 time;  /* 0 until someone needs the clock */
	__u64 actor, subject;
	__u64 payload[DW_FIRE_ARGS]; /* used only through DW_PAYLOAD() */
	__u32 reported;	  /* set once a clause that prints or aggregates has passed its test */
	__u32 has_exited; /* a clause has called exit() */
};

/* A provider describes its events in a `struct NAME_payload`, in the header that its two halves
 * share. DW_PAYLOAD(NAME) then defines NAME_payload(fire), which returns that part of a firing. It
 * starts out zeroed. D's arg0 to arg9 are its 64-bit words, so those that the manual promises come
 * first. A pointer is kept as its address: see dw_pointer(). */
#define DW_PAYLOAD(name)                                                                           \
	static inline __attribute__((always_inline)) struct name##_payload *name##_payload(        \
		const struct dw_fire *fire)                                                        \
	{                                                                                          \
		return (struct name##_payload *)fire->payload;                                     \
	}                                                                                          \
	_Static_assert(sizeof(struct name##_payload) <= sizeof(((struct dw_fire *)0)->payload),    \
		       "the payload fits in a firing")

/* For probes whose arguments have no meaning that dwatch knows, such as those of any function. */
struct raw_payload {
	__u64 arg[DW_FIRE_ARGS];
};

DW_PAYLOAD(raw);

/* The bit of `data_args` for a member of a payload. */
#define DW_IN_DATA(name, member)                                                                   \
	(1ULL << __builtin_offsetof(struct name##_payload, member) / sizeof(__u64))

/* A firing that user space makes up. */
struct dw_user_fire {
	struct dw_fire fire; /* a party is 0, DW_USER_SELF, or DW_USER_GIVEN for the one below */
	struct dw_who actor, subject;
	__u64 data_args; /* of DW_IN_DATA(): these pointers hold offsets into `data` */
	char data[2 * DW_STR_MAX];
};

#define DW_USER_GIVEN 1
#define DW_USER_SELF 2
#define DW_USER_ANCESTRY 4 /* the array of struct dw_who_node that starts `data` */

/* Everything in a ring starts with this. */
struct dw_header {
	__u64 time;
	__u32 length; /* of the whole record */
	__u16 clause; /* or DW_MESSAGE: from a provider's BPF half to its C half */
	__u16 probe;  /* in a message, the provider's number */
};

#define DW_MESSAGE 0xffff
#define DW_LEAST_RING_SIZE (512U << 10) /* the largest record must fit */

/* What one clause sent. Actions follow, each a __u16 number and then its items, unaligned. */
struct dw_record {
	struct dw_header header;
	struct dw_who actor;
	__s32 subject_pid; /* 0 without a subject */
	__u32 subject_uid, subject_gid;
	__u32 cpu;
	__u64 subject_cgroup, subject_pidns;
};

/* A command line as the kernel holds it, with a NUL after each argument. */
#define DW_ARGS_MAX 2040
struct dw_args {
	__u32 length, cut;
	char bytes[DW_ARGS_MAX];
};

/* As a D string it is followed by a struct dw_who, with pid 0 unless the text is only a name. */
#define DW_ARGS_WHO 2064
#define DW_ARGS_STR_MAX (DW_ARGS_WHO + sizeof(struct dw_who))

#define DW_MAX_ANCESTORS 63
#define DW_LARGE_LAYOUTS 128 /* for these two, see mapping.h */
#define DW_SENT_SLOTS 4096

enum dw_fault {
	DW_FAULT_ADDRESS = 1,
	DW_FAULT_DIVIDE,
	DW_FAULT_RANGE,
	DW_FAULT_INDEX,
	DW_FAULT_SIGNAL,
	DW_FAULT_ANCESTRY,
	DW_FAULT_SCRATCH,
};

/* The members of a party that are numbers. */
enum dw_member {
	DW_MEMBER_PID,
	DW_MEMBER_TID,
	DW_MEMBER_UID,
	DW_MEMBER_GID,
	DW_MEMBER_JID,
	DW_MEMBER_CGROUP,
	DW_MEMBER_AGE, /* of the process */
	DW_MEMBER_PARENT,
	DW_MEMBER_TASK,
	DW_MEMBER_KEY, /* the same for every firing by one thread, and for no other thread */
};

#define DW_MAX_READERS 8
#define DW_MAX_AGGREGATIONS 256
#define DW_MANY_ROWS 64 /* are collected before they are asked for, to keep room in the kernel */
#define DW_WRITER_SLOTS 64

/* The first word of a row's key. Only a few CPUs share a row, so that a busy one scales. */
#define DW_SHARD_CPUS 4
#define DW_MAX_SHARDS 16
#define DW_ROW_TAG(generation, shard, bucket) ((__u64)(generation) << 32 | (shard) << 16 | (bucket))
#define DW_ROW_GENERATION(tag) ((tag) >> 32)
#define DW_ROW_BUCKET(tag) ((tag)&0xffff)

/* The ways in which a provider can miss something. Each withdraws a report's all-clear. */
enum dw_loss {
	DW_LOSS_EVENT,	  /* an event passed its test and found the ring full */
	DW_LOSS_MESSAGE,  /* so did a message to the provider's C half */
	DW_LOSS_FIRING,	  /* a firing never reached its test: it was nested, or memory was short */
	DW_LOSS_ENTRY,	  /* one of the provider's tables refused or evicted an entry */
	DW_LOSS_VARIABLE, /* a store into an associative array or a self-> variable failed */
	DW_LOSS_ROW,	  /* an update of an aggregation found no room */
	DW_LOSS_CLAUSE,	  /* a clause was abandoned at a fault */
	DW_LOSS_KINDS,
};

struct dw_losses {
	__u64 of[DW_LOSS_KINDS];
};

#define DW_MAX_PROVIDERS 32 /* in one run */

#define DW_EXITED 0x100
#define DW_EXITED_IN_ERROR 0x200

enum dw_exit_site {
	DW_EXIT_IN_WATCH,
	DW_EXIT_IN_ERROR,
	DW_EXIT_IN_END,
};

struct dw_fault_report {
	__u32 kind, site;
	__u64 value; /* the address, index or argument */
};

/* Shared by every program and mapped into user space. */
struct dw_state {
	__u32 live;	     /* hooks fire only while this is set */
	__u32 reader_asleep; /* the next record must wake the reader */
	__u32 child_started; /* the command that dwatch runs has passed its exec */
	__u64 exited;	     /* 0, or DW_EXITED with the status of D's exit() in the low byte */
	__u64 wall_offset;   /* CLOCK_REALTIME less CLOCK_MONOTONIC */
	__u64 jail_cgroup;   /* the id that the cgroup of -j has now */
	__u32 generation;    /* of the aggregations' rows: see aggregate.h */
	__u32 reader_count;
	__s32 readers[DW_MAX_READERS]; /* of dwatch's output */
	__u32 name_was_met;	       /* -k has matched some process */
	__u32 pad[11];		       /* keeps the counters off the lines that every hook reads */
	struct dw_losses losses[DW_MAX_PROVIDERS];
	__u64 fault_lock; /* nobody waits for it: whoever finds it taken leaves `fault` alone */
	struct dw_fault_report fault;	    /* the latest */
	__u64 rows_made;		    /* since the last collection */
	__u64 dropped[DW_MAX_AGGREGATIONS]; /* updates that found no room */
	struct {
		__u64 count; /* of those that are adding to a row */
	} __attribute__((aligned(64))) writers[DW_WRITER_SLOTS];
};

enum dw_filter {
	DW_FILTER_PID = 1,
	DW_FILTER_UID = 2,
	DW_FILTER_GID = 4,
	DW_FILTER_NAME = 8,
	DW_FILTER_RUN = 16,
	DW_FILTER_JAIL = 32,
};

enum dw_namespace_kind {
	DW_NS_CGROUP,
	DW_NS_IPC,
	DW_NS_MNT,
	DW_NS_NET,
	DW_NS_PID,
	DW_NS_TIME,
	DW_NS_USER,
	DW_NS_UTS,
	DW_NS_KINDS,
};

#define DW_NS_CLONE_FLAGS                                                                          \
	{                                                                                          \
		CLONE_NEWCGROUP, CLONE_NEWIPC, CLONE_NEWNS, CLONE_NEWNET, CLONE_NEWPID,            \
			CLONE_NEWTIME, CLONE_NEWUSER, CLONE_NEWUTS                                 \
	}

#define DW_CGROUP_PATH_MAX 512

#define DW_ROOT_CGROUP_ID 1 /* in every hierarchy */
#define DW_JAIL_CGROUPS 8192
#define DW_JAIL_DEEPEST 47 /* the level of the cgroup of -j; those in it can be at any depth */

/* What -j names: the host, a namespace, a cgroup, or a set of cgroups. */
struct dw_jail {
	__u64 is_host;
	__u32 number, kind;
	__u64 cgroup;
	__u32 hierarchy; /* 0 for the unified one, or else that of the v1 pids controller */
	__u32 is_set;	 /* the cgroups are the keys of the map dw_jails */

	/* Where the one cgroup is, to find it again after a restart. In a cgroup namespace the path
	 * starts below the real root. */
	__u64 top; /* the id of the cgroup where it starts */
	__u32 depth, path_size;
	char path[DW_CGROUP_PATH_MAX]; /* or empty */
};

#define DW_MAX_FILTER_PIDS 32
#define DW_MAX_FILTER_NAMES 16

struct dw_name_filter {
	__u64 text[2], mask[2]; /* the bytes to find, with the NUL unless a star ends the pattern */
	__u64 any_before;	/* a star starts it */
};

/* Fixed before loading, so the verifier drops the code that a run does not need. */
struct dw_config {
	__u64 sample_period; /* of cpu:::sample; 0 for the default */
	__u32 pidns;	     /* dwatch's pid namespace; 0 for the initial one */
	__s32 self, child;
	__u32 child_mark;		      /* what the child becomes at its exec */
	__u32 marking;			      /* descendants are being marked */
	__u32 marks_descendants, marks_names; /* DW_MARK_DESCENDANT and DW_MARK_NAMED are in use */
	__u32 caching;			      /* command lines are being kept */
	__u32 max_args, max_depth;
	__u32 frames;
	__u32 wake_level;	     /* a power of two */
	__u32 ring_size, array_size; /* in bytes; 0 for the default */
	__u32 rows_size;	     /* the bytes for each aggregation, in each shard */
	__u32 thrift; /* the providers' large tables shrink by so many powers of two */
	__u32 provider;
	__u32 hides_readers; /* a line that this provider prints could cause the next */
	__u32 filters, ancestry;
	__u32 uid, gid;
	__u32 pid_count, name_count;
	__s32 pids[DW_MAX_FILTER_PIDS];
	struct dw_name_filter names[DW_MAX_FILTER_NAMES];
	struct dw_jail jail;
	__u32 names_cgroups;	       /* their paths are being kept */
	__u16 class_of[DW_MAX_PROBES]; /* 0 where the probe is not enabled */
};

#define DW_PID_LIMIT (1U << 22)

/* The table of marks has four bits for each pid, as dwatch's pid namespace numbers them. */
#define DW_KEPT_MARKS 15ULL
#define DW_MARKS_PER_WORD 16
#define DW_MARK_WORDS (DW_PID_LIMIT / DW_MARKS_PER_WORD)
#define DW_MARK_SHIFT(pid) ((pid) % DW_MARKS_PER_WORD * 4)

/* The tid in a DW_MEMBER_KEY. It is 0 for the kernel, whose whole key is 0, and for a thread
 * outside dwatch's pid namespace. */
#define DW_KEY_TID(key) ((key) % DW_PID_LIMIT)
