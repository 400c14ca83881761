/* tracer.h - a compiled program in the kernel. All of it goes when its descriptors close. */
#pragma once

#include "d/program.h"
#include "load/provider.h"

#include <signal.h>

struct tracer;

/* Call this first: libbpf would otherwise write to stderr. */
void hooks_silence_libbpf(void);

enum types_fate {
	KEEP_TYPES,
	FREE_TYPES, /* the kernel's, as soon as loading can do without them */
};

/* Loads, but attaches nothing. `config` holds the user's settings; the rest is filled in here.
 * `processes` is the process tracker. */
struct tracer *tracer_load(const struct program *p, const struct dw_config *config,
			   const struct provider *processes, struct kernel *k, enum types_fate fate,
			   struct diag *d);
void tracer_free(struct tracer *t);

/* Loads and unloads. It also fails where a report would go on without a provider that ought to
 * load. */
int tracer_verify(const struct program *p, const struct dw_config *config,
		  const struct provider *processes, struct kernel *k, struct diag *d);

/* In this order. Probes fire from tracer_start() to tracer_stop(); END fires in tracer_finish().
 * Once `*hurry` is set, tracer_stop() leaves the hooks that are slow to detach to a child process;
 * they run no clause meanwhile. A signal handler that interrupts tracer_attach() may call it. */
int tracer_attach(struct tracer *t, struct diag *d);
void tracer_start(struct tracer *t);
void tracer_stop(struct tracer *t, const volatile sig_atomic_t *hurry);
void tracer_finish(struct tracer *t);

/* With the option "light": attaches or detaches the hooks on every call or packet, and says
 * whether a probe fires in those. */
void tracer_look_closer(struct tracer *t, bool is_on);
bool tracer_needs_closer_look(const struct tracer *t, const struct probe *p);

/* Lets the providers do what is due. When they next want to can change with each message. */
void tracer_tick(struct tracer *t, uint64_t now);
uint64_t tracer_next_tick(const struct tracer *t);

/* Lets them bring up to date what the tables are about to show. */
void tracer_refresh(struct tracer *t, bool is_last);

/* The next thing that they have said with hooks_warn(), or NULL. */
const char *tracer_warning(struct tracer *t);

/* A report does without a provider that this kernel cannot run. This says why; else NULL. */
const char *tracer_why_absent(const struct tracer *t, const struct provider *p);

/* Hands a DW_MESSAGE record to its provider, or counts it as lost to that provider. */
void tracer_deliver(struct tracer *t, const struct dw_header *message);
void tracer_discard(struct tracer *t, const struct dw_header *message);

volatile struct dw_state *tracer_state(struct tracer *t);
const struct dw_config *tracer_config(const struct tracer *t);

/* The process tracker's part in this run, or NULL if the run does not need it. */
struct hooks *tracer_processes(const struct tracer *t);

/* What a provider has lost so far, or all of them if it is NULL. The firings that the kernel
 * itself has missed are included, and so are the losses of the trackers that it relies on. */
struct dw_losses tracer_losses(const struct tracer *t, const struct provider *p);

/* Each provider that has probes in this run, in turn, then NULL. */
const struct provider *tracer_provider(const struct tracer *t, size_t index);

/* The descriptor of each ring in turn, then -1. */
int tracer_ring(const struct tracer *t, size_t index);

/* The descriptor of program.maps[index]. */
int tracer_map(const struct tracer *t, size_t index);

/* Takes out of the kernel what has been added to the aggregations since the last call. `key` is
 * past its tag word. A handler that returns false is given the row again next time; it can do so
 * only while the row `may_wait`. */
typedef bool (*row_handler)(void *context, const struct aggregation *a, const char *key,
			    size_t bucket, const uint64_t *words, bool may_wait);
void tracer_collect(struct tracer *t, row_handler take, void *context);

/* Adds a cgroup to those of -j, or takes it out. Any thread may call this. */
void tracer_set_jail(const struct tracer *t, uint64_t cgroup, bool is_chosen);

/* The capabilities that a program needs, as CAPABILITY() bits. */
uint64_t tracer_needs(const struct program *p);
