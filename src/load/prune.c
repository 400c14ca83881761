/* Three passes: constants are propagated forwards, which decides branches; liveness is computed
 * backwards, which finds what only fed those branches; and the rest is moved together. */
#include "load/prune.h"

#define REGISTERS 16 /* that an instruction can name */
#define REGISTER(number) (1U << (number))
#define ARGUMENTS 0x3eU /* r1 to r5 */
#define LOAD_WIDE (BPF_LD | BPF_DW | BPF_IMM)

/* A number, or with `map` an offset into that. */
struct value {
	bool is_known;
	const struct frozen_map *map;
	uint64_t number;
};

struct registers {
	struct value r[REGISTERS];
};

/* What is known about one instruction. */
struct step {
	struct registers *before; /* at a target that has been reached: what all ways agree on */
	bool is_target, is_stale;
	bool is_reached, falls, jumps, is_kept;
	struct value loaded, added;
	unsigned live; /* the registers that are read from here on */
};

struct pruner {
	struct arena scratch;
	const frozen_maps *maps;
	struct bpf_insn *insns;
	struct step *steps; /* with one more for the end */
	size_t count;
	bool has_changed;
};

static bool is_alu(const struct bpf_insn *i)
{
	return BPF_CLASS(i->code) == BPF_ALU || BPF_CLASS(i->code) == BPF_ALU64;
}

static bool is_jump(const struct bpf_insn *i)
{
	return (BPF_CLASS(i->code) == BPF_JMP || BPF_CLASS(i->code) == BPF_JMP32) &&
	       BPF_OP(i->code) != BPF_CALL && BPF_OP(i->code) != BPF_EXIT;
}

static size_t width(const struct bpf_insn *i)
{
	return i->code == LOAD_WIDE ? 2 : 1;
}

static size_t target_of(const struct pruner *p, size_t at)
{
	return at + 1 + (size_t)p->insns[at].off;
}

static struct value number(uint64_t n)
{
	return (struct value){ true, NULL, n };
}

static bool is_number(struct value v)
{
	return v.is_known && !v.map;
}

static struct value source(const struct bpf_insn *i, const struct registers *now)
{
	return BPF_SRC(i->code) == BPF_X ? now->r[i->src_reg] : number((uint64_t)(int64_t)i->imm);
}

/* Only the operations with which settings are tested. */
static struct value compute(const struct bpf_insn *i, struct value a, struct value b)
{
	bool is_wide = BPF_CLASS(i->code) == BPF_ALU64;
	uint64_t mask = is_wide ? UINT64_MAX : UINT32_MAX, shift = b.number & (is_wide ? 63 : 31);

	if (i->off) /* a signed form */
		return (struct value){ 0 };
	if (BPF_OP(i->code) == BPF_MOV && is_wide)
		return b;
	if (BPF_OP(i->code) == BPF_MOV && is_number(b))
		return number(b.number & mask);
	if (BPF_OP(i->code) == BPF_ADD && is_wide && a.map && is_number(b))
		return (struct value){ true, a.map, a.number + b.number };
	if (!is_number(a) || !is_number(b))
		return (struct value){ 0 };
	switch (BPF_OP(i->code)) {
	case BPF_ADD:
		return number((a.number + b.number) & mask);
	case BPF_AND:
		return number(a.number & b.number & mask);
	case BPF_OR:
		return number((a.number | b.number) & mask);
	case BPF_LSH:
		return number(a.number << shift & mask);
	case BPF_RSH:
		return number((a.number & mask) >> shift);
	default:
		return (struct value){ 0 };
	}
}

/* A plain number stays unknown, because a clone's constant is written there later. */
static struct value address(const struct pruner *p, const struct bpf_insn *i)
{
	vec_each(map, p->maps)
		if (i->src_reg == BPF_PSEUDO_MAP_VALUE && map->fd == i->imm)
			return (struct value){ true, map, (uint32_t)i[1].imm };
	return (struct value){ 0 };
}

/* Both of dwatch's architectures are little-endian. */
static struct value load(const struct bpf_insn *i, struct value from)
{
	size_t size = BPF_SIZE(i->code) == BPF_DW ? 8 : 4U >> (BPF_SIZE(i->code) / BPF_H);
	uint64_t offset = from.number + (uint64_t)i->off, n = 0;

