/* Makes room in a full table. Over a long time new processes keep coming, and a table that refused
 * them would miss the worst of the late ones. */
#include "rules/findings.h"

struct weighed {
	const struct hash_entry *entry;
	int64_t harm;
};

static int worst_first(const void *x, const void *y)
{
	const struct weighed *a = x, *b = y;

	if (a->harm != b->harm)
		return a->harm > b->harm ? -1 : 1;
	return (a->entry < b->entry) - (a->entry > b->entry);
}

void rows_shed(const struct rule *rule, struct rule_rows *own, int64_t watched)
{
	CLEANUP(arena_release) struct arena scratch = { 0 };
	struct rule_rows old = *own, weighing = { .texts = &scratch };
	struct weighed *all = arena_alloc(&scratch, (old.rows.count + 1) * sizeof(*all));
	size_t count = 0;

	hash_each(entry, &old.rows)
		all[count++] = (struct weighed){
			entry, group_of_row(rule, &weighing, entry->value, watched).harm
		};
	qsort(all, count, sizeof(*all), worst_first);
	own->rows = (struct hash){ 0 };
	own->arena = (struct arena){ 0 };
	own->shed += count - count / 2;
	for (size_t i = 0; i < count / 2; i++) {
		const struct hash_entry *e = all[i].entry;

		rows_insert(rule, own, e->key, e->length, e->value, *row_times(rule, e->value));
	}
	hash_free(&old.rows);
	arena_release(&old.arena);
}
