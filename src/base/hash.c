/* Entries lie in one array in the order of their arrival, and an index with linear probing points
 * into it. A removed entry keeps its place in both until the array is full and is rebuilt. */
#include "base/hash.h"

#include <sys/random.h>

#define FIRST_ROOM 8

static uint64_t seed[2];

/* GRND_INSECURE never waits for entropy, so dwatch also starts early in a boot. */
__attribute__((constructor)) static void choose_seed(void)
{
	if (getrandom(seed, sizeof(seed), GRND_INSECURE) < 0)
		seed[0] = now_ns();
}

static inline uint64_t rotate(uint64_t word, unsigned bits)
{
	return word << bits | word >> (64 - bits);
}

static inline void sip_round(uint64_t v[4])
{
	v[0] += v[1];
	v[2] += v[3];
	v[1] = rotate(v[1], 13) ^ v[0];
	v[3] = rotate(v[3], 16) ^ v[2];
	v[0] = rotate(v[0], 32) + v[3];
	v[2] += v[1];
	v[1] = rotate(v[1], 17) ^ v[2];
	v[3] = rotate(v[3], 21) ^ v[0];
	v[2] = rotate(v[2], 32);
}

static inline void sip_absorb(uint64_t v[4], uint64_t word)
{
	v[3] ^= word;
	sip_round(v);
	v[0] ^= word;
}

/* SipHash-1-3, by Aumasson and Bernstein. */
static uint32_t hash_of(const unsigned char *bytes, size_t length)
{
	uint64_t v[4] = { seed[0] ^ 0x736f6d6570736575, seed[1] ^ 0x646f72616e646f6d,
			  seed[0] ^ 0x6c7967656e657261, seed[1] ^ 0x7465646279746573 };
	uint64_t word, last = (uint64_t)length << 56;

	for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		sip_absorb(v, word);
	}
	for (size_t i = 0; i < length; i++)
		last |= (uint64_t)bytes[i] << 8 * i;
	sip_absorb(v, last);
	v[2] ^= 0xff;
	for (int i = 0; i < 3; i++)
		sip_round(v);
	return (uint32_t)(v[0] ^ v[1] ^ v[2] ^ v[3]);
}

/* The slot of the key's entry, or else the slot for it. That is the first one of a removed entry if
 * there is any, so that adding and removing one key again and again makes no long run of them. */
static uint32_t *slot_of(const struct hash *h, const void *key, size_t length, uint32_t hash)
{
	size_t mask = 2 * h->room - 1, at = hash & mask;
	uint32_t *vacant = NULL;

	for (; h->slots[at]; at = (at + 1) & mask) {
		const struct hash_entry *e = &h->entries[h->slots[at] - 1];

		if (!e->value)
			vacant = vacant ? vacant : &h->slots[at];
		else if (e->hash == hash && e->length == length && memcmp(e->key, key, length) == 0)
			return &h->slots[at];
	}
	return vacant ? vacant : &h->slots[at];
}

static struct hash_entry *entry_of(const struct hash *h, const void *key, size_t length)
{
	uint32_t number = h->count ? *slot_of(h, key, length, hash_of(key, length)) : 0;

	return number && h->entries[number - 1].value ? &h->entries[number - 1] : NULL;
}

/* Also drops the removed entries. */
void hash_reserve(struct hash *h, size_t count)
{
	struct hash rebuilt = { h->arena, h->count, .room = FIRST_ROOM };

	while (rebuilt.room < MAX(count, h->count))
		rebuilt.room *= 2;

	size_t size = rebuilt.room * (sizeof(*rebuilt.entries) + 2 * sizeof(*rebuilt.slots));

	rebuilt.entries = h->arena ? arena_alloc(h->arena, size) : xcalloc(1, size);
	rebuilt.slots = (uint32_t *)(rebuilt.entries + rebuilt.room);
	hash_each(e, h) {
		rebuilt.entries[rebuilt.used++] = *e;
		*slot_of(&rebuilt, e->key, e->length, e->hash) = (uint32_t)rebuilt.used;
	}
	hash_free(h);
	*h = rebuilt;
}

void *hash_find(const struct hash *h, const void *key, size_t length)
{
	const struct hash_entry *e = entry_of(h, key, length);

	return e ? e->value : NULL;
}

void *hash_insert(struct hash *h, const void *key, size_t length, void *value)
{
	if (h->used == h->room)
		hash_reserve(h, 2 * h->count);

	uint32_t hash = hash_of(key, length), *slot = slot_of(h, key, length, hash);

	if (!*slot || !h->entries[*slot - 1].value) {
		*slot = (uint32_t)++h->used;
		h->count++;
	}

	struct hash_entry *e = &h->entries[*slot - 1];
	void *old = e->value;

	*e = (struct hash_entry){ key, value, (uint32_t)length, hash };
	return old;
}

void *hash_remove(struct hash *h, const void *key, size_t length)
{
	struct hash_entry *e = entry_of(h, key, length);
	void *old = e ? e->value : NULL;

	if (e) {
		e->value = NULL;
		h->count--;
	}
	return old;
}

void hash_free(struct hash *h)
{
	if (!h->arena)
		free(h->entries);
	*h = (struct hash){ .arena = h->arena };
}

struct hash_entry *hash_next(const struct hash *h, struct hash_entry *entry)
{
	for (size_t i = entry ? (size_t)(entry - h->entries) + 1 : 0; i < h->used; i++)
		if (h->entries[i].value)
			return &h->entries[i];
	return NULL;
}

void hash_free_values(struct hash *h)
{
	hash_each(entry, h)
		free(entry->value);
	hash_free(h);
}
