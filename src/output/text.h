/* text.h - an event as a line of text, with its tree under it. */
#pragma once

#include "output/event.h"

struct range {
	size_t start, end;
};

/* Where one process's parts are: the tag and the details, or a row of the tree. */
struct row {
	struct range pid, uid, gid, rest;
};

struct text {
	struct buf plain; /* ends with a newline */
	size_t date_end, tag_end;
	uint64_t second; /* the time of the cached tag, whose process is `actor` */
	struct dw_who actor;
	struct row rows[DW_MAX_ANCESTORS + 2];
	size_t row_count;
	size_t line_end;   /* of the first row, after the reason that follows its details */
	struct buf styles; /* an enum style for each byte, if any has been set */
};

enum style {
	STYLE_PLAIN,
	STYLE_DATE,
	STYLE_FOUND,
	STYLE_FIELD
};

struct text_style {
	bool flow;	   /* -F */
	bool name_profile; /* there are several */
};

void text_format(struct text *t, const struct event *e, const struct text_style *style);
void text_highlight(struct text *t, struct range r, enum style style);
void text_add_coloured(struct buf *out, struct text *t);
void text_free(struct text *t);
