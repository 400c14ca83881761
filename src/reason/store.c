#include "reason/store.h"

#include "base/hash.h"
#include "reason/look.h"
#include "reason/table.h"

#define MOST_BYTES (4 << 20)

struct kept {
	uint64_t id;
	size_t size;
	struct dw_snapshot *snapshot; /* NULL once it is explained */
	struct reason reason;
};

static struct hash kept; /* by id, the oldest first */
static size_t kept_bytes;

static void remove_kept(struct kept *k)
{
	hash_remove(&kept, &k->id, sizeof(k->id));
	kept_bytes -= k->size;
}

static void forget(struct kept *k)
{
	remove_kept(k);
	free(k->snapshot);
	buf_free(&k->reason.text);
	free(k);
}

static void keep(struct kept *k)
{
	struct kept *same = hash_find(&kept, &k->id, sizeof(k->id));

	if (same)
		forget(same);
	while (kept_bytes > MOST_BYTES)
		forget(hash_next(&kept, NULL)->value);
	hash_insert(&kept, &k->id, sizeof(k->id), k);
	kept_bytes += k->size;
}

bool reasons_take(const struct dw_header *message)
{
	if (message->probe != DW_SNAPSHOT_PROBE || message->length < sizeof(struct dw_snapshot))
		return false;

	struct kept *k = xcalloc(1, sizeof(*k));

	k->size = message->length;
	k->snapshot = memcpy(xrealloc(NULL, k->size), message, k->size);
	k->id = k->snapshot->id;
	keep(k);
	return true;
}

/* More snapshots come in while a look waits, so the one at hand is set aside. */
static struct reason *reason_of(uint64_t id)
{
	struct kept *k = id > DW_LEFT_OUT ? hash_find(&kept, &id, sizeof(id)) : NULL;

	if (k && k->snapshot) {
		remove_kept(k);
		reason_find(k->snapshot, &k->reason);
		free(k->snapshot);
		k->snapshot = NULL;
		keep(k);
	}
	return k ? &k->reason : NULL;
}

const char *reason_text(uint64_t id)
{
	struct reason *r = reason_of(id);

	if (!r)
		return id ? NULL : "";
	return r->is_left_out && !r->text.length ? NULL : buf_text(&r->text);
}

struct holder reason_holder(uint64_t id)
{
	const struct reason *r = reason_of(id);

	return r ? r->holder : (struct holder){ 0 };
}

void reasons_free(void)
{
	hash_each(entry, &kept)
		forget(entry->value);
	hash_free(&kept);
	looks_free();
}
