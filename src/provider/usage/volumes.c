/* The levels of the file systems, and who fills them. That takes a hook on the return of every
 * call, so it is attached only for a few seconds at a time, while one is filling up. */
#include "provider/usage/state.h"

#include "system/file.h"
#include "system/space.h"

#include <bpf/bpf.h>

#define PERIOD_PER_COST 500
#define LONGEST_PERIOD (10 * NS_PER_SEC)
#define FULL_WITHIN_SECONDS (12 * 3600LL)
#define SOON_SECONDS 1500
#define FORESIGHT 150
#define LITTLE_ROOM 16384 /* steps */
#define PAUSE (3 * NS_PER_SEC)
#define HOOK_LASTS (15 * NS_PER_SEC)
#define HOOK_RESTS (60 * NS_PER_SEC)
#define SPACE_STEP (MB / 8)
#define INODE_STEP 4
#define MOST_MISSES 3
#define MOST_MISFIT 8
#define BLOCK 4096

/* Its bytes, or its inodes. */
struct store {
	int64_t used, room, change;
	unsigned rises; /* since it last fell or paused */
	int64_t risen_from;
	uint64_t rising_since, rose_at;
	struct gauge gauge;
	struct dw_who last_told; /* as its filler, so that a filter lets the end through too */
	struct writer filler;	 /* its `who` is zeroed while that is unknown */
	bool has_recurred;	 /* more than one process of the filler's name has written */
	unsigned misses;	 /* readings in a row at which nobody accounted for the growth */
};

struct volume {
	uint32_t device;
	uint64_t fsid;
	char *mount_point;
	bool is_in_memory;
	bool is_hooked;	   /* since the reading before */
	unsigned absences; /* readings in a row without it; any mount can spoil one */
	uint64_t rests_until;
	struct store bytes, inodes;
};

static void update_store(struct store *s, int64_t used, int64_t room, bool is_new)
{
	uint64_t now = now_ns();

	s->change = is_new ? 0 : used - s->used;
	if (s->change > 0) {
		s->rises++;
		s->rose_at = now;
	} else if (is_new || s->change < 0 || now >= s->rose_at + PAUSE) {
		s->rises = 0;
		s->rising_since = now;
		s->risen_from = used;
	}
	s->used = used;
	s->room = room;
}

static void remove_volume(struct usage *u, struct volume *v)
{
	if (v->is_hooked)
		bpf_map_delete_elem(hooks_map_fd(u->hooks, "filling"), &v->device);
	hash_remove(&u->volumes, &v->device, sizeof(v->device));
	free(v->mount_point);
	free(v);
}

static struct level_values level_of(const struct volume *v, const struct store *s)
{
	bool is_bytes = s == &v->bytes;

	return (struct level_values){
		!is_bytes	  ? "inodes"
		: v->is_in_memory ? "tmpfs"
				  : "space",
		v->mount_point,
		.used = s->used,
		.limit = { is_bytes ? "its size" : "its inodes", s->used + s->room, s->room },
		.device = v->device,
	};
}

static void end_volume(struct usage *u, struct volume *v)
{
	const struct store *both[] = { &v->bytes, &v->inodes };

	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		const struct dw_who *filler = &both[i]->last_told;

		usage_tell_end(u, &both[i]->gauge, filler->image.tgid ? filler : NULL,
			       level_of(v, both[i]));
	}
	remove_volume(u, v);
}

static void update_volume(struct usage *u, const struct space *s)
{
	struct volume *v = hash_find(&u->volumes, &s->device, sizeof(s->device));
	/* A new file system gets the number of one that has just gone. Another path alone may
	 * be a bind mount. */
	bool is_new = !v || (v->fsid != s->fsid && !streq(v->mount_point, s->mount_point));

	if (v && is_new)
		end_volume(u, v);
	if (is_new) {
		v = xcalloc(1, sizeof(*v));
		*v = (struct volume){ s->device, s->fsid, xstrdup(s->mount_point),
				      s->is_in_memory };
		hash_insert(&u->volumes, &v->device, sizeof(v->device), v);
	}
	update_store(&v->bytes, s->bytes, s->free_bytes, is_new);
	update_store(&v->inodes, s->inodes, s->free_inodes, is_new);
}

/* What the writers of one name have added. */
struct share {
	struct share_key {
		uint32_t device;
		char name[DW_NAME_MAX];
	} key;
	struct writer sum; /* with the file and the identity of the busiest */
	int64_t most, processes;
};

