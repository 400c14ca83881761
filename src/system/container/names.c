#include "system/container/names.h"

#include "base/hash.h"
#include "system/container/runtimes.h"
#include "system/subprocess.h"
#include "system/users.h"

#include <pthread.h>
#include <unistd.h>

#define LONGEST_WAIT (60 * NS_PER_SEC)
#define MOST_ANSWERS 8192

/* Where 'kubectl debug node' and the shipped DaemonSet put the node's files. */
#define HOST_ROOT "/host"

struct answer {
	struct container container;
	uint64_t until, wait;
};

/* A search costs a process, so the answers are kept, by id. */
static struct hash answers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Containers with one runtime and owner, so that a dead mount hides no other's names. */
struct batch {
	size_t count;
	struct container at[];
};

static void search(void *batch)
{
	CLEANUP(buf_free) struct buf user = { 0 }, home = { 0 };
	struct batch *b = batch;
	bool has_home = b->at->owner >= 0 && user_by_uid((uid_t)b->at->owner, &user, &home);

	for (struct container *c = b->at; c < b->at + b->count; c++) {
		runtime_read_names("", has_home ? buf_text(&home) : NULL, c);
		if (!container_is_named(c) && access(HOST_ROOT, F_OK) == 0)
			runtime_read_names(HOST_ROOT, NULL, c);
	}
}

/* A name outlasts the files of a container that has gone. Only in Kubernetes can it never change.
 * A container that stays without a name is looked for ever more rarely. */
static void remember(const struct container *c, bool has_hung)
{
	struct answer *a = hash_find_text(&answers, c->id);

	if (!a) {
		a = xcalloc(1, sizeof(*a));
		a->container = *c;
		hash_insert_text(&answers, a->container.id, a);
	}
	if (container_is_named(c))
		a->container = *c;
	a->wait = a->wait ? MIN(2 * a->wait, LONGEST_WAIT) : CONTAINER_RETRY_MS * NS_PER_MS;
	a->until = now_ns() + (has_hung || container_is_named(c) ? LONGEST_WAIT : a->wait);
	if (*c->pod)
		a->until = UINT64_MAX;
}

static bool is_due(const struct container *c, uint64_t now)
{
	const struct answer *a = hash_find_text(&answers, c->id);

	return *c->id && (!a || a->until <= now);
}

static bool are_alike(const struct container *a, const struct container *b)
{
	return a->owner == b->owner && streq(a->runtime ?: "", b->runtime ?: "");
}

/* Searches for the first container, and for those of the rest that are like it. */
static void search_batch(const struct container *all, size_t count, uint64_t now)
{
	struct batch *b = xcalloc(1, sizeof(*b) + count * sizeof(*all));

	for (size_t i = 0; i < count; i++)
		if (are_alike(&all[i], all) && is_due(&all[i], now))
			b->at[b->count++] = all[i];

	bool has_hung = !subprocess_run(search, b, sizeof(*b) + b->count * sizeof(*all));

	for (size_t i = 0; i < b->count; i++)
		remember(&b->at[i], has_hung);
	free(b);
}

void containers_find_names(struct container *all, size_t count)
{
	uint64_t now = now_ns();

	pthread_mutex_lock(&lock);
	if (answers.count > MOST_ANSWERS)
		hash_free_values(&answers);
	for (size_t i = 0; i < count; i++) {
		struct container *c = &all[i];
		size_t path_length = c->path_length;

		if (is_due(c, now))
			search_batch(c, count - i, now);

		const struct answer *a = hash_find_text(&answers, c->id);

		if (a && container_is_named(&a->container)) {
			*c = a->container;
			c->path_length = path_length;
		}
	}
	pthread_mutex_unlock(&lock);
}
