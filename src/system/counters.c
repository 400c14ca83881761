#include "system/counters.h"

#include "system/file.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define LONGEST_FILE (1 << 20)
#define ICMP_TYPES 256

enum {
	SNMP,
	NETSTAT,
	SNMP6,
	SCTP
};

const char *const counter_files[COUNTER_FILES] = { "snmp", "netstat", "snmp6", "sctp/snmp" };

/* The files also hold settings and gauges, which are not counters. */
static const char not_counters[] = "IpForwarding IpDefaultTTL TcpRtoAlgorithm TcpRtoMin TcpRtoMax "
				   "TcpMaxConn TcpCurrEstab";

static struct counter known[MAX_COUNTERS];
static size_t known_count;

typedef void (*visitor)(const char *name, uint64_t value, void *context);

/* "Tcp: InSegs OutSegs" above "Tcp: 5 7" */
static void visit_row(char *names, char *values, visitor visit, void *context)
{
	const char *group = strsep(&names, ":");
	char full[sizeof(known->name)];

	strsep(&values, ":");
	while (names && values) {
		const char *name = strsep(&names, " "), *value = strsep(&values, " ");

		if (*name && strlen(group) + strlen(name) < sizeof(full)) {
			stpcpy(stpcpy(full, group), name);
			visit(full, strtoull(value, NULL, 10), context);
		}
	}
}

/* A file has pairs of rows, or else a name and a value on each line. */
static int visit_file(int fd, visitor visit, void *context)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	if (lseek(fd, 0, SEEK_SET) < 0 || file_read_fd(fd, LONGEST_FILE, &text) < 0)
		return -1;
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		if (strchr(line, ':')) {
			visit_row(line, strsep(&rest, "\n"), visit, context);
			continue;
		}

		const char *name = strsep(&line, " \t");

		if (line)
			visit(name, strtoull(line, NULL, 10), context);
	}
	return 0;
}

static void add(const char *name, unsigned file, bool is_rare)
{
	if (known_count == MAX_COUNTERS)
		return;
	known[known_count] = (struct counter){ .file = file, .is_rare = is_rare };
	snprintf(known[known_count++].name, sizeof(known->name), "%s", name);
}

static void learn(const char *name, uint64_t value, void *file)
{
	const char *type = starts_with(name, "Icmp") ? strstr(name, "Type") : NULL;

	if (!has_word(not_counters, name) && !(type && isdigit((unsigned char)type[4])))
		add(name, *(unsigned *)file, false);
}

static void add_icmp_types(const char *group, unsigned file)
{
	char name[sizeof(known->name)];

	for (unsigned i = 0; i < 2 * ICMP_TYPES; i++) {
		snprintf(name, sizeof(name), "%s%sType%u", group, i % 2 ? "Out" : "In", i / 2);
		add(name, file, true);
	}
}

/* A counter starts with its name, so either can be the key. */
static int by_name(const void *a, const void *b)
{
	return strcmp(a, b);
}

const struct counter *counters_known(size_t *count)
{
	if (!known_count) {
		for (unsigned file = 0; file < COUNTER_FILES; file++) {
			char path[64];

			snprintf(path, sizeof(path), "/proc/self/net/%s", counter_files[file]);

			CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

			if (visit_file(fd, learn, &file) == 0 && (file == SNMP || file == SNMP6))
				add_icmp_types(file == SNMP ? "IcmpMsg" : "Icmp6", file);
		}
		qsort(known, known_count, sizeof(*known), by_name);
	}
	*count = known_count;
	return known;
}

static void store(const char *name, uint64_t value, void *values)
{
	const struct counter *c =
		value ? bsearch(name, known, known_count, sizeof(*known), by_name) : NULL;

	if (c)
		((uint64_t *)values)[c - known] = value;
}

int counters_read(int fd, uint64_t *values)
{
	return visit_file(fd, store, values);
}