static void add_writer(struct hash *shares, uint32_t device, const struct writer *w)
{
	struct share_key key = { device };

	memcpy(key.name, w->who.name, sizeof(key.name));

	struct share *s = hash_find(shares, &key, sizeof(key));

	if (!s) {
		s = arena_new(shares->arena, struct share);
		s->key = key;
		hash_insert(shares, &s->key, sizeof(key), s);
	}

	int64_t bytes = s->sum.bytes + w->bytes, files = s->sum.files + w->files;

	if (!s->most || w->bytes + w->files >= s->most) {
		s->most = w->bytes + w->files;
		s->sum = *w;
	}
	s->sum.bytes = bytes;
	s->sum.files = files;
	s->processes++;
}

static void collect_writers(struct usage *u, struct hash *shares)
{
	int map = hooks_map_fd(u->hooks, "writers");
	struct writer_key key;
	struct writer w;

	for (int n = 0; n < USAGE_WRITERS && !bpf_map_get_next_key(map, NULL, &key); n++)
		if (!bpf_map_lookup_and_delete_elem(map, &key, &w))
			add_writer(shares, key.device, &w);
}

/* The writer that is named is the one that fits the growth best, and it must account for half of
 * that. One that adds far more removes its files again. A new file counts as a whole block. */
static void choose_filler(const struct hash *shares, struct volume *v, struct store *s)
{
	const struct share *best = NULL;
	double least_misfit = MOST_MISFIT;

	if (s->change <= 0 || !v->is_hooked)
		return;
	hash_each(entry, shares) {
		const struct share *share = entry->value;
		const struct writer *w = &share->sum;
		int64_t added = s == &v->inodes ? w->files : w->bytes + w->files * BLOCK;
		double part = (double)added / (double)s->change;

		if (share->key.device == v->device && part >= 0.5 &&
		    MAX(part, 1 / part) < least_misfit) {
			best = share;
			least_misfit = MAX(part, 1 / part);
		}
	}
	if (best) {
		const struct dw_who *last = &s->filler.who, *now = &best->sum.who;

		s->has_recurred = best->processes > 1 ||
				  (!memcmp(last->name, now->name, sizeof(now->name)) &&
				   (s->has_recurred || last->image.tgid != now->image.tgid));
		s->filler = best->sum;
		s->misses = 0;
	} else if (++s->misses >= MOST_MISSES) {
		s->filler = (struct writer){ 0 };
	}
}

/* Whether it is worth the hook. Most machines write a burst now and then, and many write steadily
 * to a large disk. The longer a rise has lasted, the further ahead it is taken to go on. */
static bool is_filling(const struct volume *v, const struct store *s, int64_t step, uint64_t now)
{
	if (s->change < step)
		return false;

	double lasted = (double)(now - s->rising_since) / NS_PER_SEC;
	double left = (double)s->room / (double)(s->used - s->risen_from) * lasted;

	if (s->rises < (s->room / step < LITTLE_ROOM ? 1 : 3))
		return false;
	if (v->is_in_memory || left < MAX(SOON_SECONDS, lasted * FORESIGHT))
		return true;
	return s->room < s->used / 8 && left < FULL_WITHIN_SECONDS;
}

static bool any_hooked_rises(const struct usage *u, uint64_t now)
{
	hash_each(entry, &u->volumes) {
		const struct volume *v = entry->value;

		if (v->is_hooked && now < MAX(v->bytes.rose_at, v->inodes.rose_at) + PAUSE)
			return true;
	}
	return false;
}

static void aim_hook(struct usage *u, uint64_t now)
{
	int map = hooks_map_fd(u->hooks, "filling");
	bool is_wanted = false;
	bool is_spent = now >= u->writers_since + HOOK_LASTS;

	if (u->writers_link >= 0 && (is_spent || !any_hooked_rises(u, now))) {
		close_fd(&u->writers_link);
		u->writers_link = -1;
	}
	hash_each(entry, &u->volumes) {
		struct volume *v = entry->value;

		if (v->is_hooked && u->writers_link < 0) {
			bpf_map_delete_elem(map, &v->device);
			v->is_hooked = false;
			v->rests_until = is_spent ? now + HOOK_RESTS : 0;
		}
		if (v->is_hooked || v->absences || now < v->rests_until ||
		    !(is_filling(v, &v->bytes, SPACE_STEP, now) ||
		      is_filling(v, &v->inodes, INODE_STEP, now)))
			continue;
		v->is_hooked = !bpf_map_update_elem(map, &v->device, &v->device, BPF_ANY);
		is_wanted = true;
	}
	if (is_wanted && u->writers_link < 0 && hooks_is_live(u->hooks)) {
		u->writers_link = bpf_raw_tracepoint_open("sys_exit",
							  hooks_program_fd(u->hooks, "on_return"));
		u->writers_since = now;
	}
}

