/* Reading a file of BTF in place, with libbpf as the judge. */
#include "unit/unit.h"

#include "system/file.h"
#include "system/type_table.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct btf *types_of_each_shape(void)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED);

	btf__add_array(btf, number, number, 3);
	btf__add_struct(btf, "pair", 8);
	btf__add_field(btf, "left", number, 0, 0);
	btf__add_field(btf, "right", number, 32, 0);
	btf__add_union(btf, "either", 4);
	btf__add_field(btf, "only", number, 0, 0);
	btf__add_enum(btf, "narrow", 4);
	btf__add_enum_value(btf, "ONE", 1);
	btf__add_enum64(btf, "wide", 8, false);
	btf__add_enum64_value(btf, "MANY", 1ULL << 40);

	int prototype = btf__add_func_proto(btf, number);

	btf__add_func_param(btf, "argument", number);
	btf__add_decl_tag(btf, "tag", btf__add_func(btf, "f", BTF_FUNC_GLOBAL, prototype), -1);

	int variable = btf__add_var(btf, "variable", BTF_VAR_STATIC, number);

	btf__add_datasec(btf, ".data", 4);
	btf__add_datasec_var_info(btf, variable, 0, 4);
	btf__add_typedef(btf, "last", number);
	return btf;
}

static int read_bytes(struct type_table *table, const void *bytes, size_t size)
{
	CLEANUP(close_fd) int fd = memfd_create("types", MFD_CLOEXEC);
	char path[32];

	assert_int_equal(write(fd, bytes, size), size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return type_table_read(table, path);
}

TEST(a_type_table_finds_each_type_where_libbpf_does_and_refuses_a_cut_file)
{
	CLEANUP(type_table_free) struct type_table table = { 0 };
	struct btf *btf = types_of_each_shape();
	uint32_t size;
	const void *bytes = btf__raw_data(btf, &size);

	for (uint32_t cut = 0; cut < size; cut++) {
		assert_int_equal(read_bytes(&table, bytes, cut), -1);
		assert_int_equal(errno, EINVAL);
	}
	assert_int_equal(read_bytes(&table, bytes, size), 0);
	assert_int_equal(table.count, btf__type_cnt(btf));
	for (uint32_t id = 1; id < table.count; id++) {
		const struct btf_type *t = btf__type_by_id(btf, id);

		assert_memory_equal(type_table_at(&table, id), t, type_record_size(t));
		assert_string_equal(type_table_name(&table, id),
				    btf__name_by_offset(btf, t->name_off));
	}
	btf__free(btf);
}
