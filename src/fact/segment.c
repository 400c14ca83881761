#include "fact/segment.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

#define PREFIX "dwatch-"
#define AFTER_NUMBER "-%Y%m%dT%H%M%SZ.jsonl.zst"

const char *segment_name(struct segment s, char name[SEGMENT_NAME_SIZE])
{
	size_t length = (size_t)snprintf(name, SEGMENT_NAME_SIZE, PREFIX "%08" PRIu64, s.number);
	struct tm parts = { 0 };

	gmtime_r(&(time_t){ s.start }, &parts);
	strftime(name + length, SEGMENT_NAME_SIZE - length, AFTER_NUMBER, &parts);
	return name;
}

/* Only the very name that would be written counts, since a recorder deletes these files. */
static bool read_name(const char *name, struct segment *s)
{
	struct tm parts = { 0 };
	char *rest;

	if (!starts_with(name, PREFIX))
		return false;
	s->number = strtoull(name + strlen(PREFIX), &rest, 10);
	if (s->number > INT64_MAX || !strptime(rest, AFTER_NUMBER, &parts))
		return false;
	s->start = timegm(&parts);
	return streq(name, segment_name(*s, (char[SEGMENT_NAME_SIZE]){ 0 }));
}

static int by_number(const void *x, const void *y)
{
	const struct segment *a = x, *b = y;

	return (a->number > b->number) - (a->number < b->number);
}

int segments_list(struct arena *a, int at, const char *directory, segments *out)
{
	struct dirent **entries;
	int count = scandirat(at, directory, &entries, NULL, NULL);
	struct segment s;

	if (count < 0)
		return -1;
	for (int i = 0; i < count; i++) {
		if (read_name(entries[i]->d_name, &s))
			vec_push(a, out, s);
		free(entries[i]);
	}
	free(entries);
	if (out->count)
		qsort(out->at, out->count, sizeof(s), by_number);
	return 0;
}
