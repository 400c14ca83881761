/* util.h - small things that every folder needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(n, to) (((n) + (to)-1) / (to) * (to))
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define CLEANUP(function) __attribute__((cleanup(function)))

#define BYTE_ORDER_MARK "\ufeff"

#define NS_PER_MS 1000000ULL
#define NS_PER_SEC 1000000000ULL

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* These end the program with a message when memory runs out. xcalloc() zeroes. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *old, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));

/* Whether `word` is one of the space-separated `words`, which may be NULL. */
bool has_word(const char *words, const char *word);

/* Digits only: no sign, space or unit. False on anything else, and on overflow. */
bool parse_digits(const char *text, uint64_t *value);

/* The clock of every record: CLOCK_MONOTONIC as the kernel has it, without the offset of a time
 * namespace. */
uint64_t now_ns(void);

/* What to add to that for the time since 1970. */
uint64_t wall_offset_ns(void);

/* For the C library's waits until a time on CLOCK_MONOTONIC, which do include that offset. */
struct timespec monotonic_deadline(uint64_t ns_from_now);

/* /proc adds our time namespace's offset to a time since boot, such as a process's start. */
uint64_t boottime_as_proc_shows(uint64_t kernel_ns);

/* The CPU time that this thread has used. */
uint64_t worked_ns(void);

/* Keeps the candidate that is closest to a mistyped name. Start with { .typed = NAME }. */
struct nearest {
	const char *typed;
	const char *best; /* NULL while nothing is close enough to suggest */
	size_t distance;
	char hint[160];
};

void nearest_offer(struct nearest *n, const char *candidate);

/* "; did you mean 'x'?", or `otherwise`. */
const char *nearest_hint(struct nearest *n, const char *otherwise);