	if (!from.map || BPF_MODE(i->code) != BPF_MEM || offset > from.map->size ||
	    size > from.map->size - offset)
		return (struct value){ 0 };
	memcpy(&n, from.map->bytes + offset, size);
	return number(n);
}

static void decide(const struct bpf_insn *i, const struct registers *now, struct step *s)
{
	struct value left = now->r[i->dst_reg], right = source(i, now);
	uint64_t mask = BPF_CLASS(i->code) == BPF_JMP ? UINT64_MAX : UINT32_MAX;
	uint64_t a = left.number & mask, b = right.number & mask;
	unsigned op = BPF_OP(i->code);

	s->jumps = true;
	s->falls = op != BPF_JA;
	if (!is_number(left) || !is_number(right))
		return;
	if (op == BPF_JEQ || op == BPF_JNE)
		s->jumps = (a == b) == (op == BPF_JEQ);
	else if (op == BPF_JGT || op == BPF_JLE)
		s->jumps = (a > b) == (op == BPF_JGT);
	else if (op == BPF_JLT || op == BPF_JGE)
		s->jumps = (a < b) == (op == BPF_JLT);
	else
		return;
	s->falls = !s->jumps;
}

/* The registers that it may change. */
static unsigned written(const struct bpf_insn *i)
{
	if (i->code == (BPF_JMP | BPF_CALL))
		return REGISTER(0) | ARGUMENTS;
	if (BPF_CLASS(i->code) == BPF_STX && BPF_MODE(i->code) == BPF_ATOMIC)
		return REGISTER(i->imm == BPF_CMPXCHG ? 0 : i->src_reg) * !!(i->imm & BPF_FETCH);
	if (is_alu(i) || i->code == LOAD_WIDE || BPF_CLASS(i->code) == BPF_LDX)
		return REGISTER(i->dst_reg);
	return 0;
}

/* The registers that it may read. */
static unsigned read_by(const struct bpf_insn *i)
{
	unsigned dst = REGISTER(i->dst_reg), src = REGISTER(i->src_reg);

	if (i->code == (BPF_JMP | BPF_CALL))
		return ARGUMENTS;
	if (i->code == (BPF_JMP | BPF_EXIT))
		return REGISTER(0);
	if (i->code == LOAD_WIDE || i->code == (BPF_JMP | BPF_JA))
		return 0;
	if (BPF_CLASS(i->code) == BPF_LDX)
		return src;
	if (BPF_CLASS(i->code) == BPF_ST)
		return dst;
	if (BPF_CLASS(i->code) == BPF_STX)
		return dst | src | (i->imm == BPF_CMPXCHG ? REGISTER(0) : 0);
	return (is_alu(i) && BPF_OP(i->code) == BPF_MOV ? 0 : dst) |
	       (BPF_SRC(i->code) == BPF_X ? src : 0);
}

static void execute(const struct pruner *p, size_t at, struct registers *now)
{
	const struct bpf_insn *i = &p->insns[at];
	struct step *s = &p->steps[at];
	struct value result = { 0 };

	s->is_reached = true;
	s->falls = i->code != (BPF_JMP | BPF_EXIT);
	if (is_jump(i)) {
		decide(i, now, s);
	} else if (is_alu(i)) {
		if (i->code == (BPF_ALU64 | BPF_ADD | BPF_X))
			s->added = source(i, now);
		result = compute(i, now->r[i->dst_reg], source(i, now));
	} else if (i->code == LOAD_WIDE) {
		result = address(p, i);
	} else if (BPF_CLASS(i->code) == BPF_LDX) {
		result = s->loaded = load(i, now->r[i->src_reg]);
	}
	for (unsigned rest = written(i); rest; rest &= rest - 1)
		now->r[__builtin_ctz(rest)] = result;
}

static void arrive(struct pruner *p, size_t at, const struct registers *now)
{
	struct step *s = &p->steps[at];

	if (!s->before) {
		s->before = arena_new(&p->scratch, struct registers);
		*s->before = *now;
		s->is_stale = p->has_changed = true;
	}
	for (size_t r = 0; r < REGISTERS; r++) {
		struct value *known = &s->before->r[r], new = now->r[r];

		if (known->is_known &&
		    (!new.is_known || new.map != known->map || new.number != known->number)) {
			*known = (struct value){ 0 };
			s->is_stale = p->has_changed = true;
		}
	}
}

