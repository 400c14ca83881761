/* unit.h - tests that need no privileges. TEST(name) { ... } defines and registers one. */
#pragma once

#include "base/util.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

void add_test(const char *name, CMUnitTestFunction function);

#define TEST(name)                                                                                 \
	static void name(void **state);                                                            \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		add_test(#name, name);                                                             \
	}                                                                                          \
	static void name(void **state)

#define each_row(row, table)                                                                       \
	for (__auto_type row = &(table)[0]; row < (table) + ARRAY_SIZE(table); row++)

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("\"%s\" lacks \"%s\"", text, part);                               \
	} while (0)
