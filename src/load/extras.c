#include "load/extras.h"

#include <gelf.h>

#define CALLBACK_MODEL "dw_strcmp_step"

static const char *const models[][2] = {
	{ "dw_cleanpath", "dw_basename" }, { "dw_frame_chain", "dw_append" },
	{ "dw_json", "dw_strjoin" },	   { "dw_kernel_frames", "dw_append" },
	{ "dw_strtok", "dw_strjoin" },	   { "dw_strtoll", "dw_index" },
};

struct object {
	Elf *elf;
	Elf_Data *code, *symbols, *relocations;
	size_t names, code_index;
};

/* NULL for the routines of the headers that the object includes, which providers have too. */
static const char *model_of(const GElf_Sym *s, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (streq(models[i][0], name))
			return models[i][1];
	return GELF_ST_BIND(s->st_info) == STB_LOCAL && !starts_with(name, "dw_") ? CALLBACK_MODEL
										  : NULL;
}

static void find_sections(struct object *o)
{
	size_t names = 0;
	GElf_Shdr h;

	elf_getshdrstrndx(o->elf, &names);
	for (Elf_Scn *s = NULL; (s = elf_nextscn(o->elf, s)) && gelf_getshdr(s, &h);) {
		const char *name = elf_strptr(o->elf, names, h.sh_name);

		if (streq(name, ".text")) {
			o->code = elf_getdata(s, NULL);
			o->code_index = elf_ndxscn(s);
		} else if (streq(name, ".rel.text")) {
			o->relocations = elf_getdata(s, NULL);
		} else if (h.sh_type == SHT_SYMTAB) {
			o->symbols = elf_getdata(s, NULL);
			o->names = h.sh_link;
		}
	}
}

static bool is_function(const struct object *o, const GElf_Sym *s)
{
	return GELF_ST_TYPE(s->st_info) == STT_FUNC && s->st_shndx == o->code_index;
}

static const char *function_at(struct arena *a, const struct object *o, uint64_t offset)
{
	GElf_Sym s;

	for (int i = 0; gelf_getsym(o->symbols, i, &s); i++)
		if (is_function(o, &s) && s.st_value == offset)
			return arena_printf(a, "%s", elf_strptr(o->elf, o->names, s.st_name));
	return "";
}

/* The only relocations are of callbacks' addresses, as offsets into the code. */
static void add_callbacks(struct arena *a, const struct object *o, const GElf_Sym *s,
			  struct extra_function *e)
{
	GElf_Rel r;

	for (int i = 0; gelf_getrel(o->relocations, i, &r); i++) {
		size_t at = (r.r_offset - s->st_value) / sizeof(struct bpf_insn);

		if (at >= e->insns.count)
			continue;
		e->insns.at[at].src_reg = BPF_PSEUDO_FUNC;
		vec_push(a, &e->calls,
			 ((struct extra_call){ at,
					       function_at(a, o, (uint64_t)e->insns.at[at].imm) }));
	}
}

extras extras_read(struct arena *a, void *image, size_t size)
{
	extras all = { 0 };
	GElf_Sym s;

	elf_version(EV_CURRENT);

	struct object o = { elf_memory(image, size) };

	find_sections(&o);
	for (int i = 0; o.code && gelf_getsym(o.symbols, i, &s); i++) {
		const char *name = elf_strptr(o.elf, o.names, s.st_name);
		struct extra_function e = { arena_printf(a, "%s", name), model_of(&s, name) };

		if (!is_function(&o, &s) || !e.model)
			continue;
		e.insns.at = memcpy(arena_alloc(a, s.st_size), (char *)o.code->d_buf + s.st_value,
				    s.st_size);
		e.insns.count = e.insns.room = s.st_size / sizeof(struct bpf_insn);
		add_callbacks(a, &o, &s, &e);
		vec_push(a, &all, e);
	}
	elf_end(o.elf);
	return all;
}
