/* type.h - D's types, and the kernel's by way of BTF. */
#pragma once

#include "d/syntax/tree.h"

struct btf;

enum type_kind {
	TY_VOID,
	TY_INT,
	TY_POINTER, /* into the kernel */
	TY_STRING,
	TY_PARTY, /* a process or the kernel, as an event names it */
	TY_ARRAY,
	TY_STRUCT,
	TY_LATE, /* turned into text only when it is printed */
};

struct type {
	enum type_kind kind;
	uint32_t size; /* of a string, the most that it can need with its NUL */
	bool is_signed;
	const struct type *to; /* what is pointed at, an element, or what a late value carries */
	uint32_t btf_id;       /* of a structure */
	const char *name;
	const struct function *late;
	const struct btf *btf; /* in which btf_id counts */
	unsigned depth;	       /* of a stack, the most frames to print; 0 for all */
};

extern const struct type type_void, type_bool, type_int, type_uint, type_long, type_ulong,
	type_party;
extern const struct type type_string; /* of any length */
extern const struct type type_args;   /* a command line: see DW_ARGS_WHO */

const struct type *type_integer(uint32_t size, bool is_signed);
const struct type *type_pointer(struct arena *a, const struct type *to);
const struct type *type_string_of(struct arena *a, size_t size);

/* C's integer promotions, and its usual arithmetic conversions. */
const struct type *type_promote(const struct type *t);
const struct type *type_common(const struct type *a, const struct type *b);

/* A value as a register holds it: cut to the type's size and extended again. */
uint64_t type_wrap(const struct type *t, uint64_t value);

/* Whether a value fits in a register. The others are text, or bytes with a length. */
bool type_is_scalar(const struct type *t);
bool type_is_text(const struct type *t);

/* The bytes that a value takes in a variable or a key. */
uint32_t type_room(const struct type *t);

const char *type_spelling(struct arena *a, const struct type *t);

/* A type that D knows without the kernel, such as "unsigned long" or "pid_t"; else NULL. */
const struct type *type_builtin(const char *name);

/* "struct file" or "gfp_t"; else NULL, with the near names offered to `near`. */
const struct type *type_from_kernel(struct arena *a, const struct btf *btf, const char *name,
				    struct nearest *near);

/* Finds a constant of any of the kernel's enums. Returns its type, or NULL. */
const struct type *type_enumerator(const struct btf *btf, const char *name, uint64_t *value);

struct member {
	const struct type *type;
	uint32_t bit_offset, bits; /* `bits` is 0 unless it is a bit field */
};

/* Looks for `near->typed`, also inside anonymous members. */
bool type_member(struct arena *a, const struct type *of, struct nearest *near,
		 struct member *found);
