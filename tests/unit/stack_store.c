/* The store of stacks and of the code that processes have mapped. */
#include "unit/unit.h"

#include "resolve/stack_store.h"

#define PROGRAMS 100000
#define START 0x1000

static void add_program(uint64_t layout, uint64_t inode)
{
	struct dw_mapping m = { { .probe = DW_MAPPING_MESSAGE },
				layout,
				START,
				2 * START,
				.file.inode = inode,
				.path = "/a.out" };

	stack_store_add(&m.header);
}

TEST(files_go_with_the_last_layout_that_maps_them)
{
	add_program(1, 1);
	add_program(2, 1);
	for (uint64_t i = 3; i < PROGRAMS; i++) {
		add_program(i, i);
		assert_non_null(stack_store_area(2, START));
	}
	assert_null(stack_store_area(1, START));
	assert_string_equal(mapped_path(stack_store_area(2, START)->file), "/a.out");
	assert_in_range(mapped_count(), 2, PROGRAMS / 2);
	stack_store_free();
	assert_int_equal(mapped_count(), 0);
}
