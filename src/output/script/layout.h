/* layout.h - the options of D that shape the output. setopt() can change them during a run. */
#pragma once

#include "base/util.h"

struct agg_order {
	bool by_key, descending;
	uint32_t summary;   /* whose value orders the rows, unless they go by key */
	uint32_t first_key; /* keys are compared from this one on, and then those before it */
};

struct output_layout {
	bool is_dtrace; /* dwatch is called by that name */
	bool quiet, flow;
	bool agg_hist, agg_pack, agg_zoom, is_ascii;
	uint32_t stack_indent;
	bool has_stack_indent;
	struct agg_order order; /* of printa() */
};

/* The names in turn, then NULL. */
const char *layout_option(size_t index);

/* Returns whether it is one of those. `value` is NULL to turn a flag on; only a running script can
 * give a flag one. `*wrong` is then NULL, or what is wrong with the value. */
bool layout_set(struct output_layout *l, const char *name, const char *value, bool is_running,
		const char **wrong);

/* The spaces before a frame that has a line to itself. */
size_t layout_frame_indent(const struct output_layout *l);
