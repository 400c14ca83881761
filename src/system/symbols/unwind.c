#include "system/symbols/unwind.h"

/* DWARF's numbers for the registers, and their places in a signal's frame. */
#ifdef __aarch64__
#define REG_FP 29
#define REG_SP 31
#define REG_PC 30
#define SIGNAL_FP 544
#define SIGNAL_LINK 552
#define SIGNAL_SP 560
#define SIGNAL_PC 568
#define ADDRESS_BITS (~0ULL >> 16) /* the top bits may hold a pointer authentication code */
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

/* The names are those of DWARF 5, section 6.4, and of the LSB's chapter on .eh_frame. */
#define DW_EH_PE_udata4 0x03
#define DW_EH_PE_sdata4 0x0b
#define DW_EH_PE_pcrel 0x10
#define DW_OP_deref 0x06
#define DW_OP_breg0 0x70

enum call_frame_instruction {
	DW_CFA_nop = 0x00,
	DW_CFA_advance_loc1 = 0x02,
	DW_CFA_advance_loc2 = 0x03,
	DW_CFA_advance_loc4 = 0x04,
	DW_CFA_offset_extended = 0x05,
	DW_CFA_restore_extended = 0x06,
	DW_CFA_undefined = 0x07,
	DW_CFA_same_value = 0x08,
	DW_CFA_register = 0x09,
	DW_CFA_remember_state = 0x0a,
	DW_CFA_restore_state = 0x0b,
	DW_CFA_def_cfa = 0x0c,
	DW_CFA_def_cfa_register = 0x0d,
	DW_CFA_def_cfa_offset = 0x0e,
	DW_CFA_def_cfa_expression = 0x0f,
	DW_CFA_expression = 0x10,
	DW_CFA_offset_extended_sf = 0x11,
	DW_CFA_def_cfa_sf = 0x12,
	DW_CFA_def_cfa_offset_sf = 0x13,
	DW_CFA_AARCH64_negate_ra_state = 0x2d,
	DW_CFA_GNU_args_size = 0x2e,

	/* These three have an operand in their low six bits. */
	DW_CFA_advance_loc = 0x40,
	DW_CFA_offset = 0x80,
	DW_CFA_restore = 0xc0,
};

/* Reading past the end gives zeroes. */
struct bytes {
	const uint8_t *at, *end;
};

/* A row of the call frame table, for the few registers that finding the caller needs. */
struct row {
	struct unwind_rule rule;
	uint16_t special; /* a rule that overrides the CFA's, or 0 */
};

struct cfi_state {
	struct bytes section;
	uint64_t section_address;
	unwind_rule_handler *take;
	void *context;

	/* From the CIE. */
	uint64_t code_alignment;
	int64_t data_alignment;
	uint8_t encoding;
	bool has_augmentation_data, is_signal;
	struct row initial;

	uint64_t address;
	struct row row, remembered[MAX_REMEMBERED];
	size_t depth;
};

static struct bytes read_bytes(struct bytes *b, uint64_t size)
{
	const uint8_t *start = b->at;

	b->at += MIN(size, (uint64_t)(b->end - b->at));
	return (struct bytes){ start, b->at };
}

static uint64_t read_fixed(struct bytes *b, size_t size)
{
	struct bytes part = read_bytes(b, size);
	uint64_t value = 0;

	memcpy(&value, part.at, (size_t)(part.end - part.at));
	return value;
}