/* From one target to the next. What is known there only shrinks, so the last walk is right. */
static void walk(struct pruner *p, size_t at)
{
	struct registers now = *p->steps[at].before;

	p->steps[at].is_stale = false;
	do {
		execute(p, at, &now);
		if (p->steps[at].jumps)
			arrive(p, target_of(p, at), &now);
		if (!p->steps[at].falls)
			return;
		at += width(&p->insns[at]);
	} while (!p->steps[at].is_target);
	arrive(p, at, &now);
}

static void propagate_constants(struct pruner *p)
{
	p->steps[p->count].is_target = true;
	for (size_t at = 0; at < p->count; at++)
		if (is_jump(&p->insns[at]))
			p->steps[target_of(p, at)].is_target = true;
	arrive(p, 0, &(struct registers){ 0 });
	while (p->has_changed) {
		p->has_changed = false;
		for (size_t at = 0; at < p->count; at++)
			if (p->steps[at].is_stale)
				walk(p, at);
	}
}

/* CO-RE puts each field's offset into a register of its own, only for it to be added. */
static void use_constants(struct pruner *p)
{
	for (size_t at = 0; at < p->count; at++) {
		struct bpf_insn *i = &p->insns[at];
		const struct step *s = &p->steps[at];

		if (s->loaded.is_known && s->loaded.number <= UINT32_MAX)
			*i = (struct bpf_insn){ BPF_ALU | BPF_MOV, i->dst_reg,
						.imm = (int32_t)s->loaded.number };
		else if (is_number(s->added) && s->added.number <= INT16_MAX)
			*i = (struct bpf_insn){ BPF_ALU64 | BPF_ADD, i->dst_reg,
						.imm = (int32_t)s->added.number };
		else if (s->jumps && !s->falls)
			*i = (struct bpf_insn){ BPF_JMP | BPF_JA, .off = i->off };
	}
}

static void find_what_is_needed(struct pruner *p)
{
	do {
		p->has_changed = false;
		for (size_t at = p->count; at--;) {
			const struct bpf_insn *i = &p->insns[at];
			struct step *s = &p->steps[at];

			if (!s->is_reached)
				continue;

			unsigned live = (s->falls ? s[width(i)].live : 0) |
					(s->jumps ? p->steps[target_of(p, at)].live : 0);

			if (is_alu(i) || i->code == LOAD_WIDE || s->loaded.is_known)
				s->is_kept = live & written(i);
			else
				s->is_kept = !is_jump(i) || s->jumps;
			s[width(i) - 1].is_kept = s->is_kept;
			if (s->is_kept)
				live = (live & ~written(i)) | read_by(i);
			p->has_changed |= live != s->live;
			s->live = live;
		}
	} while (p->has_changed);
}

static void drop_jumps_over_nothing(struct pruner *p)
{
	for (size_t at = p->count, next_kept = p->count; at--;) {
		struct step *s = &p->steps[at];

		if (s->jumps && !s->falls && target_of(p, at) > at && target_of(p, at) <= next_kept)
			s->is_kept = false;
		if (s->is_kept)
			next_kept = at;
	}
}

const size_t *prune(struct arena *a, struct bpf_insn *insns, size_t count, const frozen_maps *maps)
{
	struct pruner p = { .maps = maps, .insns = insns, .count = count };
	size_t *moved = arena_alloc(a, (count + 1) * sizeof(*moved));

	p.steps = arena_alloc(&p.scratch, (count + 1) * sizeof(*p.steps));
	propagate_constants(&p);
	use_constants(&p);
	find_what_is_needed(&p);
	drop_jumps_over_nothing(&p);
	for (size_t at = 0; at < count; at++)
		moved[at + 1] = moved[at] + p.steps[at].is_kept;
	for (size_t at = 0; at < count; at++) {
		if (!p.steps[at].is_kept)
			continue;
		if (p.steps[at].jumps)
			insns[at].off = (int16_t)(moved[target_of(&p, at)] - moved[at] - 1);
		insns[moved[at]] = insns[at];
	}
	arena_release(&p.scratch);
	return moved;
}
