/* provider.h - what a provider's C half is, and what it may ask of the loader. */
#pragma once

#include "base/diag.h"
#include "bpf/abi.h"
#include "d/probe.h"
#include "system/kernel.h"

#include <linux/capability.h>
#include <linux/perf_event.h>

struct hooks;	/* one provider's part in one run */
struct listing; /* a search for probes: see catalog/catalog.h */

#define CAPABILITY(name) (1ULL << (name))
#define TRACING (CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON))

#define KERNEL_ENOTSUPP 524    /* an errno that the C library does not know */
#define ATTACH_UPROBE_MULTI 48 /* newer than the headers may be */

/* The site of the probes that hooks_fire() fires. A provider numbers its own from SITE(0). */
#define SITE_USER 1U
#define SITE(n) (2U << (n))

/* Only `name`, and `probes` or `list`, are required. The functions return -1 with a message.
 *
 * A tracker, in src/track/, is a provider that keeps state for others in the maps that `shares`
 * names. It needs no probes, and is loaded once, before the others, if any of them asks for it. */
struct provider {
	const char *name; /* of NAME.bpf.c */
	const struct probe *probes;
	size_t probe_count;
	int (*list)(struct listing *l, struct diag *d); /* for probes that are no fixed table */
	bool unstable;	      /* its probes are the kernel's internals, and change with it */
	unsigned most_probes; /* that attach in a few seconds; 0 for as many as have ids */
	bool finishes_last;
	bool never_echoes;     /* passing on a line of output fires none of its probes */
	uint64_t capabilities; /* that it needs besides TRACING */
	size_t state_size;     /* of what hooks_state() returns */

	/* Of a tracker; ends with NULL. Whoever asks for it gets these in place of its own maps of
	 * the same names, so both declare them in one header. */
	const char *const *shares;

	/* Of the process tracker, for which nobody asks: whether a run with these settings needs
	 * it. */
	bool (*is_needed)(const struct dw_config *config);

	/* Asks for trackers with hooks_track(), before any object is opened. No tracker does. */
	void (*ask)(struct hooks *h);

	/* Whether `choose` will look up kernel symbols, so that they can be read meanwhile. */
	bool (*needs_symbols)(const struct hooks *h);

	/* Picks programs with hooks_use(), and fills in their settings. Nothing is loaded yet. */
	int (*choose)(struct hooks *h, struct diag *d);

	/* After attaching: `prepare` before any probe can fire, and `start` once all can. */
	int (*prepare)(struct hooks *h, struct diag *d);
	void (*start)(struct hooks *h);

	/* Called after `start`, and then whenever the time that it returned has come. */
	uint64_t (*tick)(struct hooks *h, uint64_t now);

	/* Whether it is measuring some trouble, so that the light recorder must not slow `tick`. */
	bool (*is_alert)(struct hooks *h);

	/* Brings up to date what is sampled and not counted. `is_last` says that a table or a
	 * report is made of it next. */
	void (*refresh)(struct hooks *h, bool is_last);

	/* What the BPF half sent with dw_post(), in time order with the events. */
	void (*message)(struct hooks *h, const void *data, size_t size);

	/* At the end, when no hook fires any more: `finish` may still call hooks_fire(). `release`
	 * frees what the state holds, and is called even if nothing else was. */
	void (*finish)(struct hooks *h);
	void (*release)(struct hooks *h);
};

/* What the script wants. */
const probes *hooks_probes(const struct hooks *h);
bool hooks_enabled(const struct hooks *h, unsigned id);
bool hooks_wants_site(const struct hooks *h, unsigned sites);
bool hooks_reads(const struct hooks *h, const char *value);
bool hooks_reads_at(const struct hooks *h, const char *value, unsigned sites);
bool hooks_needs_error(const struct hooks *h, unsigned sites); /* no clause there runs without */

/* For `ask`. The bits of `wants` are the tracker's own; hooks_wanted() gives it those of all who
 * asked. A report that goes on without a tracker also goes on without them. */
