/* assemble.h - BPF instructions with labels. */
#pragma once

#include "d/program.h"

enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	R10
};

typedef unsigned label; /* 0 is none */

struct op {
	struct bpf_insn insn;
	label marks, target; /* an op that marks a label is no instruction */
	bool has_fixup;
	struct fixup fixup;
};

struct assembler {
	struct arena *arena; /* for what is needed only until asm_finish() */
	VEC(struct op) ops;
	label labels;
};

label asm_label(struct assembler *a);
void asm_mark(struct assembler *a, label l);
void asm_insn(struct assembler *a, int code, int dst, int src, int offset, int32_t immediate);

/* 64-bit arithmetic: dst op= src. `op` is BPF_ADD, BPF_MOV and so on. */
void asm_alu(struct assembler *a, int op, int dst, int src);
void asm_alu_number(struct assembler *a, int op, int dst, int32_t number);
void asm_number(struct assembler *a, int dst, uint64_t number);

/* The verifier will not compute with what it knows to be a pointer. This makes it a number. */
void asm_forget_pointer(struct assembler *a, int reg);

/* Sizes are in bytes. */
void asm_load(struct assembler *a, unsigned size, int dst, int base, int offset);
void asm_store(struct assembler *a, unsigned size, int base, int offset, int src);
void asm_store_number(struct assembler *a, unsigned size, int base, int offset, int32_t number);

/* `test` is BPF_JEQ, BPF_JSLT and so on. */
void asm_jump(struct assembler *a, label to);
void asm_jump_if(struct assembler *a, int test, int left, int right, label to);
void asm_jump_if_number(struct assembler *a, int test, int left, int32_t number, label to);

void asm_helper(struct assembler *a, int helper);
void asm_call(struct assembler *a, const char *routine);
void asm_map(struct assembler *a, int dst, size_t map);
void asm_named_map(struct assembler *a, int dst, const char *name);
void asm_data_address(struct assembler *a, int dst, size_t offset);

/* Moves the ops from `start` on to the earlier position `to`. */
void asm_move_back(struct assembler *a, size_t start, size_t to);

/* Leaves out what cannot be reached, which the verifier would refuse. A jump may be of any length
 * if it goes forward. */
void asm_finish(struct assembler *a, struct arena *kept, struct code *out);
