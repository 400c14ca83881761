/* printf.h - reads the items of a record, and prints them by a format. */
#pragma once

#include "d/program.h"
#include "output/late.h"

struct cursor {
	const char *at, *end;
	const struct dw_record *record;
	struct names *names;
	struct buf *scratch; /* holds a late value's text until the next item is read */
};

/* A late value comes back as its text. Reading past the end gives zeroes. */
struct late_value read_item(struct cursor *c, const struct item *item);

/* Text that is not the script's own is escaped. */
void print_items(struct buf *out, struct cursor *c, const struct action *action);
void print_value(struct buf *out, const struct piece *p, const struct item *item,
		 struct late_value v);

/* The piece with the numbers for its stars, which are the next items. */
struct piece read_stars(struct cursor *c, const struct piece *piece, const struct item **item);

/* "2026 Aug  3 09:41:07", in local time. */
void add_date(struct buf *out, uint64_t wall_ns);
