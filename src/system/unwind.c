#include "system/unwind.h"

/* DWARF's numbers for the registers, and their places in a signal's frame. */
#ifdef __aarch64__
#define REG_FP 29
#define REG_SP 31
#define REG_PC 30
#define SIGNAL_FP 544
#define SIGNAL_LINK 552
#define SIGNAL_SP 560
#define SIGNAL_PC 568
#define ADDRESS_BITS (~0ULL >> 16) /* the others may hold a signature */
#else
#define REG_FP 6
#define REG_SP 7
#define REG_PC 16
#define SIGNAL_FP 120
#define SIGNAL_SP 160
#define SIGNAL_PC 168
#define ADDRESS_BITS (~0ULL)
#endif

#define MAX_REMEMBERED 8
#define POINTER_RELATIVE 0x10
#define OP_FP_PLUS (0x70 + REG_FP)
#define OP_DEREF 0x06

enum instruction {
	ADVANCE_1 = 0x02,
	ADVANCE_2,
	ADVANCE_4,
	OFFSET_EXTENDED,
	RESTORE_EXTENDED,
	UNDEFINED,
	SAME_VALUE,
	IN_REGISTER,
	REMEMBER,
	RECALL,
	DEFINE_BASE,
	DEFINE_REGISTER,
	DEFINE_DISTANCE,
	DEFINE_EXPRESSION,
	EXPRESSION,
	OFFSET_SIGNED,
	TOGGLE_SIGNING = 0x2d,
	ARGUMENTS_SIZE,
	ADVANCE = 0x40, /* these three have an operand in their low six bits */
	OFFSET = 0x80,
	RESTORE = 0xc0,
};

/* Reading past the end gives zeroes. */
struct bytes {
	const uint8_t *at, *end;
};

struct row {
	struct unwind_rule rule;
	uint16_t verdict; /* overrides the base, if the return address is not in its usual place */
};

struct machine {
	struct bytes section;
	uint64_t section_address;
	unwind_taker *take;
	void *context;

	/* From the common entry. */
	uint64_t code_unit;
	int64_t data_unit;
	uint8_t encoding;
	bool has_extras, is_signal;

	uint64_t address;
	struct row row, remembered[MAX_REMEMBERED];
	size_t depth;
};

static struct bytes cut(struct bytes *b, uint64_t size)
{
	const uint8_t *start = b->at;

	b->at += MIN(size, (uint64_t)(b->end - b->at));
	return (struct bytes){ start, b->at };
}

static uint64_t fixed(struct bytes *b, size_t size)
{
	struct bytes part = cut(b, size);
	uint64_t value = 0;

	memcpy(&value, part.at, (size_t)(part.end - part.at));
	return value;
}

