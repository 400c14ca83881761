#include "system/symbols/perf_map.h"

#include "base/hash.h"
#include "system/file.h"
#include "system/subprocess.h"
#include "system/symbols/jit_names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_MAPS 1024
#define MOST_BYTES (16U << 20) /* of all names together; of a longer file, the end is read */
#define TAIL 64
#define AFTER_A_MISS (20 * NS_PER_MS) /* the least time between two readings of a map */
#define AFTER_A_HIT NS_PER_SEC
#define AFTER_A_HANG (30 * NS_PER_SEC)
#define CLOCK_SLACK (20 * NS_PER_MS) /* a file's time may lag by a tick */
#define SHARE_OF_TIME 20	     /* at most one part in so many goes to reading maps again */
#define BURST (100 * NS_PER_MS)

/* How far a file has been read. A runtime may also write it anew, which the bytes before that place
 * show. */
struct progress {
	uint64_t end;
	char tail[TAIL];
};

struct map {
	struct perf_map_owner owner;
	struct progress progress;
	struct jit_names names;
	uint64_t last_read;
	bool exists;
};

/* The child's answer, which the new lines follow. */
struct update {
	struct progress progress;
	uint64_t is_from_start;
};

static struct hash maps;
static size_t total_bytes;
static uint64_t paid_until; /* the time by which the readings so far will have been earned */

/* /tmp is open to all, and keeps the maps of earlier processes that had the same pid. */
static bool is_owners(const struct stat *s, const struct perf_map_owner *owner)
{
	return S_ISREG(s->st_mode) && (s->st_uid == owner->uid || !s->st_uid) &&
	       s->st_mtim.tv_sec * NS_PER_SEC + s->st_mtim.tv_nsec + CLOCK_SLACK >=
		       owner->started + wall_offset_ns();
}

/* A process that has ended, or whose root we may not see, can have left its map in our own /tmp. */
static int open_map(const struct perf_map_owner *owner, struct stat *s)
{
	char root[64], path[64];

	snprintf(root, sizeof(root), "/proc/%d/root", owner->pid);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", owner->own_pid);

	bool is_in_ours = access(root, F_OK) < 0 && owner->pid == owner->own_pid;
	CLEANUP(close_fd) int place = file_find_under(is_in_ours ? "/" : root, path);

	return fstat(place, s) == 0 && is_owners(s, owner) ? file_open_found(place) : -1;
}

static void read_tail(int fd, struct progress *p)
{
	size_t size = MIN(p->end, TAIL);

	memset(p->tail, 0, TAIL);
	if (pread(fd, p->tail, size, (off_t)(p->end - size)) != (ssize_t)size)
		p->end = 0;
}

static void read_new_lines(const void *map, struct buf *answer)
{
	const struct map *m = map;
	struct update u = { m->progress };
	struct stat s;
	int fd = open_map(&m->owner, &s);

	if (fd < 0)
		return;
	read_tail(fd, &u.progress);
	u.is_from_start = memcmp(&u.progress, &m->progress, sizeof(u.progress)) != 0 ||
			  (uint64_t)s.st_size - m->progress.end > MOST_BYTES;
	if (u.is_from_start)
		u.progress.end = (uint64_t)s.st_size - MIN((uint64_t)s.st_size, MOST_BYTES / 2);

	bool is_within_line = u.is_from_start && u.progress.end;

	buf_add(answer, &u, sizeof(u));
	lseek(fd, (off_t)u.progress.end, SEEK_SET);
	file_read_fd(fd, MOST_BYTES, answer);
	while (answer->length > sizeof(u) && answer->data[answer->length - 1] != '\n')
		answer->length--;
	if (is_within_line && answer->length > sizeof(u))
		answer->data[sizeof(u)] = '#';
	u.progress.end += answer->length - sizeof(u);
	read_tail(fd, &u.progress);
	memcpy(answer->data, &u, sizeof(u));
}

static size_t size_of(const struct map *m)
{
	return m->names.rows.length + m->names.texts.length;
}

static void forget(struct map *m)
{
	total_bytes -= size_of(m);
	hash_remove(&maps, &m->owner, sizeof(m->owner));
	jit_names_free(&m->names);
	free(m);
}

/* The oldest go first. */
static void make_room(const struct map *spared)
{
	hash_each(e, &maps) {
		if (maps.count <= MOST_MAPS && total_bytes <= MOST_BYTES)
			break;
		if (e->value != spared)
			forget(e->value);
	}
}

static void read_on(struct map *m)
{
	CLEANUP(buf_free) struct buf answer = { 0 };
	uint64_t began = now_ns();
	struct update u;

	if (size_of(m) > MOST_BYTES)
		memset(m->progress.tail, 0, TAIL); /* so that only its end is read, anew */

	int error = subprocess_output(read_new_lines, m, &answer);

	if (!error && answer.length >= sizeof(u)) {
		memcpy(&u, answer.data, sizeof(u));
		total_bytes -= size_of(m);
		if (u.is_from_start)
			jit_names_free(&m->names);
		jit_names_add(&m->names, answer.data + sizeof(u), answer.length - sizeof(u));
		total_bytes += size_of(m);
		m->progress = u.progress;
		m->exists = true;
	}
	m->last_read = now_ns() + (error == ETIMEDOUT ? AFTER_A_HANG : 0);
	paid_until = MAX(paid_until, began) + MIN(now_ns() - began, BURST) * SHARE_OF_TIME;
	make_room(m);
}

static struct map *map_of(const struct perf_map_owner *owner)
{
	struct map *m = hash_find(&maps, owner, sizeof(*owner));

	if (m)
		return m;
	m = xcalloc(1, sizeof(*m));
	m->owner = *owner;
	hash_insert(&maps, &m->owner, sizeof(m->owner), m);

	uint64_t paid = paid_until;

	read_on(m);
	paid_until = paid; /* the first reading is free */
	return m;
}

const char *perf_map_name(const struct perf_map_owner *owner, uint64_t address)
{
	struct map *m = map_of(owner);
	const char *name = jit_names_find(&m->names, address);
	uint64_t now = now_ns();

	if (now < m->last_read + (name || !m->exists ? AFTER_A_HIT : AFTER_A_MISS) ||
	    paid_until > now + BURST * SHARE_OF_TIME)
		return name;
	read_on(m);
	return jit_names_find(&m->names, address);
}

bool perf_map_exists(const struct perf_map_owner *owner)
{
	return map_of(owner)->exists;
}

void perf_maps_free(void)
{
	hash_each(e, &maps)
		forget(e->value);
	hash_free(&maps);
}
