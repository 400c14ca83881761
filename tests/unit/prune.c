/* Taking dead code out of a BPF function. */
#include "unit/unit.h"

#include "load/prune.h"

#define SETTINGS 7 /* descriptors */
#define VARIABLES 8

/* clang-format off */
#define ADDRESS(r, map) { BPF_LD | BPF_DW, r, BPF_PSEUDO_MAP_VALUE, 0, map }, { 0 }
#define LOAD(size, r, from, offset) { BPF_LDX | BPF_MEM | size, r, from, offset, 0 }
#define SET(r, n) { BPF_ALU | BPF_MOV, r, 0, 0, n }
#define ALU(op, r, n) { BPF_ALU64 | op, r, 0, 0, n }
#define IF(op, r, n, offset) { BPF_JMP | op, r, 0, offset, n }
#define IF32(op, r, n, offset) { BPF_JMP32 | op, r, 0, offset, n }
#define CALL(helper) { BPF_JMP | BPF_CALL, 0, 0, 0, helper }
#define ATOMIC(op, at, r) { BPF_STX | BPF_ATOMIC | BPF_DW, at, r, 0, op }
#define EXIT { BPF_JMP | BPF_EXIT }
#define CODE(...) (struct bpf_insn[]){ __VA_ARGS__ }, sizeof((struct bpf_insn[]){ __VA_ARGS__ })
/* clang-format on */

static void check(struct bpf_insn *code, size_t size, struct bpf_insn *wanted, size_t wanted_size)
{
	static const uint32_t settings[] = { 0, 6, 0, 1 };
	CLEANUP(arena_release) struct arena a = { 0 };
	struct frozen_map map = { SETTINGS, (const unsigned char *)settings, sizeof(settings) };
	frozen_maps maps = { 0 };
	size_t count = size / sizeof(*code);

	vec_push(&a, &maps, map);
	assert_int_equal(prune(&a, code, count, &maps)[count] * sizeof(*code), wanted_size);
	assert_memory_equal(code, wanted, wanted_size);
}

#define check_unchanged(...) check(CODE(__VA_ARGS__), CODE(__VA_ARGS__))

TEST(a_setting_decides_a_branch_and_leaves_nothing_of_the_test)
{
	check(CODE(ADDRESS(6, SETTINGS), LOAD(BPF_W, 6, 6, 0), IF(BPF_JEQ, 6, 0, 1), CALL(1),
		   CALL(2), EXIT),
	      CODE(CALL(2), EXIT));
	check(CODE(ADDRESS(6, SETTINGS), LOAD(BPF_B, 6, 6, 4), ALU(BPF_AND, 6, 2),
		   IF(BPF_JEQ, 6, 0, 2), CALL(1), EXIT, CALL(2), EXIT),
	      CODE(CALL(1), EXIT));
	check(CODE(ADDRESS(6, SETTINGS), LOAD(BPF_DW, 6, 6, 8), IF32(BPF_JNE, 6, 0, 1), CALL(1),
		   IF(BPF_JNE, 6, 0, 1), CALL(2), EXIT),
	      CODE(CALL(1), EXIT));
}

TEST(jumps_across_pruned_code_keep_their_targets)
{
	check(CODE(CALL(1), IF(BPF_JEQ, 0, 0, 5), ADDRESS(6, SETTINGS), LOAD(BPF_H, 0, 6, 4),
		   IF(BPF_JLT, 0, 9, -6), CALL(2), EXIT),
	      CODE(CALL(1), IF(BPF_JEQ, 0, 0, 1), IF(BPF_JA, 0, 0, -3), EXIT));
}

TEST(an_offset_is_added_without_a_register)
{
	check(CODE(SET(6, 24), { BPF_ALU64 | BPF_ADD | BPF_X, 0, 6 }, EXIT),
	      CODE(ALU(BPF_ADD, 0, 24), EXIT));
}

TEST(pruning_leaves_what_can_vary)
{
	check_unchanged(ADDRESS(6, VARIABLES), LOAD(BPF_W, 0, 6, 0), IF(BPF_JEQ, 0, 0, 1), CALL(1),
			EXIT);
	check_unchanged(ADDRESS(6, SETTINGS), LOAD(BPF_DW, 0, 6, 12), EXIT);
	check_unchanged(SET(6, 0), CALL(1), ALU(BPF_ADD, 6, 1), IF(BPF_JLT, 6, 3, -3), EXIT);
	check_unchanged(CALL(1), SET(6, 0), IF(BPF_JEQ, 0, 0, 1), SET(6, 1), IF(BPF_JEQ, 6, 0, 1),
			CALL(2), EXIT);
	check_unchanged(SET(6, 1), ATOMIC(BPF_XCHG, 1, 6), IF(BPF_JEQ, 6, 1, 1), CALL(1), EXIT);
	check_unchanged(SET(0, 0), SET(6, 1), ATOMIC(BPF_CMPXCHG, 1, 6), IF(BPF_JEQ, 0, 0, 1),
			CALL(1), EXIT);
}
