#include "system/symbols/digest.h"

void digest_open(struct digest *d, Elf *elf)
{
	GElf_Phdr p;

	*d = (struct digest){ 0 };
	for (int i = 0; d->code_count < MAX_SEGMENTS && gelf_getphdr(elf, i, &p); i++)
		if (p.p_type == PT_LOAD && p.p_flags & PF_X)
			d->code[d->code_count++] = p;
}

static bool offset_of(const struct digest *d, uint64_t address, uint32_t *offset)
{
	for (const GElf_Phdr *p = d->code; p < d->code + d->code_count; p++) {
		uint64_t at = address - p->p_vaddr + p->p_offset;

		if (address - p->p_vaddr < p->p_filesz && at <= UINT32_MAX) {
			*offset = (uint32_t)at;
			return true;
		}
	}
	return false;
}

void digest_add_function(struct digest *d, uint64_t address, uint64_t size, const char *name,
			 size_t length, bool is_indirect)
{
	struct digest_function f = { .size = (uint32_t)size,
				     .name = (uint32_t)d->names.length,
				     .is_indirect = is_indirect };

	if (!length || !offset_of(d, address, &f.offset))
		return;
	f.rank = (uint16_t)(MIN(strspn(name, "_"), 3) << 12 | MIN(length, 4095));
	buf_add(&d->functions, &f, sizeof(f));
	buf_add(&d->names, name, length);
	buf_add_char(&d->names, '\0');
}

void digest_add_rule(struct digest *d, uint64_t address, struct unwind_rule rule)
{
	if (offset_of(d, address, &rule.offset))
		buf_add(&d->rules, &rule, sizeof(rule));
}

static int function_order(const void *a, const void *b, void *names)
{
	const struct digest_function *x = a, *y = b;

	if (x->offset != y->offset)
		return x->offset < y->offset ? -1 : 1;
	if (x->rank != y->rank)
		return x->rank - y->rank;
	return strcmp((char *)names + x->name, (char *)names + y->name);
}

/* One function may end at the offset where the next starts. The start sorts last, so that a search
 * finds it. */
static int rule_order(const void *a, const void *b)
{
	const struct unwind_rule *x = a, *y = b;

	if (x->offset != y->offset)
		return x->offset < y->offset ? -1 : 1;
	return (x->base != UNWIND_NO_RULE) - (y->base != UNWIND_NO_RULE);
}

/* Most names are in both .symtab and .dynsym, so duplicates are dropped. The names of the rest go
 * to `names`. Returns how many are left. */
static uint32_t sort_functions(struct digest *d, struct buf *names)
{
	struct digest_function *all = (struct digest_function *)buf_text(&d->functions);
	size_t count = d->functions.length / sizeof(*all);
	uint32_t kept = 0;

	qsort_r(all, count, sizeof(*all), function_order, d->names.data);
	for (size_t i = 0; i < count; i++)
		if (!kept || function_order(&all[kept - 1], &all[i], d->names.data) != 0)
			all[kept++] = all[i];
	for (size_t i = 0; i < kept; i++) {
		const char *name = d->names.data + all[i].name;

		all[i].name = (uint32_t)names->length;
		buf_add(names, name, strlen(name) + 1);
	}
	return kept;
}

void digest_close(struct digest *d, struct buf *out)
{
	CLEANUP(buf_free) struct buf names = { 0 };
	struct digest_head head = {
		.functions = sort_functions(d, &names),
		.rules = (uint32_t)(d->rules.length / sizeof(struct unwind_rule)),
		.traits = d->traits,
		.python = d->python,
	};

	head.name_bytes = (uint32_t)names.length;
	qsort(buf_text(&d->rules), head.rules, sizeof(struct unwind_rule), rule_order);
	buf_add(out, &head, sizeof(head));
	buf_add(out, d->functions.data, head.functions * sizeof(struct digest_function));
	buf_add(out, d->rules.data, d->rules.length);
	buf_add(out, names.data, names.length);
	buf_free(&d->functions);
	buf_free(&d->rules);
	buf_free(&d->names);
}

Elf_Scn *section_named(Elf *elf, const char *name, GElf_Shdr *h)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	for (Elf_Scn *s = NULL; (s = elf_nextscn(elf, s));) {
		const char *own = gelf_getshdr(s, h) ? elf_strptr(elf, names, h->sh_name) : NULL;

		if (own && streq(own, name) && h->sh_type != SHT_NOBITS)
			return s;
	}
	return NULL;
}

Elf_Data *section_data(Elf *elf, const char *name, GElf_Shdr *h)
{
	Elf_Data *data = elf_getdata(section_named(elf, name, h), NULL);

	return data && data->d_buf ? data : NULL;
}
