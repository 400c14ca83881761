/* generator.h - what the parts of the generator share.
 *
 * A scalar is computed into R0, extended to 64 bits as its type says. Nothing else stays in R0 to
 * R5 while an operand is computed: it waits in a slot. Text and bytes lie in the frame or the data.
 * A structure or an array is computed like a scalar, as its address.
 *
 * The frame is scratch memory that a firing claims when it first needs it:
 *
 *     | taken | record | this-> strings, kept fields | alloca() | temporaries ... | a dw_str |
 *
 * A routine may write all over the window of its result, so a result is always the topmost thing.
 */
#pragma once

#include "base/hash.h"
#include "bpf/abi.h"
#include "d/generate/assemble.h"
#include "d/routine.h"
#include "d/variable.h"

#define REG_FIRE R6
#define REG_FRAME R7 /* 0 until claimed */
#define REG_SELF R8  /* the self-> scalars in task storage; 0 until looked up */
#define REG_SLOT R9

/* The stack. A hook and the routines below it share 512 bytes with this. */
#define STACK_CONTEXT (-8)
#define STACK_TASK (-16)
#define STACK_VALUE (-24)
#define STACK_KEY (-40)
#define STACK_KEY_SIZE 16
#define STACK_TEMPORARIES 3 /* after the this-> numbers. Linux 6 counts a stack in steps of 32. */

#define FRAME_RECORD 8

enum area {
	AREA_REGISTER,
	AREA_STACK,
	AREA_FRAME,
	AREA_DATA
};

struct location {
	enum area area;
	int64_t offset;
};

/* Slots and frame space are allocated like a stack. Restoring a saved watermark frees what was
 * taken since. */
struct watermark {
	unsigned slots;
	size_t top;
};

/* A list of the fields that have been computed on every path to this point. */
struct cached_field {
	const struct variable *field;
	const struct cached_field *next;
};

/* A single-entry stretch of code, such as one branch of ?:. It may be skipped, so the code after it
 * cannot rely on its claim of the frame or on its cached fields. */
struct region {
	size_t start;
	bool claimed;
	bool assigns; /* so the fields that were computed before it may be out of date */
	const struct cached_field *cached;
};

/* The value of an N_LET. */
struct temporary {
	uint64_t number;
	struct location location;
};

struct generator {
	struct arena *arena;
	struct trap *trap;
	struct program *program;
	struct assembler as;
	const struct class *class;
	const struct clause *clause;
	label abandon, finish; /* the ends of the clause, and of the firing */
	label unsent;	       /* past the sending of the record at hand */
	label faulted;	       /* where ERROR fires for this clause, once it can fault */
	label past_gate;       /* set only while the gate is generated */
	bool is_in_error;
	unsigned action; /* the number of the statement, from 1; 0 in the predicate */
	struct location error_args;
	VEC(struct variable *) locals; /* the class's, and ERROR's */
	struct location numbers; /* those of them that are scalars in the frame, side by side */
	size_t numbers_size;
	struct location scratch; /* a word for how much of it is in use, and then the memory */
	size_t scratch_size;
	struct location zeroes, tickets; /* the second: a counter, then one for each speculation */
	struct location code_bounds;	 /* the program's, once they are in the data */
	size_t zeroes_size, free_ids_map;
	struct watermark watermark;
	unsigned stack_locals;
	struct region region;
	VEC(struct temporary) temporaries;
	struct hash tables; /* those that are in the data, by their `texts` */
	size_t self_map, record_size;
};

/* generate.c: fails early once the code is certain to be too long for the kernel. */
void check_length(struct generator *g);
void gen_effect(struct generator *g, const struct node *n); /* computes it, for no value */
/* Keeps the fault, whose value is in R3, for ERROR. Returns where to go once it is counted. */
label gen_note_fault(struct generator *g, enum dw_fault kind);

/* generate_gate.c */
void gen_gate(struct generator *g);

/* generate_memory.c. The first sets aside the scratch memory that the clauses can need. */
void place_scratch(struct generator *g);
void gen_alloca(struct generator *g, const struct node *n);
void gen_copy(struct generator *g, const struct node *n);
struct location gen_read(struct generator *g, const struct node *n); /* an N_LOAD or N_PART */
struct location gen_store(struct generator *g, const struct node *n);

