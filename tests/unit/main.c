#include "unit/unit.h"

#include <assert.h>
#include <stdio.h>

static struct CMUnitTest tests[256];
static int count;

void add_test(const char *name, CMUnitTestFunction function)
{
	assert(count < (int)ARRAY_SIZE(tests));
	tests[count++] = (struct CMUnitTest){ name, function };
}

int main(void)
{
	int failed = _cmocka_run_group_tests("unit", tests, (size_t)count, NULL, NULL);

	printf("%d passed, %d failed, 0 skipped\n", count - failed, failed);
	return failed > 0;
}
