#include "rules/outline.h"

#include "base/buf.h"

/* The values that the group has in the `each` columns of a section: its own, or its parent. */
static void make_key(struct buf *key, const struct rule *section, const struct group *g)
{
	key->length = 0;
	buf_add(key, &section->number, sizeof(section->number));
	for (size_t i = 0; i < section->columns.count; i++) {
		const struct term_value *v = &g->values[i];

		if (!(section->columns.at[i].flags & COLUMN_EACH))
			continue;
		if (v->text)
			buf_add(key, v->text, strlen(v->text) + 1);
		else
			buf_add(key, &v->number, sizeof(v->number));
	}
}

static bool has_children(const struct report *r, const struct rule *section)
{
	vec_each(rule, &r->rules)
		if ((*rule)->parent == section)
			return true;
	return false;
}

outline_rows outline_build(struct arena *a, const struct report *r, const groups *sections)
{
	CLEANUP(buf_free) struct buf key = { 0 };
	struct hash parents = { a };
	struct outline_row top = { 0 };

	vec_each(rule, &r->rules) {
		if (!rule_is_section(*rule))
			continue;

		bool is_parent = has_children(r, *rule);

		vec_each(g, &sections[(*rule)->number]) {
			struct outline_row *above = &top, *row = arena_new(a, struct outline_row);

			if ((*rule)->parent) {
				make_key(&key, (*rule)->parent, g);
				above = hash_find(&parents, key.data, key.length);
			}
			if (!above)
				continue;
			row->group = g;
			vec_push(a, &above->children, row);
			if (!is_parent)
				continue;
			make_key(&key, *rule, g);
			hash_insert(&parents, arena_strndup(a, key.data, key.length), key.length,
				    row);
		}
	}
	return top.children;
}
