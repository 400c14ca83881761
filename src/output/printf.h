/* printf.h - prints the items of a record by a format. */
#pragma once

#include "output/cursor.h"

/* Text that is not the script's own is escaped. */
void print_items(struct buf *out, struct cursor *c, const struct action *action);
void print_value(struct buf *out, const struct piece *p, const struct item *item, struct value v);

/* The piece with the numbers for its stars, which are the next items. */
struct piece read_stars(struct cursor *c, const struct piece *piece, const struct item **item);

/* "2026 Aug  3 09:41:07", in local time. */
void add_date(struct buf *out, uint64_t wall_ns);