void hooks_track(struct hooks *h, const struct provider *tracker, unsigned wants);
unsigned hooks_wanted(const struct hooks *tracker);
struct hooks *hooks_tracker(const struct hooks *h, const struct provider *tracker); /* or NULL */

/* Whether the option thrifty lets it do without some hooks. A report's does not bind others. */
bool hooks_is_thrifty(const struct hooks *h);

/* Loads and attaches this program, with the clauses of the probes at these sites: none if 0. It
 * goes where its DW_HOOK() says, or to the tracepoint or function `target`. */
void hooks_use(struct hooks *h, const char *program, unsigned sites);
void hooks_use_at(struct hooks *h, const char *program, unsigned sites, const char *target);

/* The provider makes up for this program's recursion misses, so they do not count as a loss. */
void hooks_ignore_misses(struct hooks *h, const char *program);

/* In this program the routine could only give 0, so its clauses are linked without it. */
void hooks_omit(struct hooks *h, const char *program, const char *routine);

/* The same for all the other programs that have been chosen so far. */
void hooks_omit_but_in(struct hooks *h, const char *program, const char *routine);

/* Loads a clone of a DW_HOOK("cloned") for one probe, and attaches that. */
struct program_clone {
	const struct probe *probe; /* without a function, its name is a tracepoint's */
	uint32_t constant;	   /* what DW_CLONE_PLACEHOLDER becomes */
	int btf_id, btf_fd;	   /* of a function, and of its module's types or 0 */
	bool at_return;
};

void hooks_use_clone(struct hooks *h, const char *program, const struct program_clone *c);

/* Says that the kernel will not attach one probe. That is a warning, unless none is left. */
void hooks_leave_out(struct hooks *h, const struct probe *p, int error);

/* Sets the constants that DW_SETTINGS() declares as `name`. */
void hooks_configure(struct hooks *h, const char *name, const void *value, size_t size);
void hooks_size_map(struct hooks *h, const char *name, uint32_t entries);

struct kernel *hooks_kernel(struct hooks *h);
const struct dw_config *hooks_config(const struct hooks *h);
void *hooks_state(struct hooks *h); /* zeroed at first */

/* After loading. A descriptor given to hooks_keep() is closed when the hooks are detached. */
int hooks_map_fd(const struct hooks *h, const char *name);
int hooks_program_fd(const struct hooks *h, const char *name);
struct bpf_program *hooks_program(const struct hooks *h,
				  const char *name); /* for libbpf to attach */
void hooks_keep(struct hooks *h, int fd);

/* Opens a perf event that runs the program, with this cookie. Returns -1 with errno set. */
int hooks_attach_event(struct hooks *h, const char *program, struct perf_event_attr *event, int pid,
		       int cpu, uint64_t cookie);

/* Runs a DW_HOOK("user") now, with two words as its context. Returns its result, or else -1. */
int hooks_run(struct hooks *h, const char *program, uint64_t first, uint64_t second);

/* For `message`: brings the next `tick` forward to this time. */
void hooks_tick_by(struct hooks *h, uint64_t time);

/* Runs the clauses of a probe at SITE_USER, now. */
void hooks_fire(struct hooks *h, const struct dw_user_fire *fire);

/* Whether the watch has started, and neither exit() nor anything else has ended it. */
bool hooks_is_live(const struct hooks *h);

/* Whether the light recorder has this provider's hooks on calls or packets detached just now. */
bool hooks_holds_back(const struct hooks *h);

/* Tells the user of something that will be missed. */
void hooks_warn(struct hooks *h, const char *format, ...) PRINTF_LIKE(2, 3);

/* Counts what the C half had to drop, as dw_lose() and dw_skipped() do in the BPF half. */
void hooks_lose(struct hooks *h, enum dw_loss kind, uint64_t count);
void hooks_skipped(struct hooks *h, uint64_t count);
