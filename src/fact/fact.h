/* fact.h - what a report is made from: a time, a kind and named values.
 *
 * A fact is plain data that means the same on any machine. Profiles declare most kinds, analyses
 * derive some, and those below describe the watch itself. docs/recordings.md lists their values. */
#pragma once

#include "base/arena.h"

#define FACT_RECORDING "recording" /* the first line of a recording, which has its version */
#define FACT_WATCH "watch"	   /* what is being watched */
#define FACT_UNSEEN "unseen"	   /* facts of some kind cannot be had on this machine */
#define FACT_LOSS "loss"	   /* some facts of a kind, or of any, were lost */
#define FACT_END "end"		   /* a report is due on all that came since the last one */
#define FACT_TICK "tick"	   /* the recorder was running at this time */
#define FACT_CLOCK "clock"	   /* the wall clock was set */
#define FACT_GAP "gap"		   /* a replay found nothing recorded for some time */
#define FACT_CLOSER "closer_look"  /* the light recorder has attached all its hooks */
#define FACT_PRESSURE "pressure"   /* how busy the whole machine was */
#define FACT_EVENT "event"	   /* a line of a profile that prints events */
#define FACT_HUNCH "hunch"	   /* a profile declares this one, to ask for a closer look */
#define FACT_BIRTH "birth"	   /* a profile declares this one, and -p follows it in a replay */

#define MAX_FACT_VALUES 64

struct fact_value {
	const char *name;
	const char *text; /* not escaped; NULL for a number */
	int64_t number;
};

/* It owns none of its text. */
struct fact {
	const char *kind;
	int64_t time; /* nanoseconds since the watch began */
	size_t count;
	struct fact_value values[MAX_FACT_VALUES];
};

/* Where facts go. A fact is valid only during the call. */
struct fact_sink {
	void (*take)(void *context, const struct fact *f);
	void *context;
};

static inline void fact_send(struct fact_sink to, const struct fact *f)
{
	to.take(to.context, f);
}

/* A kind of fact that an analysis derives from another. The names are separated by spaces. */
struct derived_kind {
	const char *name, *input;
	const char *texts, *numbers;
};

static inline bool fact_is(const struct fact *f, const char *kind)
{
	return *f->kind == *kind && streq(f->kind, kind);
}

/* Whether it is one of the kinds above that dwatch makes itself, and no profile declares. */
bool fact_is_about_watch(const char *kind);

void fact_begin(struct fact *f, const char *kind, int64_t time);

/* These replace a value of the same name. One that finds no room is left out. */
void fact_set_text(struct fact *f, const char *name, const char *text);
void fact_set_number(struct fact *f, const char *name, int64_t number);

/* A value that is missing, or of the other type, reads as "" or 0. */
const char *fact_text(const struct fact *f, const char *name);
int64_t fact_number(const struct fact *f, const char *name);

/* Gives the fact a copy of all its text, in `a`. */
void fact_keep(struct fact *f, struct arena *a);

/* Gives `to` the values of `from` that say who its actor and its subject are, for the filters. */
void fact_copy_parties(struct fact *to, const struct fact *from);
