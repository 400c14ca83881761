/* Symbols and unwind tables, from this program itself and from damaged files. */
#include "unit/unit.h"

#include "system/symbols/elf.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int open_self(const void *unused)
{
	return open("/proc/self/exe", O_RDONLY);
}

static int never_open(const void *unused)
{
	for (;;)
		pause();
	return -1;
}

TEST(a_function_is_found_by_the_offset_of_its_code)
{
	struct elf *e = elf_read_with(open_self, NULL);
	struct elf_function f = { "" }, found;
	unsigned char code[8];

	assert_non_null(e);
	for (size_t at = 0; !streq(f.name, "elf_function_at");)
		assert_true(elf_next_function(e, &at, &f));

	int fd = open_self(NULL);

	assert_int_equal(pread(fd, code, sizeof(code), (off_t)f.offset), sizeof(code));
	close(fd);
	assert_memory_equal(code, (const void *)elf_function_at, sizeof(code));
	assert_true(elf_function_at(e, f.offset + f.size - 1, &found));
	assert_string_equal(found.name, "elf_function_at");
	assert_non_null(elf_rule_at(e, f.offset));
	assert_false(elf_function_at(e, 0, &found));
	elf_free(e);
}

TEST(a_file_that_does_not_answer_is_given_up)
{
	assert_null(elf_read_with(never_open, NULL));
	assert_int_equal(errno, ETIMEDOUT);
}

TEST(what_is_no_elf_file_is_refused)
{
	static const char *const paths[] = { "/etc/passwd", "/dev/null", "/" };

	each_row(path, paths) {
		struct diag d = { 0 };

		assert_null(elf_read(*path, &d));
		assert_contains(d.text, "is no ELF file");
	}
}
