/* page.h - one report, judged and ready to be printed. */
#pragma once

#include "report/reporter.h"

/* How far a topic could be checked. */
struct coverage {
	const char *obstacle; /* NULL if it was checked in full */
	bool is_partial;      /* some of it was, in spite of that */
};

struct page {
	struct arena arena;
	const struct reporter *reporter;
	struct verdict verdict;
	struct coverage *coverage; /* as in report->topics */
	bool is_partial;	   /* of any topic */
	int64_t watched;
	uint64_t wall_ns;
};

/* The lines under a finding's summary. */
strings page_evidence(struct page *p, const struct finding *f);

/* "No findings", "1 finding" and so on. */
void add_finding_count(struct buf *out, size_t count);

void page_add_text(struct page *p, struct buf *out);
void page_add_json(struct page *p, struct buf *out);
