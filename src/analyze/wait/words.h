/* words.h - the kinds of wait, and what is said of each. */
#pragma once

#include "analyze/wait/follow.h"
#include "base/buf.h"

/* The empty text of a timeline. */
extern const char no_text[];

struct doing_row {
	const char *name;  /* in facts and in JSON */
	const char *state; /* in JSON */
	const char *words;
	const char *before_object; /* NULL if the object is left out */
	enum urgency urgency;
	enum trail without_other;
	bool is_cause;	   /* a chain ends here */
	bool is_demand;	   /* someone owes it something */
	bool names_thread; /* its holder is one thread, and not any of a process */
};

extern const struct doing_row doings[DOINGS];
extern const char *const known_by_names[KNOWN_BY_COUNT], *const trail_names[TRAIL_COUNT];

enum doing doing_of_fact(const struct fact *f);

/* Of a socket, only the address that matters. */
void add_short_object(struct buf *out, const char *object, enum doing doing);

/* "waited for a reply from 127.0.0.1:80, in fetch (app.py:3)". None of these escapes its text. */
void add_link_words(struct buf *out, const struct link *l);

/* "curl[811]", and the thread if it is not the first. */
void add_link_name(struct buf *out, const struct link *l);

/* Why the chain ends, or nothing if it ends at a cause. */
void add_trail_words(struct buf *out, const struct wait_path *p);