/* Each mount namespace that has a watched process is seen through one of them. */
static void measure_all(struct usage *u, struct hash *spaces)
{
	struct hash namespaces = { spaces->arena };

	space_measure(0, spaces);
	hash_each(entry, &u->processes) {
		struct process *p = entry->value;
		const uint32_t *id = &p->sample.process.mount_namespace;

		if (p->sample.who.pid == hooks_config(u->hooks)->self)
			hash_insert(&namespaces, id, sizeof(*id), p);
	}
	hash_each(entry, &u->processes) {
		struct process *p = entry->value;
		const uint32_t *id = &p->sample.process.mount_namespace;

		if (p->round == u->round && p->sample.is_watched &&
		    !hash_insert(&namespaces, id, sizeof(*id), p))
			space_measure(p->sample.who.pid, spaces);
	}
}

void volumes_read(struct usage *u)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct hash spaces = { &a }, shares = { &a };
	uint64_t now = now_ns(), before = worked_ns();
	uint64_t period_per_cost = PERIOD_PER_COST / (now < u->began + EAGER_FOR ? 10 : 1);

	if (now < u->volumes_due && !u->is_last_census)
		return;
	measure_all(u, &spaces);

	uint64_t cost = worked_ns() - before;

	hash_each(entry, &spaces)
		update_volume(u, entry->value);
	if (u->writers_link >= 0)
		collect_writers(u, &shares);
	hash_each(entry, &u->volumes) {
		struct volume *v = entry->value;

		if (hash_find(&spaces, &v->device, sizeof(v->device))) {
			v->absences = 0;
			choose_filler(&shares, v, &v->bytes);
			choose_filler(&shares, v, &v->inodes);
		} else if (++v->absences == MOST_MISSES) {
			end_volume(u, v);
		}
	}
	aim_hook(u, now_ns());
	u->volumes_due = now + MIN(MIN(cost, u->volumes_cost) * period_per_cost, LONGEST_PERIOD);
	u->volumes_cost = cost;
}

/* A command that is run again and again stands for whoever runs it. */
static const struct process *living_filler(const struct usage *u, const struct store *s)
{
	const struct dw_who *candidates[] = { &s->filler.who, &s->filler.parent };

	for (size_t i = 0; i < (s->has_recurred ? 2U : 1U); i++) {
		const struct process *p = processes_find(u, candidates[i]->image.tgid);

		if (p && p->round == u->round && p->sample.is_watched &&
		    p->sample.who.image.start == candidates[i]->image.start)
			return p;
	}
	return NULL;
}

static void tell_store(struct usage *u, const struct volume *v, struct store *s, int64_t step)
{
	const struct process *filler = living_filler(u, s);
	struct level_values level = level_of(v, s);

	if (filler) {
		level.detail = s->filler.file;
		s->last_told = filler->sample.who;
	}
	if (v->is_in_memory && s == &v->bytes)
		limit_prefer(&level.limit,
			     pool_nearest_limit(u, filler ? filler->pool : &u->machine));
	usage_tell(u, &s->gauge, step, filler, &level);
}

void volumes_tell(struct usage *u)
{
	hash_each(entry, &u->volumes) {
		struct volume *v = entry->value;

		if (v->absences)
			continue;
		tell_store(u, v, &v->bytes,
			   MAX(SPACE_STEP, v->bytes.room / FULL_WITHIN_SECONDS / 4));
		tell_store(u, v, &v->inodes,
			   MAX(INODE_STEP, v->inodes.room / FULL_WITHIN_SECONDS / 4));
	}
}

void volumes_free(struct usage *u)
{
	close_fd(&u->writers_link);
	hash_each(entry, &u->volumes)
		remove_volume(u, entry->value);
	hash_free(&u->volumes);
}
