/* probe.h - what the compiler needs to know of a probe. Providers fill these in. */
#pragma once

#include "base/arena.h"

enum value_source {
	FROM_WORD,	     /* that word of the payload: write FROM_PAYLOAD() or FROM_RAW_ARG() */
	FROM_STRING_POINTER, /* the same for a string, "" if NULL: write FROM_PAYLOAD_STRING() */
	FROM_ROUTINE,	     /* routine(fire, number), or routine(fire, out, number) for a string */
	FROM_CONSTANT,	     /* the number itself */
	FROM_SUBJECT,	     /* fire->subject */
	FROM_CONTEXT, /* a number from routine(ctx), a DW_STATIC_ROUTINE that sees typed pointers */
};

/* Something that a clause can read at a probe. A list of them ends with a zeroed row. */
struct probe_value {
	const char *name; /* as D spells it: "callpath", "arg0", "args[1]->pr_pid" */
	const char *type; /* as D spells it: "int", "string", "party", "struct file *" */
	enum value_source source;
	unsigned number;
	const char *routine;
	const struct probe_value *more; /* in the last row: a list that continues this one */
};

/* The source and number of a value that is a member of `struct KIND_payload`: see bpf/abi.h. It
 * must be a 64-bit number or a pointer, and for FROM_PAYLOAD_STRING a `const char *`. */
#define FROM_PAYLOAD(kind, member) FROM_WORD, PAYLOAD_WORD(struct kind##_payload, member, false)
#define FROM_PAYLOAD_STRING(kind, member)                                                          \
	FROM_STRING_POINTER, PAYLOAD_WORD(struct kind##_payload, member, true)

#define FROM_RAW_ARG(n) FROM_WORD, (n) /* of a struct raw_payload */

#define PAYLOAD_WORD(type, member, is_string)                                                      \
	(offsetof(type, member) / sizeof(uint64_t) +                                               \
	 0 * sizeof(struct {                                                                       \
		 _Static_assert(sizeof(__typeof__(((type *)0)->member)) == sizeof(uint64_t),       \
				#member " must have 64 bits for D to read it");                    \
		 _Static_assert(__builtin_types_compatible_p(__typeof__(((type *)0)->member),      \
							     const char *) == (is_string),         \
				#member " is a string if and only if it is a const char *");       \
		 char unused;                                                                      \
	 }))

/* Counts as a value that is read wherever copyin() or copyinstr() is called. */
#define READS_USER_MEMORY "copyin()"

/* Likewise wherever a party's parent is read, or progenyof() is called. */
#define READS_PARENT "->parent"

/* Likewise wherever a user stack is taken. */
#define READS_USER_STACK "ustack()"

enum probe_flag {
	PROBE_UNFILTERED = 1,	 /* no filter applies: BEGIN, END and ticks */
	PROBE_TASK_STORAGE = 2,	 /* its hooks give dw_fire() the actor's task, so self-> is cheap */
	PROBE_UNLISTED = 4,	 /* left out of listings and suggestions */
	PROBE_OWN_RING = 8,	 /* records go to the provider's ring named dw_own_ring */
	PROBE_ACTOR_RUNS = 16,	 /* the actor is the running task, whose memory can be read */
	PROBE_ONE_OF_MANY = 32,	 /* shares its code with probes of other names */
	PROBE_WAKES = 64,	 /* its hooks give dw_fire() the subject's task, which is asleep */
	PROBE_ASKS_HELPER = 128, /* its provider forks for it: see system/subprocess.h */
	PROBE_ON_FAULT = 256,	 /* it has no hook, and fires in any clause that faults: ERROR */
	PROBE_LAST = 512,	 /* it fires once the watch is over: END */
	PROBE_NO_PC = 1024,	 /* it interrupts no code, so it lacks DTrace's arg0 and arg1 */
};

struct probe {
	const char *provider, *module, *function, *name;
	unsigned id; /* fire->probe: below DW_MAX_PROBES, and unique within its owner */
	const struct probe_value *values;
	unsigned sites; /* a bit for each hook that can fire it: see hooks_use() */
	unsigned flags;
	const char *aliases; /* other names of the function, separated by spaces */
	const struct provider *owner;
	const void *detail;	 /* for the owner's own use */
	const struct btf *types; /* if not the kernel's alone: those of the probe's module too */
	uint64_t capabilities;	 /* that it needs besides its owner's */
	unsigned number;	 /* D's id, which the catalog makes of the owner and `id` */
};

typedef VEC(const struct probe *) probes;