static int64_t variable(struct bytes *b, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = fixed(b, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return (int64_t)(is_signed && byte & 0x40 && shift < 64 ? value | ~0ULL << shift : value);
}

static uint64_t pointer(const struct machine *m, struct bytes *b, uint8_t encoding)
{
	uint64_t here = m->section_address + (uint64_t)(b->at - m->section.at);
	uint64_t value = fixed(b, (encoding & 7) == 3 ? 4 : 8);

	if ((encoding & 0xf) == 0xb)
		value = (uint64_t)(int32_t)value;
	return value + ((encoding & 0x70) == POINTER_RELATIVE ? here : 0);
}

static void advance(struct machine *m, uint64_t bytes)
{
	struct unwind_rule rule = m->row.rule;

	if (m->is_signal || m->row.verdict)
		rule.base = m->is_signal ? UNWIND_SIGNAL : m->row.verdict;
	if (bytes)
		m->take(m->context, m->address, rule);
	m->address += bytes;
}

/* A register is saved at this offset, is as it was (0), or else has a verdict. */
static void place(struct machine *m, int64_t reg, int64_t units, uint16_t verdict)
{
	int32_t offset = (int32_t)((uint64_t)units * (uint64_t)m->data_unit);

	if (reg == REG_FP)
		m->row.rule.saved_fp = offset;
	if (reg == REG_PC) {
		m->row.rule.saved_pc = offset;
		m->row.verdict = m->row.rule.saved_pc == offset ? verdict : UNWIND_TOO_HARD;
	}
}

static void define_register(struct machine *m, int64_t reg)
{
	m->row.rule.base = reg == REG_SP ? UNWIND_SP : reg == REG_FP ? UNWIND_FP : UNWIND_TOO_HARD;
}

static void define_expression(struct machine *m, struct bytes e)
{
	bool from_fp = fixed(&e, 1) == OP_FP_PLUS;

	m->row.rule.distance = (int32_t)variable(&e, true);
	from_fp &= fixed(&e, 1) == OP_DEREF && e.at == e.end;
	m->row.rule.base = from_fp ? UNWIND_BEHIND_FP : UNWIND_TOO_HARD;
}

/* The instructions that start with a register's number. */
static void run_on_register(struct machine *m, struct bytes *b, uint8_t op, int64_t reg)
{
	if (op == DEFINE_BASE || op == DEFINE_REGISTER) {
		define_register(m, reg);
		if (op == DEFINE_BASE)
			m->row.rule.distance = (int32_t)variable(b, false);
	} else if (op == OFFSET_EXTENDED || op == OFFSET_SIGNED) {
		place(m, reg, variable(b, op == OFFSET_SIGNED), 0);
	} else if (op == IN_REGISTER || op == EXPRESSION) {
		uint64_t operand = (uint64_t)variable(b, false);

		cut(b, op == EXPRESSION ? operand : 0);
		place(m, reg, 0, UNWIND_TOO_HARD);
	} else {
		place(m, reg, 0, op == UNDEFINED ? UNWIND_OUTERMOST : 0);
	}
}

/* Returns false at an instruction that compilers do not use. */
static bool run_one(struct machine *m, struct bytes *b)
{
	uint8_t op = (uint8_t)fixed(b, 1), low = op & 0x3f;

	if (op >= OFFSET)
		run_on_register(m, b, op >= RESTORE ? RESTORE_EXTENDED : OFFSET_EXTENDED, low);
	else if (op >= ADVANCE)
		advance(m, low * m->code_unit);
	else if (op >= ADVANCE_1 && op <= ADVANCE_4)
		advance(m, fixed(b, 1U << (op - ADVANCE_1)) * m->code_unit);
	else if (op == REMEMBER && m->depth < MAX_REMEMBERED)
		m->remembered[m->depth++] = m->row;
	else if (op == RECALL && m->depth)
		m->row = m->remembered[--m->depth];
	else if (op == DEFINE_DISTANCE)
		m->row.rule.distance = (int32_t)variable(b, false);
	else if (op == DEFINE_EXPRESSION)
		define_expression(m, cut(b, (uint64_t)variable(b, false)));
	else if (op == ARGUMENTS_SIZE)
		variable(b, false);
	else if (op >= OFFSET_EXTENDED && op <= OFFSET_SIGNED && op != REMEMBER && op != RECALL)
		run_on_register(m, b, op, variable(b, false));
	else
		return op == 0 || op == TOGGLE_SIGNING;
	return true;
}

static void run(struct machine *m, struct bytes b)
{
	while (b.at < b.end) {
		if (!run_one(m, &b)) {
			m->row.verdict = UNWIND_TOO_HARD;
			return;
		}
	}
}

/* Reads the entry that several functions share, and returns its instructions. */
static struct bytes read_common(struct machine *m, struct bytes from)
{
	struct bytes b = cut(&from, fixed(&from, 4));

	cut(&b, 5); /* its mark and its version */

	struct bytes letters = cut(&b, strnlen((const char *)b.at, (size_t)(b.end - b.at)) + 1);

	m->code_unit = (uint64_t)variable(&b, false);
	m->data_unit = variable(&b, true);
	variable(&b, false); /* the register of the return address */
	m->has_extras = fixed(&letters, 1) == 'z';
	m->encoding = 0;
	m->is_signal = false;

	struct bytes extras = cut(&b, m->has_extras ? (uint64_t)variable(&b, false) : 0);

	for (uint64_t letter; (letter = fixed(&letters, 1));) {
		uint8_t encoding = letter == 'S' ? 0 : (uint8_t)fixed(&extras, 1);

		m->is_signal |= letter == 'S';
		if (letter == 'R')
			m->encoding = encoding;
		if (letter == 'P')
			pointer(m, &extras, encoding);
	}
	return b;
}

static void read_function(struct machine *m, struct bytes b, const uint8_t *common)
{
	struct bytes first = read_common(m, (struct bytes){ common, m->section.end });

	m->address = pointer(m, &b, m->encoding);

	uint64_t end = m->address + pointer(m, &b, m->encoding & 0xf);

	cut(&b, m->has_extras ? (uint64_t)variable(&b, false) : 0);
	m->row = (struct row){ .rule.base = UNWIND_TOO_HARD };
	m->depth = 0;
	run(m, first);
	run(m, b);
	advance(m, end > m->address ? end - m->address : 0);
	m->take(m->context, end, (struct unwind_rule){ 0 });
}

void unwind_read_rules(const void *section, size_t size, uint64_t address, unwind_taker *take,
		       void *context)
{
	struct bytes rest = { section, (const uint8_t *)section + size };
	struct machine m = { rest, address, take, context };

	while (rest.at < rest.end) {
		struct bytes entry = cut(&rest, fixed(&rest, 4));
		const uint8_t *start = entry.at;
		uint64_t back = fixed(&entry, 4);

		if (back && back <= (uint64_t)(start - m.section.at))
			read_function(&m, entry, start - back);
	}
}

static bool fetch(const struct unwind_state *s, uint64_t address, uint64_t *value)
{
	if (s->size < sizeof(*value) || address - s->start > s->size - sizeof(*value))
		return false;
	memcpy(value, s->copy + (address - s->start), sizeof(*value));
	return true;
}

static bool leave_handler(struct unwind_state *s)
{
	s->is_return = false;
#ifdef SIGNAL_LINK
	fetch(s, s->sp + SIGNAL_LINK, &s->link);
#endif
	return fetch(s, s->sp + SIGNAL_PC, &s->pc) && fetch(s, s->sp + SIGNAL_FP, &s->fp) &&
	       fetch(s, s->sp + SIGNAL_SP, &s->sp);
}

/* `sp` is the caller's. Only an innermost function can have left its return address in the link. */
static bool find_caller(struct unwind_state *s, const struct unwind_rule *r, uint64_t sp)
{
	uint64_t pc = s->link;

	s->link = 0;
	if (r->saved_pc ? sp <= s->sp || !fetch(s, sp + (uint64_t)r->saved_pc, &pc)
			: sp < s->sp || !pc)
		return false;
	s->pc = pc & ADDRESS_BITS;
	return true;
}

enum unwind_result unwind_step(struct unwind_state *s, const struct unwind_rule *rule)
{
	static const struct unwind_rule by_frame_pointer = { 0, 16, -16, -8, UNWIND_FP };
	const struct unwind_rule *r = rule ? rule : &by_frame_pointer;
	uint64_t sp = (r->base == UNWIND_SP ? s->sp : s->fp) + (uint64_t)r->distance;

	if (r->base == UNWIND_OUTERMOST || (!rule && !s->fp))
		return UNWIND_DONE;
	if (r->base == UNWIND_SIGNAL)
		return leave_handler(s) ? UNWIND_MOVED : UNWIND_LOST;
	if (r->base == UNWIND_BEHIND_FP && !(fetch(s, sp, &sp) && fetch(s, s->fp, &s->fp)))
		return UNWIND_LOST;
	if (r->base > UNWIND_BEHIND_FP || !find_caller(s, r, sp))
		return UNWIND_LOST;
	/* In an epilogue the rule may name a slot that has been popped: the register is right. */
	if (r->saved_fp)
		fetch(s, sp + (uint64_t)r->saved_fp, &s->fp);
	s->sp = sp;
	s->is_return = true;
	return s->pc ? UNWIND_MOVED : UNWIND_DONE;
}
