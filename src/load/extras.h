/* extras.h - the functions of bpf/extras.bpf.c, for a program that calls one. */
#pragma once

#include "base/arena.h"

#include <linux/bpf.h>

struct extra_call {
	size_t at;
	const char *callee;
};

struct extra_function {
	const char *name;
	const char *
		model; /* a routine of every provider that has the same prototype, and so its BTF */
	VEC(struct bpf_insn) insns;
	VEC(struct extra_call) calls; /* and the addresses of callbacks */
};

typedef VEC(struct extra_function) extras;

/* `image` is the object's ELF file. */
extras extras_read(struct arena *a, void *image, size_t size);