/* R1 and R2 say where to and how much. */
void gen_read_memory(struct generator *g, const struct node *n, int helper,
		     struct location address);

/* generate_speculation.c */
void place_speculations(struct generator *g);
void gen_speculation(struct generator *g, const struct node *n);

/* generate_frame.c */
struct region region_enter(struct generator *g);
void region_leave(struct generator *g, struct region outer);
void invalidate_fields(struct generator *g);
void need_frame(struct generator *g);
struct location take_frame(struct generator *g, size_t size);
struct location take_slot(struct generator *g);
struct location stack_slot(unsigned index);
struct location add_data(struct generator *g, const void *bytes, size_t size);
struct location zeroes(struct generator *g, size_t size); /* that nothing writes to */

/* These may use R5 to reach far into the frame. */
void location_address(struct generator *g, int dst, struct location s);
void location_load(struct generator *g, unsigned size, int dst, struct location s);
void location_store(struct generator *g, struct location s, int src);
void location_clear(struct generator *g, struct location s, size_t size);

/* generate_scalar.c */
void gen_scalar(struct generator *g, const struct node *n);
struct location gen_into_slot(struct generator *g, const struct node *n);
void gen_branch(struct generator *g, const struct node *n, bool when, label to);

/* A value that cannot change during a firing, and takes no register but its own to load. */
bool is_at_hand(const struct generator *g, const struct node *n);
void gen_at_hand(struct generator *g, int dst, const struct node *n);

/* Faults, with R0 as the value, unless that passes the test against the number. */
void gen_require(struct generator *g, const struct node *n, int test, int32_t number,
		 enum dw_fault kind);

/* Narrows R0 to the type, and extends it to 64 bits again. */
void gen_wrap(struct generator *g, const struct type *t);

/* Counts a fault, with the address in R3, and abandons the clause. */
void gen_fault(struct generator *g, const struct node *n, enum dw_fault kind);

/* generate_text.c. The caller of gen_text() gives back the frame that it took. */
struct location gen_text(struct generator *g, const struct node *n);
struct location gen_routine(struct generator *g, const struct node *n);
void copy_from_r3(struct generator *g, struct location to, const struct type *t);
void gen_copy_text(struct generator *g, struct location to, const struct type *t,
		   struct location from);

/* Points R3 at the entry of an N_TABLE. */
void gen_look_up(struct generator *g, const struct node *n, label missing);

/* generate_record.c. The first is the most that these statements can add to a record. */
size_t sent_size(const nodes *statements);
void send_action(struct generator *g, const struct node *n);

/* generate_aggregate.c */
void place_aggregations(struct generator *g);
void gen_update(struct generator *g, const struct node *n);

/* generate_variable.c */
size_t add_map(struct generator *g, struct map m);
void place_variables(struct generator *g);
void place_locals(struct generator *g);
struct location local_location(const struct variable *v);
struct location gen_variable(struct generator *g, const struct node *n);
struct location gen_assignment(struct generator *g, const struct node *n);
bool has_fixed_location(const struct variable *v);
struct location fixed_location(const struct variable *v);

/* Points R0 at an N_VARIABLE's value, or jumps if it is absent and cannot or need not be made. */
void gen_find_variable(struct generator *g, const struct node *n, bool create, label absent);

/* Turns the operand of an atomic N_ASSIGN, in R2, into that of the operation that is returned. */
int atomic_operation(struct generator *g, const struct node *n);

/* The value of an N_LET, and where an N_TEMPORARY finds it. */
void gen_let(struct generator *g, const struct node *let);
struct location temporary_location(const struct generator *g, const struct node *n);

enum key_kind {
	KEY_OF_ROW,    /* it is printed, so a string that is too long is visibly cut */
	KEY_OF_ARRAY,  /* such a string ends in a hash of the whole, and so stays distinct */
	KEY_OF_THREAD, /* the same, after the actor's DW_MEMBER_KEY */
};

/* A map's key, of these values: each takes its type_room(). */
struct location gen_key(struct generator *g, const nodes *keys, const struct type *const *types,
			enum key_kind kind);
