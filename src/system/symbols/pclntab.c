/* The names of fields are those of pcHeader, _func and moduledata in Go's runtime. */
#include "system/symbols/pclntab.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FUNC_FLAG_1_18 37 /* where _func has its flag */
#define FUNC_FLAG_1_20 41
#define FLAG_TOP_FRAME 1
#define FLAG_SP_WRITE 2 /* it changes stacks, so the table does not tell where its caller is */
#define MODULE_TEXT 176
#define LONGEST_NAME 1024

struct pc_header {
	uint32_t magic;
	uint8_t zero[2], min_lc, pointer_size;
	uint64_t nfunc, nfiles, text_start;
	uint64_t funcname_offset, cu_offset, filetab_offset, pctab_offset, pcln_offset;
};

struct func {
	uint32_t entry_off, name_off, args, deferreturn, pcsp;
};

struct table {
	const char *bytes;
	size_t size;
	uint64_t address;
	struct pc_header header;
	size_t steps_left; /* so that entries which share their bytes cannot take for ever */
};

static bool read_at(const struct table *t, uint64_t at, void *out, size_t size)
{
	if (at > t->size || size > t->size - at)
		return false;
	memcpy(out, t->bytes + at, size);
	return true;
}

static bool has_header(struct table *t)
{
	const struct pc_header *h = &t->header;

	return read_at(t, 0, &t->header, sizeof(*h)) &&
	       (h->magic == MAGIC_1_18 || h->magic == MAGIC_1_20) && !h->zero[0] && !h->zero[1] &&
	       h->pointer_size == sizeof(uint64_t) && h->nfunc < t->size / 8 &&
	       h->pcln_offset < t->size;
}

/* The system's linker merges the table of a position-independent program into .data.rel.ro. */
static bool find_table(Elf *elf, struct table *t)
{
	static const char *const names[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };
	GElf_Shdr h;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const Elf_Data *data = section_data(elf, names[i], &h);

		for (size_t at = 0; data && at < data->d_size; at += sizeof(uint64_t)) {
			*t = (struct table){ (char *)data->d_buf + at, data->d_size - at,
					     h.sh_addr + at };
			if (has_header(t))
				return true;
		}
	}
	return false;
}

/* Newer versions leave the start of the code out of the header. The runtime's description of the
 * module has it, and begins with pointers to the table and to its names. */
static uint64_t text_of_module(Elf *elf, const struct table *t)
{
	static const char *const names[] = { ".go.module", ".noptrdata" };
	const uint64_t start[] = { t->address, t->address + t->header.funcname_offset };
	uint64_t text = 0;

	for (size_t i = 0; !text && i < ARRAY_SIZE(names); i++) {
		const Elf_Data *data = section_data(elf, names[i], &(GElf_Shdr){ 0 });
		const char *at =
			data ? memmem(data->d_buf, data->d_size, start, sizeof(start)) : NULL;

		if (at &&
		    (size_t)(at - (char *)data->d_buf) + MODULE_TEXT + sizeof(text) <= data->d_size)
			memcpy(&text, at + MODULE_TEXT, sizeof(text));
	}
	return text;
}

static uint32_t read_varint(const struct table *t, uint64_t *at)
{
	uint32_t value = 0;
	uint8_t byte = 0x80;

	for (unsigned shift = 0; byte & 0x80 && shift < 32 && read_at(t, (*at)++, &byte, 1);
	     shift += 7)
		value |= (uint32_t)(byte & 0x7f) << shift;
	return value;
}

/* For code whose stack pointer is `depth` bytes below where it was at the function's entry. */
static struct unwind_rule rule_at_depth(uint32_t depth)
{
#ifdef __aarch64__
	return (struct unwind_rule){ 0, (int32_t)depth, 0, (int32_t)-depth, UNWIND_SP };
#else
	return (struct unwind_rule){ 0, (int32_t)(depth + 8), depth ? -16 : 0, -8, UNWIND_SP };
#endif
}

/* The table of depths is a run of pairs: a change of the value, in zigzag form, and the length of
 * the code that has it. */
static void add_rules(struct digest *d, struct table *t, uint64_t func_at, uint32_t pcsp,
		      uint64_t start, uint64_t end)
{
	uint64_t at = t->header.pctab_offset + pcsp, pc = start;
	uint32_t depth = UINT32_MAX;
	uint8_t flag = 0;

	read_at(t, func_at + (t->header.magic == MAGIC_1_18 ? FUNC_FLAG_1_18 : FUNC_FLAG_1_20),
		&flag, 1);
	if (flag & FLAG_TOP_FRAME) {
		digest_add_rule(d, start, (struct unwind_rule){ .base = UNWIND_OUTERMOST });
		pc = end;
	}
	while (pcsp && !(flag & FLAG_SP_WRITE) && pc < end && t->steps_left) {
		uint32_t change = read_varint(t, &at);

		if (!change)
			break;
		t->steps_left--;
		depth += change & 1 ? ~(change >> 1) : change >> 1;
		digest_add_rule(d, pc, rule_at_depth(depth));
		pc += (uint64_t)read_varint(t, &at) * t->header.min_lc;
	}
	digest_add_rule(d, MIN(pc, end), (struct unwind_rule){ 0 });
}

static void add_function(struct digest *d, struct table *t, uint64_t index, bool with_rules)
{
	const struct pc_header *h = &t->header;
	struct {
		uint32_t entry_off, func_off, next_entry_off;
	} row;
	struct func f;

	if (!read_at(t, h->pcln_offset + index * 8, &row, sizeof(row)) ||
	    !read_at(t, h->pcln_offset + row.func_off, &f, sizeof(f)) ||
	    f.entry_off != row.entry_off || row.next_entry_off <= row.entry_off)
		return;

	uint64_t name_at = h->funcname_offset + f.name_off;
	uint64_t start = h->text_start + row.entry_off, end = h->text_start + row.next_entry_off;
	size_t room = name_at < t->size ? MIN(t->size - name_at, LONGEST_NAME) : 0;

	if (room && memchr(t->bytes + name_at, 0, room))
		digest_add_function(d, start, end - start, t->bytes + name_at,
				    strlen(t->bytes + name_at), false);
	if (with_rules)
		add_rules(d, t, h->pcln_offset + row.func_off, f.pcsp, start, end);
}

bool pclntab_add(struct digest *d, Elf *elf, bool with_rules)
{
	struct table t;

	if (!section_named(elf, ".go.buildinfo", &(GElf_Shdr){ 0 }) || !find_table(elf, &t))
		return false;
	if (!t.header.text_start)
		t.header.text_start = text_of_module(elf, &t);
	t.steps_left = t.size;
	for (uint64_t i = 0; t.header.text_start && i < t.header.nfunc; i++)
		add_function(d, &t, i, with_rules);
	return t.header.text_start;
}
