#include "base/util.h"

#include <ctype.h>
#include <stdio.h>

#define SLOW_READING_NS 20000
#define READING_ATTEMPTS 4

static void *checked(void *memory)
{
	if (!memory) {
		fputs("dwatch: out of memory; free some, or raise this process's limit\n", stderr);
		exit(1);
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t size)
{
	return checked(realloc(old, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

bool has_word(const char *words, const char *word)
{
	size_t wanted = strlen(word);

	while (words && *words) {
		size_t length = strcspn(words, " ");

		if (length == wanted && memcmp(words, word, length) == 0)
			return true;
		words += length + (words[length] == ' ');
	}
	return false;
}

bool parse_digits(const char *text, uint64_t *value)
{
	*value = 0;
	if (!*text)
		return false;
	for (; *text; text++)
		if (!isdigit((unsigned char)*text) || __builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, (uint64_t)(*text - '0'), value))
			return false;
	return true;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SEC + (uint64_t)now.tv_nsec;
}

/* How far our time namespace is ahead of the initial one, whose clocks BPF programs read. */
static uint64_t monotonic_offset, boottime_offset;

__attribute__((constructor)) static void read_time_namespace(void)
{
	FILE *offsets = fopen("/proc/self/timens_offsets", "re");
	char line[128];

	while (offsets && fgets(line, sizeof(line), offsets)) {
		char *at = line + strcspn(line, " ");
		uint64_t ns = (uint64_t)strtoll(at, &at, 10) * NS_PER_SEC;

		ns += strtoull(at, NULL, 10);
		if (starts_with(line, "monotonic"))
			monotonic_offset = ns;
		if (starts_with(line, "boottime"))
			boottime_offset = ns;
	}
	if (offsets)
		fclose(offsets);
}

uint64_t now_ns(void)
{
	return read_clock(CLOCK_MONOTONIC) - monotonic_offset;
}

struct timespec monotonic_deadline(uint64_t ns_from_now)
{
	uint64_t end = read_clock(CLOCK_MONOTONIC) + ns_from_now;

	return (struct timespec){ (time_t)(end / NS_PER_SEC), (long)(end % NS_PER_SEC) };
}

uint64_t boottime_as_proc_shows(uint64_t kernel_ns)
{
	return kernel_ns + boottime_offset;
}

/* The offset changes only when the clock is set. Being preempted between the readings would look
 * like that, so a slow attempt is repeated. */
uint64_t wall_offset_ns(void)
{
	uint64_t before, wall, after;
	int attempts = 0;

	do {
		before = now_ns();
		wall = read_clock(CLOCK_REALTIME);
		after = now_ns();
	} while (after - before > SLOW_READING_NS && ++attempts < READING_ATTEMPTS);
	return wall - after;
}

uint64_t worked_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

#define LONGEST_NAME 64

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours that turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t rows, const char *b, size_t columns)
{
	unsigned char cost[LONGEST_NAME + 1][LONGEST_NAME + 1];

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (!i || !j) {
				cost[i][j] = (unsigned char)(i + j);
				continue;
			}
			int best = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);

			best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (unsigned char)best;
		}
	}
	return cost[rows][columns];
}

void nearest_offer(struct nearest *n, const char *candidate)
{
	size_t typed = strlen(n->typed), offered = strlen(candidate);

	/* A candidate can come from a traced program, and must not add a line to the message. */
	if (typed > LONGEST_NAME || offered > LONGEST_NAME || streq(n->typed, candidate) ||
	    strchr(candidate, '\n'))
		return;
	size_t distance = edit_distance(n->typed, typed, candidate, offered);

	if (distance > MIN((typed + 1) / 3, 3U) || (n->best && distance >= n->distance))
		return;
	n->best = candidate;
	n->distance = distance;
	snprintf(n->hint, sizeof(n->hint), "; did you mean '%s'?", candidate);
}

const char *nearest_hint(struct nearest *n, const char *otherwise)
{
	return n->best ? n->hint : otherwise;
}
