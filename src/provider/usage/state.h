/* state.h - what the parts of the usage provider share.
 *
 * A census, once or twice a second, reads the processes, their cgroups and the file systems, and
 * then fires the probes. Between two of them, walks over the threads look for stalls. */
#pragma once

#include "load/provider.h"
#include "provider/usage/usage.h"
#include "provider/usage/values.h"

#define MB (1LL << 20)
#define EAGER_FOR (30 * NS_PER_SEC) /* from the start of the watch */

/* A level is told only when it has moved noticeably since it was last told. */
struct gauge {
	int64_t told;
	unsigned rises; /* in a row */
	uint64_t told_at;
};

/* The least that something has been in the last minute or so. */
struct low_mark {
	int64_t current, earlier;
};

/* The memory of a cgroup, or of the machine. */
struct pool {
	uint64_t id;
	char *path;	     /* NULL for the machine, and for a cgroup that is not mounted here */
	struct pool *parent; /* NULL for the machine */
	uint64_t round;	     /* the last census that found a process in it */
	uint64_t read_at, told_at;
	unsigned misses; /* censuses that have found a watched process in it, but not its files */
	bool is_known;	 /* `now` has been read */
	struct memory_state now, told;
	struct memory_counts counts; /* since the census before */
	uint64_t counted_for;
	char *limit_name;
	struct process *member; /* of those that are watched, the one that has grown most */
	struct dw_who last_member;
	struct gauge gauge;
};

struct process {
	struct sample sample;
	struct pool *pool;
	uint64_t round; /* the last census that found it */
	bool is_busy;
	bool is_copy; /* it began with the pages of its parent, which is known too */
	int64_t zombies;
	int64_t change;	       /* of all its pages, since the census before */
	uint64_t touch_one_in; /* of its pages are sampled; 0 for none */
	struct low_mark low;
	struct gauge memory, mapped, descriptors, unreaped;
	uint64_t retold_at;
	char *opened; /* what its newest descriptors are */
	uint64_t opened_at;
};

struct usage {
	struct hooks *hooks;
	int link;
	uint64_t began, round;
	uint64_t census_at, census_gap, census_due, census_cost;
	bool is_last_census; /* before a report or a table */
	uint64_t low_marks_at;
	unsigned levels_left; /* that this census may still tell */

	struct hash processes; /* by tgid */
	struct pool machine;
	struct hash pools; /* by id */
	struct cgroups memory_cgroups, pids_cgroups, io_cgroups;
	uint64_t cgroups_round; /* the last census that has listed the first of those */

	struct hash stalls, threads;
	uint64_t walk_at, walk_due, walk_cost, alert_until;

	struct hash volumes; /* by device */
	uint64_t volumes_due, volumes_cost;
	int writers_link;
	uint64_t writers_since;

	bool samples_faults, has_warned;
	struct dw_image last_killed;
};

/* usage.c */

/* `values` is the probe's structure in values.h. Without an actor it is the kernel's doing. */
void usage_fire(struct usage *u, enum usage_probe probe, const struct dw_who *actor,
		const void *values, size_t size);

/* Tells a level if it has risen by `step`, or has fallen far. `actor` may be NULL. */
void usage_tell(struct usage *u, struct gauge *g, int64_t step, const struct process *actor,
		struct level_values *v);

/* Tells that a level, if it has been told at all, is no more. `actor` may be NULL. */
void usage_tell_end(struct usage *u, const struct gauge *g, const struct dw_who *actor,
		    struct level_values v);

/* Whether usage_tell() would. */
bool gauge_has_moved(const struct usage *u, const struct gauge *g, int64_t step,
		     const struct level_values *v);

/* processes.c */
void processes_take(struct usage *u, const struct sample *samples, size_t count);
struct process *processes_update(struct usage *u, const struct sample *s);
struct process *processes_find(const struct usage *u, uint32_t tgid);
void processes_tell(struct usage *u); /* and forgets those that have ended */
void processes_free(struct usage *u);
int64_t process_size(const struct process *p); /* all but its pages of files */
int64_t process_age(const struct process *p);
int64_t process_growth(const struct process *p);

/* limits.c */
struct limit limit_on_memory(const struct usage *u, const struct process *p);
struct limit limit_on_processes(struct usage *u, const struct process *p, struct arena *a);
const char *limit_on_io(struct usage *u, const struct thread_sample *t, struct arena *a,
			const char **cgroup);
void limit_prefer(struct limit *nearest, struct limit other);

/* descriptors.c: in words, or NULL. The caller frees it. */
char *descriptors_describe(int pid, int64_t count);

/* pools.c */
struct pool *pools_find(struct usage *u, uint64_t id); /* the machine, for 0 */
void pools_read(struct usage *u);
void pools_tell(struct usage *u);
void pools_free(struct usage *u);
struct limit pool_limit(const struct usage *u, const struct pool *p); /* its own, if it has one */
struct limit pool_nearest_limit(const struct usage *u, const struct pool *p);
bool pool_is_full(const struct pool *p);

/* fillers.c */
struct filler filler_of(const struct usage *u, const struct pool *p, int64_t limit,
			bool with_ended);
void oom_take(struct usage *u, const struct oom_message *m); /* the processes, as they were */
void oom_tell(struct usage *u, const struct oom_message *m);

/* stalls.c */
void stalls_take(struct usage *u, const struct sample *samples, size_t count, uint64_t now);
void stalls_notice(struct usage *u, const struct sample *samples, size_t count, uint64_t now);
void stalls_tell(struct usage *u);
void stalls_free(struct usage *u);

/* volumes.c */
void volumes_read(struct usage *u);
void volumes_tell(struct usage *u);
void volumes_free(struct usage *u);

/* touches.c: samples the page faults of a process that has grown. */
void touches_follow(struct usage *u, struct process *p);
void touches_forget(struct usage *u, const struct process *p);
