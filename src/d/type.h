/* type.h - D's types, and the kernel's by way of BTF. */
#pragma once

#include "d/syntax/tree.h"

struct btf;
struct hash;

enum type_kind {
	TY_VOID,
	TY_INT,
	TY_POINTER, /* into the kernel */
	TY_STRING,
	TY_PARTY, /* a process or the kernel, as an event names it */
	TY_ARRAY,
	TY_STRUCT,   /* or a union */
	TY_FLOAT,    /* it has a size, and nothing else can be done with it */
	TY_DEFERRED, /* turned into text only when it is printed */
};

struct type {
	enum type_kind kind;
	uint32_t size; /* of a string, the most that it can need with its NUL */
	bool is_signed;
	bool is_wide; /* an int or an unsigned int whose value has all 64 bits: see type_widen() */
	bool holds_float; /* an integer that has the bits of one, to be printed */
	/* What is pointed at, an element, or what a deferred value carries. */
	const struct type *to;
	uint32_t btf_id; /* of a structure */
	const char *name;
	const struct function *deferred;
	const struct btf *btf;		/* in which btf_id counts */
	unsigned depth;			/* of a stack, the most frames to print; 0 for all */
	struct record *record;		/* of a structure that is not the kernel's */
	const struct decl *enumeration; /* of an int that a script has declared as an enum */
};

struct member {
	const struct type *type;
	uint32_t bit_offset, bits; /* `bits` is 0 unless it is a bit field */
	const char *name;	   /* "" for padding, and for an anonymous structure */
	const char *spelling;	   /* of its type, as it was declared */
};

struct record {
	VEC(struct member) members;
	uint32_t alignment; /* 0 until it is complete */
	/* One for its tag and one for each typedef, to be given its size. */
	VEC(struct type *) types;
};

extern const struct type type_void, type_bool, type_int, type_uint, type_long, type_ulong,
	type_party;
extern const struct type type_string; /* of any length */
extern const struct type type_comm;   /* a task's name, of which the kernel keeps 15 bytes */
extern const struct type type_args;   /* a command line: see DW_ARGS_WHO */

const struct type *type_integer(uint32_t size, bool is_signed);
const struct type *type_pointer(struct arena *a, const struct type *to);
const struct type *type_array(struct arena *a, const struct type *element, uint32_t count);
const struct type *type_string_of(struct arena *a, size_t size);

/* C's integer promotions. */
const struct type *type_promote(const struct type *t);

/* The type of a computed value. As in DTrace, arithmetic is done in 64 bits whatever the types, so
 * 5 * 1000000000 does not wrap. Where C would have an int or an unsigned int, the result is a wide
 * one: its `size` is 8, but it ranks as an int in conversions and for sizeof. */
const struct type *type_widen(const struct type *t);

/* C's usual arithmetic conversions, then type_widen(). They decide only the signedness. */
const struct type *type_common(const struct type *a, const struct type *b);

/* An integer type that holds the values of both. It is signed if either is. */
const struct type *type_join(const struct type *a, const struct type *b);

/* The size that C gives the type. */
uint32_t type_sizeof(const struct type *t);

/* A value as a register holds it: cut to the type's size and extended again. */
uint64_t type_wrap(const struct type *t, uint64_t value);

/* Whether a value fits in a register. The others are text, or bytes with a length. */
bool type_is_scalar(const struct type *t);
bool type_is_text(const struct type *t);

/* A structure or an array. Generated code handles one by its address. */
bool type_is_object(const struct type *t);

/* Whether C would take them for one type, signs and qualifiers aside. */
bool type_is_same(const struct type *a, const struct type *b);

/* 0 for a type that is not complete. */
uint32_t type_alignment(const struct type *t);

/* The bytes that a value takes in a variable or a key. */
uint32_t type_room(const struct type *t);

const char *type_spelling(struct arena *a, const struct type *t);

/* A type that D knows without the kernel, such as "unsigned long" or "pid_t"; else NULL. */
const struct type *type_builtin(const char *name);

/* "struct file" or "gfp_t"; else NULL, with the near names offered to `near` if it is given. */
const struct type *type_from_kernel(struct arena *a, const struct btf *btf, const char *name,
				    struct nearest *near);

/* The type that BTF gives a kernel variable, or NULL. It has few but those that each CPU has. */
const struct type *type_of_kernel_variable(struct arena *a, const struct btf *btf, const char *name,
					   bool *is_per_cpu);

/* Finds a constant of any of the kernel's enums. Returns its type, or NULL. The first call fills
 * `index`, which must be empty then. */
const struct type *type_enumerator(const struct btf *btf, struct hash *index, const char *name,
				   uint64_t *value);

/* Returns false past the last. */
bool type_member_at(struct arena *a, const struct type *of, size_t index, struct member *out);

/* Also looks inside anonymous members. The other names are offered to `near` if it is given. */
bool type_member(struct arena *a, const struct type *of, const char *name, struct nearest *near,
		 struct member *found);