static uint64_t read_leb128(struct bytes *b, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = read_fixed(b, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~0ULL << shift : value;
}

static uint64_t uleb128(struct bytes *b)
{
	return read_leb128(b, false);
}

static int64_t sleb128(struct bytes *b)
{
	return (int64_t)read_leb128(b, true);
}

static uint64_t encoded_pointer(const struct cfi_state *m, struct bytes *b, uint8_t encoding)
{
	uint64_t here = m->section_address + (uint64_t)(b->at - m->section.at);
	uint64_t value = read_fixed(b, (encoding & 7) == DW_EH_PE_udata4 ? 4 : 8);

	if ((encoding & 0xf) == DW_EH_PE_sdata4)
		value = (uint64_t)(int32_t)value;
	return value + ((encoding & 0x70) == DW_EH_PE_pcrel ? here : 0);
}

static void advance_loc(struct cfi_state *m, uint64_t bytes)
{
	struct unwind_rule rule = m->row.rule;

	if (m->is_signal || m->row.special)
		rule.base = m->is_signal ? UNWIND_SIGNAL : m->row.special;
	if (bytes)
		m->take(m->context, m->address, rule);
	m->address += bytes;
}

static int32_t factored_offset(const struct cfi_state *m, struct bytes *b, bool is_signed)
{
	return (int32_t)(read_leb128(b, is_signed) * (uint64_t)m->data_alignment);
}

/* The register is saved at this offset from the CFA, or is unchanged if that is 0. If it is
 * neither, `special` is UNWIND_OUTERMOST or UNWIND_UNSUPPORTED. */
static void set_register(struct cfi_state *m, uint64_t reg, int32_t offset, uint16_t special)
{
	if (reg == REG_FP)
		m->row.rule.saved_fp = offset;
	if (reg == REG_PC) {
		m->row.rule.saved_pc = offset;
		m->row.special = m->row.rule.saved_pc == offset ? special : UNWIND_UNSUPPORTED;
	}
}

static void restore_register(struct cfi_state *m, uint64_t reg)
{
	set_register(m, reg, reg == REG_FP ? m->initial.rule.saved_fp : m->initial.rule.saved_pc,
		     m->initial.special);
}

static void set_cfa_register(struct cfi_state *m, uint64_t reg)
{
	m->row.rule.base = reg == REG_SP   ? UNWIND_SP
			   : reg == REG_FP ? UNWIND_FP
					   : UNWIND_UNSUPPORTED;
}

/* Only one expression is understood: that of a function which realigns its stack. */
static void set_cfa_expression(struct cfi_state *m, struct bytes e)
{
	bool from_fp = read_fixed(&e, 1) == DW_OP_breg0 + REG_FP;

	m->row.rule.cfa_offset = (int32_t)sleb128(&e);
	from_fp &= read_fixed(&e, 1) == DW_OP_deref && e.at == e.end;
	m->row.rule.base = from_fp ? UNWIND_FP_DEREF : UNWIND_UNSUPPORTED;
}

/* The instructions whose first operand is a register. Returns false for any other. */
static bool run_on_register(struct cfi_state *m, struct bytes *b, uint8_t op, uint64_t reg)
{
	switch (op) {
	case DW_CFA_def_cfa:
		m->row.rule.cfa_offset = (int32_t)uleb128(b);
		set_cfa_register(m, reg);
		return true;
	case DW_CFA_def_cfa_sf:
		m->row.rule.cfa_offset = factored_offset(m, b, true);
		set_cfa_register(m, reg);
		return true;
	case DW_CFA_def_cfa_register:
		set_cfa_register(m, reg);
		return true;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_register(m, reg, factored_offset(m, b, op == DW_CFA_offset_extended_sf), 0);
		return true;
	case DW_CFA_restore_extended:
		restore_register(m, reg);
		return true;
	case DW_CFA_same_value:
	case DW_CFA_undefined:
		set_register(m, reg, 0, op == DW_CFA_undefined ? UNWIND_OUTERMOST : 0);
		return true;
	case DW_CFA_register:
		uleb128(b);
		set_register(m, reg, 0, UNWIND_UNSUPPORTED);
		return true;
	case DW_CFA_expression:
		read_bytes(b, uleb128(b));
		set_register(m, reg, 0, UNWIND_UNSUPPORTED);
		return true;
	default:
		return false;
	}
}

/* Returns false at an instruction that compilers do not use. */
static bool run_instruction(struct cfi_state *m, struct bytes *b)
{
	uint8_t op = (uint8_t)read_fixed(b, 1), low = op & 0x3f;

	switch (op < DW_CFA_advance_loc ? op : op - low) {
	case DW_CFA_advance_loc:
		advance_loc(m, low * m->code_alignment);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance_loc(m, read_fixed(b, 1U << (op - DW_CFA_advance_loc1)) * m->code_alignment);
		return true;
	case DW_CFA_offset:
		return run_on_register(m, b, DW_CFA_offset_extended, low);
	case DW_CFA_restore:
		return run_on_register(m, b, DW_CFA_restore_extended, low);
	case DW_CFA_remember_state:
		if (m->depth == MAX_REMEMBERED)
			return false;
		m->remembered[m->depth++] = m->row;
		return true;
	case DW_CFA_restore_state:
		if (!m->depth)
			return false;
		m->row = m->remembered[--m->depth];
		return true;
	case DW_CFA_def_cfa_offset:
		m->row.rule.cfa_offset = (int32_t)uleb128(b);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		m->row.rule.cfa_offset = factored_offset(m, b, true);
		return true;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(m, read_bytes(b, uleb128(b)));
		return true;
	case DW_CFA_GNU_args_size:
		uleb128(b);
		return true;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state:
		return true;
	default:
		return run_on_register(m, b, op, uleb128(b));
	}
}

static void run_instructions(struct cfi_state *m, struct bytes b)
{
	while (b.at < b.end) {
		if (!run_instruction(m, &b)) {
			m->row.special = UNWIND_UNSUPPORTED;
			return;
		}
	}
}

/* Reads a common information entry, and returns its initial instructions. */
static struct bytes read_cie(struct cfi_state *m, struct bytes from)
{
	struct bytes b = read_bytes(&from, read_fixed(&from, 4));

	read_bytes(&b, 5); /* its id and its version */

	struct bytes augmentation =
		read_bytes(&b, strnlen((const char *)b.at, (size_t)(b.end - b.at)) + 1);

	m->code_alignment = uleb128(&b);
	m->data_alignment = sleb128(&b);
	uleb128(&b); /* the register of the return address */
	m->has_augmentation_data = read_fixed(&augmentation, 1) == 'z';
	m->encoding = 0;
	m->is_signal = false;

	struct bytes data = read_bytes(&b, m->has_augmentation_data ? uleb128(&b) : 0);

	for (uint64_t letter; (letter = read_fixed(&augmentation, 1));) {
		uint8_t encoding = letter == 'S' ? 0 : (uint8_t)read_fixed(&data, 1);

		m->is_signal |= letter == 'S';
		if (letter == 'R')
			m->encoding = encoding;
		if (letter == 'P')
			encoded_pointer(m, &data, encoding);
	}
	return b;
}

/* Reads a frame description entry, which covers one function. */
static void read_fde(struct cfi_state *m, struct bytes b, const uint8_t *cie)
{
	struct bytes first = read_cie(m, (struct bytes){ cie, m->section.end });

	m->address = encoded_pointer(m, &b, m->encoding);

	uint64_t end = m->address + encoded_pointer(m, &b, m->encoding & 0xf);

	read_bytes(&b, m->has_augmentation_data ? uleb128(&b) : 0);
	m->row = (struct row){ .rule.base = UNWIND_UNSUPPORTED };
	m->depth = 0;
	m->initial = m->row;
	run_instructions(m, first);
	m->initial = m->row;
	run_instructions(m, b);
	advance_loc(m, end > m->address ? end - m->address : 0);
	m->take(m->context, end, (struct unwind_rule){ 0 });
}

void unwind_read_rules(const void *section, size_t size, uint64_t address,
		       unwind_rule_handler *take, void *context)
{
	struct bytes rest = { section, (const uint8_t *)section + size };
	struct cfi_state m = {
		.section = rest, .section_address = address, .take = take, .context = context
	};

	while (rest.at < rest.end) {
		struct bytes entry = read_bytes(&rest, read_fixed(&rest, 4));
		const uint8_t *start = entry.at;
		uint64_t cie_distance = read_fixed(&entry, 4);

		if (cie_distance && cie_distance <= (uint64_t)(start - m.section.at))
			read_fde(&m, entry, start - cie_distance);
	}
}

static bool read_stack_word(const struct unwind_state *s, uint64_t address, uint64_t *value)
{
	if (s->size < sizeof(*value) || address - s->start > s->size - sizeof(*value))
		return false;
	memcpy(value, s->copy + (address - s->start), sizeof(*value));
	return true;
}

static bool step_signal_frame(struct unwind_state *s)
{
	s->is_return = false;
#ifdef SIGNAL_LINK
	read_stack_word(s, s->sp + SIGNAL_LINK, &s->link);
#endif
	return read_stack_word(s, s->sp + SIGNAL_PC, &s->pc) &&
	       read_stack_word(s, s->sp + SIGNAL_FP, &s->fp) &&
	       read_stack_word(s, s->sp + SIGNAL_SP, &s->sp);
}

/* `sp` is the CFA. Only the innermost function can still have its return address in the link
 * register. */
static bool read_return_address(struct unwind_state *s, const struct unwind_rule *r, uint64_t sp)
{
	uint64_t pc = s->link;

	s->link = 0;
	if (r->saved_pc ? sp <= s->sp || !read_stack_word(s, sp + (uint64_t)r->saved_pc, &pc)
			: sp < s->sp || !pc)
		return false;
	s->pc = pc & ADDRESS_BITS;
	return true;
}

enum unwind_result unwind_step(struct unwind_state *s, const struct unwind_rule *rule)
{
	static const struct unwind_rule by_frame_pointer = { 0, 16, -16, -8, UNWIND_FP };
	const struct unwind_rule *r = rule ? rule : &by_frame_pointer;
	uint64_t sp = (r->base == UNWIND_SP ? s->sp : s->fp) + (uint64_t)r->cfa_offset;

	if (r->base == UNWIND_OUTERMOST || (!rule && !s->fp))
		return UNWIND_DONE;
	if (r->base == UNWIND_SIGNAL)
		return step_signal_frame(s) ? UNWIND_STEPPED : UNWIND_FAILED;
	if (r->base == UNWIND_FP_DEREF &&
	    !(read_stack_word(s, sp, &sp) && read_stack_word(s, s->fp, &s->fp)))
		return UNWIND_FAILED;
	if (r->base > UNWIND_FP_DEREF || !read_return_address(s, r, sp))
		return UNWIND_FAILED;
	/* In an epilogue the rule may name a slot that has been popped, and so is not in the copy.
	 * The register has been restored by then, so the failed read is harmless. */
	if (r->saved_fp)
		read_stack_word(s, sp + (uint64_t)r->saved_fp, &s->fp);
	s->sp = sp;
	s->is_return = true;
	return s->pc ? UNWIND_STEPPED : UNWIND_DONE;
}
