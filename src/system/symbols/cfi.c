#include "system/symbols/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* DWARF's numbers for the registers. */
#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#define REG_FP 29
#define REG_SP 31
#define REG_PC 32
#else
#define OWN_MACHINE EM_X86_64
#define REG_FP 6
#define REG_SP 7
#define REG_PC 16
#endif

struct table {
	Dwarf_CFI *cfi;
	Elf_Data *data;
	uint64_t address; /* of an .eh_frame, whose pointers are mostly relative */
	bool is_eh_frame;
};

/* Besides a register and an offset, two expressions are understood. One is that of a function which
 * realigns its stack. The other is that of the PLT, whose jump comes before it pushes anything. */
static void read_cfa(Dwarf_Frame *frame, struct unwind_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	rule->base = UNWIND_UNSUPPORTED;
	if (dwarf_frame_cfa(frame, &ops, &count) < 0 || !count)
		return;
	rule->cfa_offset = (int32_t)(ops->atom == DW_OP_bregx ? ops->number2 : ops->number);
	if (count == 1 && ops->atom == DW_OP_bregx && ops->number == REG_SP)
		rule->base = UNWIND_SP;
	if (count == 1 && ops->atom == DW_OP_bregx && ops->number == REG_FP)
		rule->base = UNWIND_FP;
	if (count == 2 && ops->atom == DW_OP_breg0 + REG_FP && ops[1].atom == DW_OP_deref)
		rule->base = UNWIND_FP_DEREF;
	if (count > 2 && ops->atom == DW_OP_breg0 + REG_SP && ops[1].atom == DW_OP_breg0 + REG_PC)
		rule->base = UNWIND_SP;
}

enum saved {
	SAVED_AT_OFFSET, /* from the CFA; 0 stands for a register that is unchanged */
	SAVED_NOWHERE,
	SAVED_ELSEWHERE,
};

static enum saved read_register(Dwarf_Frame *frame, int number, int32_t *offset)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	*offset = 0;
	if (dwarf_frame_register(frame, number, room, &ops, &count) < 0)
		return SAVED_ELSEWHERE;
	if (!count)
		return ops ? SAVED_NOWHERE : SAVED_AT_OFFSET;
	if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return SAVED_ELSEWHERE;
	*offset = (int32_t)ops[1].number;
	return SAVED_AT_OFFSET;
}

/* Moves `*address` to the end of the row that holds it. */
static bool read_row(Dwarf_CFI *cfi, uint64_t *address, struct unwind_rule *rule)
{
	Dwarf_Frame *frame;
	Dwarf_Addr end = 0;
	bool is_signal;
	int32_t offset;

	if (dwarf_cfi_addrframe(cfi, *address, &frame) < 0)
		return false;

	int return_register = dwarf_frame_info(frame, NULL, &end, &is_signal);
	enum saved pc = read_register(frame, return_register, &offset);

	*rule = (struct unwind_rule){ .saved_pc = offset };
	read_cfa(frame, rule);
	read_register(frame, REG_FP, &rule->saved_fp);
	if (is_signal)
		rule->base = UNWIND_SIGNAL;
	else if (pc == SAVED_NOWHERE)
		rule->base = UNWIND_OUTERMOST;
	else if (pc == SAVED_ELSEWHERE || rule->saved_pc != offset)
		rule->base = UNWIND_UNSUPPORTED;
	free(frame);
	if (end <= *address)
		return false;
	*address = end;
	return true;
}

/* Returns whether libdw has a function there. Rows that differ only in other registers are one. */
static bool add_function(struct digest *d, Dwarf_CFI *cfi, uint64_t start, uint64_t size)
{
	struct unwind_rule last = { 0 }, rule;
	uint64_t at = start;

	for (uint64_t next = at; at - start < size && read_row(cfi, &next, &rule); at = next) {
		if (!memcmp(&rule, &last, sizeof(rule)))
			continue;
		last = rule;
		rule.starts_function = at == start;
		digest_add_rule(d, at, rule);
	}
	if (at != start)
		digest_add_rule(d, at, (struct unwind_rule){ 0 });
	return at != start;
}

/* libdw answers for an address, but does not list the functions. So their bounds are read here, in
 * the encodings that compilers use, and libdw confirms them. */
static void add_entry(struct digest *d, const struct table *t, const Dwarf_FDE *fde)
{
	size_t room = (size_t)(fde->end - fde->start);
	uint64_t here = t->address + (uint64_t)(fde->start - (const uint8_t *)t->data->d_buf);
	uint32_t narrow[2];
	uint64_t wide[2];

	if (t->is_eh_frame && room >= sizeof(narrow)) {
		memcpy(narrow, fde->start, sizeof(narrow));
		if (add_function(d, t->cfi, here + (uint64_t)(int32_t)narrow[0], narrow[1]) ||
		    add_function(d, t->cfi, narrow[0], narrow[1]))
			return;
	}
	if (room < sizeof(wide))
		return;
	memcpy(wide, fde->start, sizeof(wide));
	if (!(t->is_eh_frame && add_function(d, t->cfi, here + wide[0], wide[1])) && wide[0])
		add_function(d, t->cfi, wide[0], wide[1]);
}

static void add_table(struct digest *d, Elf *elf, const struct table *t)
{
	const unsigned char *ident = (unsigned char *)elf_getident(elf, NULL);
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0;
	     t->cfi && t->data && !dwarf_next_cfi(ident, t->data, t->is_eh_frame, at, &at, &entry);)
		if (!dwarf_cfi_cie_p(&entry))
			add_entry(d, t, &entry.fde);
}

static bool is_for_this_machine(Elf *elf)
{
	GElf_Ehdr file;

	return gelf_getehdr(elf, &file) && file.e_machine == OWN_MACHINE &&
	       file.e_ident[EI_CLASS] == ELFCLASS64 && file.e_ident[EI_DATA] == ELFDATA2LSB;
}

void cfi_add_eh_frame(struct digest *d, Elf *elf)
{
	GElf_Shdr h;
	Elf_Data *data = section_data(elf, ".eh_frame", &h);

	if (!data || !is_for_this_machine(elf))
		return;

	struct table t = { dwarf_getcfi_elf(elf), data, h.sh_addr, true };

	add_table(d, elf, &t);
	dwarf_cfi_end(t.cfi);
}

void cfi_add_debug_frame(struct digest *d, Elf *elf)
{
	GElf_Shdr h;

	if (!section_named(elf, ".debug_frame", &h) || !is_for_this_machine(elf))
		return;

	Dwarf *debug = dwarf_begin_elf(elf, DWARF_C_READ, NULL); /* which decompresses it */
	struct table t = { dwarf_getcfi(debug), section_data(elf, ".debug_frame", &h) };

	add_table(d, elf, &t);
	dwarf_end(debug);
}
