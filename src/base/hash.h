/* hash.h - a hash table from keys of bytes to pointers.
 *
 * The table owns neither keys nor values. A key must stay unchanged while it is in the table, so it
 * is usually a member of its value. A struct that serves as a key must have no unset padding.
 *
 * The hash function has a random seed, so that no input can be made to collide. Entries are visited
 * in the order in which they were added, so the seed never shows in any output. */
#pragma once

#include "base/arena.h"

struct hash_entry {
	const void *key;
	void *value; /* NULL once the entry is removed */
	uint32_t length, hash;
};

/* A zeroed table is empty, and needs hash_free(). One that is given an arena dies with that. */
struct hash {
	struct arena *arena;
	size_t count;

	struct hash_entry *entries;
	size_t used, room;
	uint32_t *slots; /* 2 * room of them, each 0 or 1 + an index into `entries` */
};

/* The key's value, or NULL. */
void *hash_find(const struct hash *h, const void *key, size_t length);

/* Sets the key's value, which must not be NULL. Returns the value that it replaces, or NULL. */
void *hash_insert(struct hash *h, const void *key, size_t length, void *value);

/* Returns the value that the key had, or NULL. */
void *hash_remove(struct hash *h, const void *key, size_t length);

/* Makes room for this many entries in all, which saves growing step by step. */
void hash_reserve(struct hash *h, size_t count);

/* Leaves the table empty and ready for use. */
void hash_free(struct hash *h);

/* The same after passing each value to free(). */
void hash_free_values(struct hash *h);

static inline void *hash_find_text(const struct hash *h, const char *key)
{
	return hash_find(h, key, strlen(key));
}

static inline void *hash_insert_text(struct hash *h, const char *key, void *value)
{
	return hash_insert(h, key, strlen(key), value);
}

/* The first entry after `entry`, which is NULL at the start. Returns NULL at the end. */
struct hash_entry *hash_next(const struct hash *h, struct hash_entry *entry);

/* `entry` points at each entry in turn. The loop's body may remove entries, but not add any. */
#define hash_each(entry, h) for (struct hash_entry *entry = NULL; (entry = hash_next(h, entry));)
