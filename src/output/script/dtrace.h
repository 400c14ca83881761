/* dtrace.h - DTrace's default output, for when dwatch is called by that name. */
#pragma once

#include "output/event.h"

/* Start with a zeroed one. */
struct dtrace_lines {
	bool has_heading, heading_is_flow;
	int indent;
	uint64_t time; /* of the last firing, whose later clauses do not move the indent */
	const struct probe *probe;
};

/* What comes before the values of a clause: the CPU and the probe, under a heading. */
void dtrace_add_probe(struct buf *out, struct dtrace_lines *l, const struct event *e, bool flow);

/* A frame as "libc.so.6`read+0xd", from dwatch's "read+0xd (/lib/libc.so.6)". It is not escaped. */
void dtrace_add_frame(struct buf *out, const char *frame, size_t length, bool is_kernel);
