#include "system/symbols/elf_digest.h"

#include "system/symbols/elf.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>

#define DEBUG_FILES "/usr/lib/debug/.build-id/"
#define MAX_SEGMENTS 64
#define HAS_C_CLEANUPS 0x100 /* beside enum elf_trait: it has exception tables without throwing */

/* This runs in a process that is about to exit, so nothing is freed. */
struct digest {
	GElf_Phdr code[MAX_SEGMENTS];
	size_t code_count;
	struct buf functions, rules, names;
	uint32_t traits;
};

static void find_code(struct digest *d, Elf *elf)
{
	GElf_Phdr p;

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

/* The C library defines some of these functions without using them itself, so those count only in a
 * file that imports them. */
static uint32_t trait_of(const char *name, bool is_imported)
{
	static const struct {
		const char *prefix;
		uint32_t trait;
		bool only_if_imported;
	} signs[] = {
		{ "__cxa_throw", ELF_THROWS },
		{ "__gxx_personality_", ELF_THROWS },
		{ "__gnat_personality_", ELF_THROWS },
		{ "rust_eh_personality", ELF_THROWS },
		{ "_Unwind_RaiseException", ELF_THROWS, true },
		{ "makecontext", ELF_SWITCHES_STACKS, true },
		{ "jump_fcontext", ELF_SWITCHES_STACKS },
		{ "runtime.goexit", ELF_IS_GO },
		{ "dlopen", ELF_LOADS_CODE, true },
		{ "dlmopen", ELF_LOADS_CODE, true },
		{ "__gcc_personality_", HAS_C_CLEANUPS, true },
	};

	if (!is_imported && streq(name, "__libc_start_main"))
		return HAS_C_CLEANUPS;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if ((is_imported || !signs[i].only_if_imported) &&
		    starts_with(name, signs[i].prefix))
			return signs[i].trait;
	return 0;
}

static void add_symbols(struct digest *d, Elf *elf, Elf_Data *table, size_t strings)
{
	GElf_Sym s;

	for (int i = 0; gelf_getsym(table, i, &s); i++) {
		int type = GELF_ST_TYPE(s.st_info);
		const char *name = elf_strptr(elf, strings, s.st_name);
		struct digest_function f = { .size = (uint32_t)s.st_size,
					     .name = (uint32_t)d->names.length,
					     .is_indirect = type == STT_GNU_IFUNC };

		if (name)
			d->traits |= trait_of(name, s.st_shndx == SHN_UNDEF);
		if ((type != STT_FUNC && !f.is_indirect) || s.st_shndx == SHN_UNDEF || !name ||
		    !*name || !offset_of(d, s.st_value, &f.offset))
			continue;

		size_t length = strcspn(name + 1, "@") + 1; /* without the symbol's version */

		f.rank = (uint16_t)(MIN(strspn(name, "_"), 3) << 12 | MIN(length, 4095));
		buf_add(&d->functions, &f, sizeof(f));
		buf_add(&d->names, name, length);
		buf_add_char(&d->names, '\0');
	}
}

static void add_functions(struct digest *d, Elf *elf)
{
	GElf_Shdr h;

	for (Elf_Scn *s = NULL; (s = elf_nextscn(elf, s));)
		if (gelf_getshdr(s, &h) && (h.sh_type == SHT_SYMTAB || h.sh_type == SHT_DYNSYM))
			add_symbols(d, elf, elf_getdata(s, NULL), h.sh_link);
}

static Elf_Data *section_named(Elf *elf, const char *wanted, GElf_Shdr *h)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	for (Elf_Scn *s = NULL; (s = elf_nextscn(elf, s));) {
		const char *name = gelf_getshdr(s, h) ? elf_strptr(elf, names, h->sh_name) : NULL;

		if (name && streq(name, wanted) && h->sh_type != SHT_NOBITS)
			return elf_getdata(s, NULL);
	}
	return NULL;
}

/* A stripped file with its own copy of a C++ or Rust runtime shows it only by its exception tables.
 * The C library has such tables too, and so has C that was built with -fexceptions. */
static uint32_t traits_of_file(const struct digest *d, Elf *elf)
{
	bool has_tables = section_named(elf, ".gcc_except_table", &(GElf_Shdr){ 0 });

	if (d->traits & HAS_C_CLEANUPS)
		return d->traits & ~HAS_C_CLEANUPS;
	return d->traits | (has_tables ? ELF_THROWS : 0);
}

/* A stripped file's symbols may be installed apart, under its build id. */
static Elf *open_debug_file(Elf *elf)
{
	CLEANUP(buf_free) struct buf path = { 0 };
	GElf_Shdr h;
	GElf_Nhdr note;
	size_t name_at, id_at;
	Elf_Data *data = section_named(elf, ".note.gnu.build-id", &h);

	if (!data || !gelf_getnote(data, 0, &note, &name_at, &id_at))
		return NULL;
	buf_add_text(&path, DEBUG_FILES);
	for (size_t i = 0; i < note.n_descsz; i++)
		buf_printf(&path, i == 1 ? "/%02x" : "%02x", ((uint8_t *)data->d_buf)[id_at + i]);
	buf_add_text(&path, ".debug");
	return elf_begin(open(buf_text(&path), O_RDONLY | O_CLOEXEC), ELF_C_READ_MMAP, NULL);
}

static void take_rule(void *digest, uint64_t address, struct unwind_rule rule)
{
	struct digest *d = digest;

	if (offset_of(d, address, &rule.offset))
		buf_add(&d->rules, &rule, sizeof(rule));
}

static void add_rules(struct digest *d, Elf *elf)
{
	GElf_Ehdr file;
	GElf_Shdr h;
	Elf_Data *data = section_named(elf, ".eh_frame", &h);

	if (data && data->d_buf && gelf_getehdr(elf, &file) && file.e_machine == UNWIND_MACHINE)
		unwind_read_rules(data->d_buf, data->d_size, h.sh_addr, take_rule, d);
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

/* Most names are in both .symtab and .dynsym, so duplicates are dropped. Returns how many are
 * left. */
static uint32_t sort_functions(struct digest *d)
{
	struct digest_function *all = (struct digest_function *)buf_text(&d->functions);
	size_t count = d->functions.length / sizeof(*all);
	uint32_t kept = 0;

	qsort_r(all, count, sizeof(*all), function_order, d->names.data);
	for (size_t i = 0; i < count; i++)
		if (!kept || function_order(&all[kept - 1], &all[i], d->names.data) != 0)
			all[kept++] = all[i];
	return kept;
}

int elf_digest(int fd, bool with_rules, struct buf *out)
{
	static struct digest d;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	if (elf_kind(elf) != ELF_K_ELF)
		return ENOEXEC;
	find_code(&d, elf);
	add_functions(&d, elf);
	add_functions(&d, open_debug_file(elf));
	if (with_rules)
		add_rules(&d, elf);

	struct digest_head head = {
		.functions = sort_functions(&d),
		.rules = (uint32_t)(d.rules.length / sizeof(struct unwind_rule)),
		.name_bytes = (uint32_t)d.names.length,
		.traits = traits_of_file(&d, elf),
	};

	qsort(buf_text(&d.rules), head.rules, sizeof(struct unwind_rule), rule_order);
	buf_add(out, &head, sizeof(head));
	buf_add(out, d.functions.data, head.functions * sizeof(struct digest_function));
	buf_add(out, d.rules.data, d.rules.length);
	buf_add(out, d.names.data, d.names.length);
	return 0;
}
