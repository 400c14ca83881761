/* The hash table. */
#include "unit/unit.h"

#include "base/hash.h"

TEST(a_hash_table_tells_keys_apart_by_all_their_bytes)
{
	CLEANUP(hash_free) struct hash h = { 0 };
	int one, two, three;

	assert_null(hash_find_text(&h, "a"));
	assert_null(hash_remove(&h, "a", 1));
	assert_null(hash_insert(&h, "a", 1, &one));
	assert_null(hash_insert(&h, "a", 2, &two));
	assert_null(hash_insert(&h, "", 0, &three));
	assert_ptr_equal(hash_find_text(&h, "a"), &one);
	assert_ptr_equal(hash_find(&h, "a", 2), &two);
	assert_ptr_equal(hash_find_text(&h, ""), &three);
	assert_ptr_equal(hash_insert_text(&h, "a", &three), &one);
	assert_ptr_equal(hash_remove(&h, "a", 1), &three);
	assert_null(hash_find_text(&h, "a"));
	assert_int_equal(h.count, 2);
}

TEST(a_hash_table_keeps_its_order_while_it_grows_and_loses_entries)
{
	CLEANUP(arena_release) struct arena arena = { 0 };
	static size_t keys[20000];
	struct hash h = { &arena };
	size_t next = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		keys[i] = i;
		hash_insert(&h, &keys[i], sizeof(i), &keys[i]);
		if (i % 3 == 2)
			hash_remove(&h, &keys[i - 1], sizeof(i));
	}
	for (size_t i = 0; i < ARRAY_SIZE(keys) - 1; i++)
		assert_ptr_equal(hash_find(&h, &i, sizeof(i)), i % 3 == 1 ? NULL : &keys[i]);
	hash_each(e, &h) {
		assert_ptr_equal(hash_remove(&h, e->key, e->length), &keys[next]);
		next += next % 3 == 0 && next + 2 < ARRAY_SIZE(keys) ? 2 : 1;
	}
	assert_int_equal(next, ARRAY_SIZE(keys));
	assert_int_equal(h.count, 0);
}

TEST(a_hash_table_does_not_grow_for_keys_that_come_and_go)
{
	CLEANUP(hash_free) struct hash h = { 0 };

	for (size_t i = 0; i < 10000; i++) {
		hash_insert(&h, &i, sizeof(i), &h);
		assert_ptr_equal(hash_remove(&h, &i, sizeof(i)), &h);
	}
	assert_in_range(h.room, 1, 16);
}
