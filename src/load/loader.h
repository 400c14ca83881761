/* loader.h - what the parts of the loader share. */
#pragma once

#include "load/tracer.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

/* A program that a provider has chosen. */
struct use {
	struct bpf_program *program;
	const struct hook_kind *kind;
	const char *target;
	unsigned sites;
	int btf_id;
};

struct hooks {
	struct tracer *tracer;
	const struct provider *provider;
	struct bpf_object *object;
	struct diag *diag; /* while loading */
	probes probes;
	VEC(struct use) uses;
	struct dw_config config;
	void *state;
	uint64_t next_tick;
};

enum shared_map {
	SHARED_STATE,
	SHARED_RING,
	SHARED_FRAMES,
	SHARED_MARKS,
	SHARED_ARGS,
	SHARED_MAPS
};

struct tracer {
	struct arena arena;
	const struct program *program;
	struct kernel *kernel;
	struct dw_config config;
	VEC(struct hooks *) hooks;
	VEC(int) maps; /* the shared ones, then the program's */
	VEC(int) links;
	struct btf *map_types;
	struct dw_state *state;
	uint64_t skipped;
};

/* maps.c */
int maps_create(struct tracer *t, struct diag *d);
void maps_share(struct hooks *h);
void maps_free(struct tracer *t);

/* hooks.c */
int hooks_load(struct hooks *h, bool tracks_processes, struct diag *d);
int hooks_attach(struct hooks *h, struct diag *d);

/* link.c: puts the compiled clauses into a program that libbpf is about to load. */
int link_clauses(struct hooks *h, const struct use *use, struct bpf_prog_load_opts *opts);
