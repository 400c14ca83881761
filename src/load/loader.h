/* loader.h - what the parts of the loader share. */
#pragma once

#include "base/hash.h"
#include "load/tracer.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

/* A program that a provider has chosen. */
struct use {
	struct bpf_program *program; /* while its object lasts */
	const char *name;
	const struct hook_kind *kind;
	const char *target;
	const char *omitted; /* see hooks_omit() */
	unsigned sites;
	int btf_id;
	bool ignores_misses;
};

typedef VEC(int) links; /* descriptors, each of which keeps a hook attached */

struct loaded_clone {
	struct program_clone clone;
	int fd;
};

struct hooks {
	struct tracer *tracer;
	const struct provider *provider;
	struct bpf_object *object;
	struct hash map_fds, program_fds; /* by name, in place of the object */
	int types;	    /* until loaded: a file with the kernel's types that the object needs */
	bool reads_excerpt; /* which is that file; without /proc, libbpf reads all types */
	struct diag *diag;  /* while loading */
	VEC(struct verification *) verifications;
	struct arena linked; /* what the program that is being loaded refers to */
	probes probes;
	VEC(struct hooks *) trackers; /* that it has asked for */
	unsigned wanted;	      /* of a tracker: what it has been asked for */
	VEC(struct use) uses;
	VEC(struct loaded_clone) clones;
	links links;
	const struct probe *first_left_out;
	size_t left_out;
	int why_left_out;
	struct dw_config config;
	void *state;
	uint64_t next_tick;
	const char *why_absent; /* set if a report goes on without this provider */
};

enum shared_map {
	SHARED_STATE,
	SHARED_RING,
	SHARED_FRAMES,
	SHARED_JAILS,
	SHARED_MAPS
};

struct tracer {
	struct arena arena;
	const struct program *program;
	struct kernel *kernel;
	enum types_fate types_fate;
	struct dw_config config;
	VEC(struct hooks *) hooks;
	struct hooks *processes; /* the process tracker, or NULL if the run does not need it */
	VEC(int) maps;		 /* the shared ones, then the program's */
	const char *first_fault; /* why a report lost a provider that this kernel should take */
	strings warnings;
	size_t warned;
	struct btf *map_types;
	struct dw_state *state;
	uint64_t next_sweep;
	links closer_links;
};

/* tracer.c: what to do about an errno that tells of a resource that has run out, or else NULL. */
const char *remedy_for_want(int error);

/* maps.c. The first puts into the settings the sizes with which the second will make them. */
void maps_plan(struct tracer *t);
int maps_create(struct tracer *t, struct diag *d);
void maps_share(struct hooks *h);
void maps_free(struct tracer *t);

/* hooks.c. Only choosing needs the kernel's types. The kernel may still be verifying after
 * hooks_load(); hooks_await() has its verdict, and fails with the same `d`. */
int hooks_open(struct hooks *h, struct diag *d);
int hooks_choose(struct hooks *h, struct diag *d);
int hooks_load(struct hooks *h, struct diag *d);
int hooks_await(struct hooks *h);
int hooks_attach(struct hooks *h, struct diag *d);
bool hooks_serve_more_than_report(const struct hooks *h); /* false if there is no report */
void hooks_complain(const char *verifier_log);
void *object_unpack(const char *file, size_t *size); /* to be freed; or NULL */
int use_attach(const struct hooks *h,
	       const struct use *u); /* returns its link, or -1 with errno set */

/* parts.c. The first frees the object, before anyone has been given one of its descriptors. */
void parts_keep_only(struct hooks *h);
void parts_free(struct hooks *h);

/* closer.c: whether only such programs add entries to this map of the script. */
bool closer_alone_fills(const struct tracer *t, size_t map);

/* closer.c: whether this program is attached only for a closer look. */
bool closer_holds_back(const struct tracer *t, const struct use *u);

/* pace.c: when a provider that wants its next tick at `due` gets it. */
uint64_t pace_tick(struct hooks *h, uint64_t now, uint64_t due);

/* sweep.c: frees the self-> variables of threads that have ended, if that is due. */
void sweep_thread_variables(struct tracer *t, uint64_t now);

/* clones.c */
int clones_load(struct hooks *h, const struct use *use, const struct bpf_prog_load_opts *opts);
void clones_attach(struct hooks *h);
void clones_free(struct hooks *h);

/* link.c: puts the compiled clauses into a program that libbpf is about to load. */
int link_clauses(struct hooks *h, const struct use *use, struct bpf_prog_load_opts *opts);

struct linked {
	struct bpf_insn *insns;
	size_t count;
};

/* The same with only one probe's clauses, and as a copy in `a`. */
int link_for_probe(struct hooks *h, const struct use *use, const struct probe *p, struct arena *a,
		   struct bpf_prog_load_opts *opts, struct linked *out);

/* verify.c. The first may change the code and the options to those of an empty program. The second
 * takes the errno of libbpf's loading, or 0, and returns that of the whole. */
void verify_aside(struct hooks *h, const struct use *use, struct linked *code,
		  struct bpf_prog_load_opts *opts);
int verify_await(struct hooks *h, int error);
