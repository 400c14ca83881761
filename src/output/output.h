/* output.h - records in; filtered, counted and printed events out. */
#pragma once

#include "output/aggregation/metrics.h"
#include "output/aggregation/printa.h"
#include "output/filter.h"
#include "output/json.h"
#include "output/script/backlog.h"
#include "output/script/dtrace.h"
#include "output/sink.h"

/* The state of screen.c. */
struct screen {
	uint64_t interval; /* in place of the tables' own, or 0 */
	bool bare;	   /* -q */
	uint64_t gaps;	   /* the losses so far, whose warnings a redraw would wipe out */
	uint64_t due, drawn;
	size_t width, height;
};

/* Fill in the first part, then call output_open(). */
struct output {
	const struct program *program;
	const struct filters *filters;
	struct names *names;
	struct output_layout layout;
	struct speculations speculations;
	struct backlog backlog;
	struct sink sink;
	bool json, colour;
	bool hides_events; /* -q with -O, and the light recorder */
	uint64_t limit;	   /* -N, or 0 */
	struct aggs aggs;
	struct printa printa;
	struct screen screen;
	struct metrics *metrics; /* or NULL */

	/* May be NULL. Is given each event that passes the filters. */
	void (*record_event)(void *recorder, struct event *e);
	void *recorder;

	struct text_style style;
	struct dtrace_lines dtrace_lines;
	struct command *command;
	struct event event;
	struct text text;
	struct json_head json_head;
	bool has_events;
	uint64_t count, wall_offset, commands_skipped, reasons_left_out;
};

/* `path` is for -o and `command` for -O; each may be NULL. */
int output_open(struct output *o, const char *path, const char *command, struct diag *d);
void output_record(struct output *o, const struct dw_record *r);
void output_backlog(struct output *o);		      /* once the last record has come */
void output_event(struct output *o, struct event *e); /* one that is decoded already */
void output_lost(struct output *o, uint64_t count);
void output_flush(struct output *o);

/* Tells of the -O commands, reasons and speculative records left out since the last call. */
void output_report_skipped(struct output *o);

/* Whether the watch should end: -N is reached, the backlog is full, or nothing more can be written.
 */
bool output_is_done(const struct output *o);

/* Waits for the -O commands, and frees everything. */
int output_close(struct output *o, struct diag *d);
