/* The generated code as text, in the notation of the kernel's verifier. */
#include "d/program.h"

#include <inttypes.h>

static const char *const operators[16] = { "+=",  "-=",	 "*=", "/=", "|=", "&=",   "<<=",
					   ">>=", "neg", "%=", "^=", "=",  "s>>=", "le" };
static const char *const tests[16] = { "",    "==", ">", ">=", "&",  "!=", "s>",
				       "s>=", "",   "",	 "<",  "<=", "s<", "s<=" };

#define HELPER_NAME(name) #name
static const char *const helpers[] = { __BPF_FUNC_MAPPER(HELPER_NAME) };

static void add_source(struct buf *out, const struct bpf_insn *i, char width)
{
	if (BPF_SRC(i->code) == BPF_X)
		buf_printf(out, "%c%d", width, i->src_reg);
	else
		buf_printf(out, "%d", i->imm);
}

static void add_memory(struct buf *out, const struct bpf_insn *i, int base)
{
	int bits = BPF_SIZE(i->code) == BPF_DW ? 64 : 32 >> BPF_SIZE(i->code) / BPF_H;

	buf_printf(out, "*(u%d *)(r%d %+d)", bits, base, i->off);
}

static void add_arithmetic(struct buf *out, const struct bpf_insn *i)
{
	char width = BPF_CLASS(i->code) == BPF_ALU ? 'w' : 'r';

	if (BPF_OP(i->code) == BPF_NEG) {
		buf_printf(out, "r%d = -r%d", i->dst_reg, i->dst_reg);
	} else if (BPF_OP(i->code) == BPF_END) {
		buf_printf(out, "r%d = le%d r%d", i->dst_reg, i->imm, i->dst_reg);
	} else {
		buf_printf(out, "%c%d %s ", width, i->dst_reg, operators[BPF_OP(i->code) >> 4]);
		add_source(out, i, width);
	}
}

static void add_jump(struct buf *out, const struct bpf_insn *i, size_t at, const struct fixup *f)
{
	if (BPF_OP(i->code) == BPF_EXIT) {
		buf_add_text(out, "exit");
	} else if (BPF_OP(i->code) == BPF_CALL) {
		buf_printf(out, "call %s%s", f ? "" : "bpf_", f ? f->name : helpers[i->imm]);
	} else {
		if (BPF_OP(i->code) != BPF_JA) {
			buf_printf(out, "if r%d %s ", i->dst_reg, tests[BPF_OP(i->code) >> 4]);
			add_source(out, i, 'r');
			buf_add_char(out, ' ');
		}
		buf_printf(out, "goto %zu", at + 1 + (size_t)i->off);
	}
}

static void add_wide(struct buf *out, const struct program *p, const struct bpf_insn *i,
		     const struct fixup *f)
{
	buf_printf(out, "r%d = ", i->dst_reg);
	if (!f)
		buf_printf(out, "0x%" PRIx64,
			   (uint64_t)(uint32_t)i[1].imm << 32 | (uint32_t)i->imm);
	else if (i->src_reg == BPF_PSEUDO_MAP_VALUE)
		buf_printf(out, "data + %d", i[1].imm);
	else
		buf_printf(out, "map %s", f->kind == FIXUP_MAP ? p->maps.at[f->map].name : f->name);
}

static void add_store(struct buf *out, const struct bpf_insn *i)
{
	bool is_atomic = BPF_MODE(i->code) == BPF_ATOMIC;

	buf_add_text(out, is_atomic ? "lock " : "");
	add_memory(out, i, i->dst_reg);
	if (BPF_CLASS(i->code) == BPF_ST)
		buf_printf(out, " = %d", i->imm);
	else if (!is_atomic)
		buf_printf(out, " = r%d", i->src_reg);
	else if (i->imm == BPF_XCHG || i->imm == BPF_CMPXCHG)
		buf_printf(out, " %s r%d", i->imm == BPF_XCHG ? "xchg" : "cmpxchg", i->src_reg);
	else
		buf_printf(out, " %s r%d%s", operators[i->imm >> 4], i->src_reg,
			   i->imm & BPF_FETCH ? ", fetch" : "");
}

static void add_code(struct buf *out, const struct program *p, const struct code *code)
{
	for (size_t at = 0, fixups = 0; at < code->insns.count; at++) {
		const struct bpf_insn *i = &code->insns.at[at];
		const struct fixup *f =
			fixups < code->fixups.count && code->fixups.at[fixups].at == at
				? &code->fixups.at[fixups++]
				: NULL;

		buf_printf(out, "%6zu: ", at);
		switch (BPF_CLASS(i->code)) {
		case BPF_LD:
			add_wide(out, p, i, f);
			at++;
			break;
		case BPF_LDX:
			buf_printf(out, "r%d = ", i->dst_reg);
			add_memory(out, i, i->src_reg);
			break;
		case BPF_ST:
		case BPF_STX:
			add_store(out, i);
			break;
		case BPF_JMP:
			add_jump(out, i, at, f);
			break;
		default:
			add_arithmetic(out, i);
		}
		buf_add_char(out, '\n');
	}
}

void program_list(struct buf *out, const struct program *p)
{
	vec_each(m, &p->maps)
		buf_printf(out, "map %s: keys of %u bytes, values of %u\n", m->name, m->key_size,
			   m->value_size);
	buf_printf(out, "frame: %zu bytes\n", p->frame_size);
	vec_each(c, &p->classes) {
		const struct probe *first = (*c)->probes.at[0];
		CLEANUP(buf_free) struct buf name = { 0 };

		if (*c == p->error_class)
			continue;
		buf_printf(&name, "%s:%s:%s:%s", first->provider, first->module, first->function,
			   first->name);
		buf_add_char(out, '\n');
		buf_add_escaped(out, name.data, name.length);
		if ((*c)->probes.count > 1)
			buf_printf(out, " and %zu more", (*c)->probes.count - 1);
		buf_add_char(out, '\n');
		add_code(out, p, &(*c)->code);
	}
}
