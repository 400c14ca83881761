/* event.h - a record, decoded. One struct event is reused for every record. */
#pragma once

#include "output/printf.h"
#include "output/script/layout.h"
#include "output/script/speculations.h"
#include "output/stack.h"

#define MAX_FIELDS 64

struct field {
	const char *name;
	bool is_number;
	const char *in_record; /* its text; or NULL if that is at `start` in the event's `values` */
	size_t start, length;
};

/* system(), freopen() or ftruncate(), which must wait for the text before it. */
struct command_head {
	size_t details_length;
	enum action_kind kind;
};

struct event {
	/* Set once, for the actions that do more than print. */
	const struct printa *printa;
	struct output_layout *layout;
	struct speculations *speculations;

	bool is_silent; /* it only closes a speculation */
	const struct dw_record *record;
	const struct clause *clause;
	const struct probe *probe;
	struct names *names;
	uint64_t wall_ns;
	const struct aggregation *histogram; /* that takes `measure` in place of a line; or NULL */
	int64_t measure;
	struct buf details; /* escaped */
	uint64_t snapshot;  /* of the failed call that explain() was given; or 0 */
	const char *reason; /* for that, once it is known; not escaped */
	struct buf values, scratch;
	struct buf commands; /* a struct command_head for each, and system_add() or a path */
	struct field fields[MAX_FIELDS];
	size_t field_count;
	struct stack stack;

	/* With -R: the actor, then its ancestors. */
	struct relative {
		struct dw_who who;
		size_t start, length; /* of its command line, in `values` */
	} family[DW_MAX_ANCESTORS + 1];
	size_t family_count;
};

static inline bool clause_is_event(const struct clause *c, const struct output_layout *l)
{
	return c->is_event || (c->traces && !l->quiet);
}

void event_decode(struct event *e, const struct program *p, const struct dw_record *r,
		  struct names *names);
void event_free(struct event *e);

/* Not escaped. */
static inline const char *field_text(const struct event *e, const struct field *f)
{
	return f->in_record ? f->in_record : e->values.data + f->start;
}

/* Without the newline that the details may end in. */
static inline size_t event_details_length(const struct event *e)
{
	size_t length = e->details.length;

	return length - (length && e->details.data[length - 1] == '\n');
}

/* "syscall:linux:read:entry" */
void event_add_probe(struct buf *out, const struct event *e);
