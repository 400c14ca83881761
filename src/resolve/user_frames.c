#include "resolve/user_frames.h"

#include "fact/frames.h"
#include "resolve/python.h"
#include "system/symbols/jit_names.h"

#include <inttypes.h>

#define UNKNOWN_PYTHON "this version of Python is not known, so only its native frames are shown"
#define UNREAD_PYTHON "its Python frames could not be read"

/* What to tell the user of a runtime whose compiled code has no names. */
static const struct jit {
	const char *file; /* a pattern for its name */
	const char *without_map, *with_map;
} jits[] = {
	{ "libjvm.so*",
	  "for Java's names, start it with -XX:+PreserveFramePointer, and run 'jcmd PID "
	  "Compiler.perfmap'",
	  "for the names of newer Java code, run 'jcmd PID Compiler.perfmap' again" },
	{ "@(node|nodejs|libnode.so*)", "for JavaScript's names, start node with --perf-basic-prof "
					"--interpreted-frames-native-stack" },
};

/* What compilers add to the name of a part or a variant of a function. */
static const char *const suffixes[] = { ".cold",  ".constprop.", ".isra.",
					".llvm.", ".lto_priv.",	 ".part." };

void frame_list_cut(struct frame_list *l)
{
	if (l->is_for_fact)
		frames_add_note(l->frames, FRAMES_CUT);
	else
		buf_add_text(l->frames, FRAMES_CUT);
	buf_add_char(l->frames, '\0');
}

/* A frame that is known by its source: "serve (/app/a.js:3)". */
static void add_source_frame(struct frame_list *l, struct buf *function, struct buf *place,
			     const char *module)
{
	if (l->is_for_fact)
		frames_add(l->frames, buf_text(function), buf_text(place), module);
	else if (place->length)
		buf_printf(l->frames, "%s (%s)", buf_text(function), buf_text(place));
	else
		buf_add_text(l->frames, buf_text(function));
	buf_add_char(l->frames, '\0');
	function->length = place->length = 0;
}

/* Returns whether the process has such a runtime. */
static bool advise_on_jit(struct frame_list *l, uint64_t layout)
{
	const struct perf_map_owner *owner = stack_store_owner(layout);

	for (const struct jit *j = jits; j < jits + ARRAY_SIZE(jits); j++) {
		if (!stack_store_file_named(layout, j->file, NULL))
			continue;
		if (!l->advice)
			l->advice = owner && perf_map_exists(owner) ? j->with_map : j->without_map;
		return true;
	}
	return false;
}

static void add_jit_frame(struct frame_list *l, uint64_t layout, const struct code_site *at)
{
	CLEANUP(buf_free) struct buf function = { 0 };
	CLEANUP(buf_free) struct buf place = { 0 };
	const struct perf_map_owner *owner = stack_store_owner(layout);
	const char *name = owner ? perf_map_name(owner, at->inside) : NULL;

	if (name)
		jit_name_split(name, &function, &place);
	else if (advise_on_jit(l, layout) && l->is_for_fact)
		buf_add_text(&function, UNNAMED_JIT_CODE);
	else
		buf_printf(&function, "0x%" PRIx64, at->address);
	add_source_frame(l, &function, &place, MODULE_JIT);
}

/* "main+0x1c (/bin/x)" or "/bin/x+0x113c". `f` is NULL if the code has no name. */
static void add_native_text(struct buf *out, const struct code_site *at,
			    const struct elf_function *f)
{
	if (!f) {
		buf_printf(out, "%s+0x%" PRIx64, mapped_path(at->area->file), at->offset);
		return;
	}
	buf_add_text(out, f->name);
	if (at->offset != f->offset)
		buf_printf(out, "+0x%" PRIx64, at->offset - f->offset);
	buf_printf(out, " (%s)", mapped_path(at->area->file));
}

/* All samples in one function must read alike, even if it has no name. */
static void add_native_fact(struct buf *out, const struct code_site *at,
			    const struct elf_function *f)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	const char *module = basename(mapped_path(at->area->file));

	if (f)
		buf_add_text(&name, f->name);
	else
		buf_printf(&name, "%s+0x%" PRIx64, module,
			   at->elf ? elf_function_start(at->elf, at->inside) : at->offset);
	for (size_t i = 0; f && !(elf_traits(at->elf) & ELF_IS_GO) && i < ARRAY_SIZE(suffixes);
	     i++) {
		const char *suffix = strstr(buf_text(&name) + 1, suffixes[i]);

		if (suffix)
			name.length = (size_t)(suffix - name.data);
	}
	frames_add(out, buf_text(&name), "", module);
}

static bool runs_bytecode(const struct elf_function *f)
{
	return starts_with(f->name + (*f->name == '_'), "PyEval_Eval") ||
	       starts_with(f->name, "_TAIL_CALL_");
}

/* Returns false, and adds nothing, at the interpreter if Python's frames are to take over. */
static bool add_frame(struct frame_list *l, uint64_t layout, uint64_t frame, bool has_python)
{
	struct code_site at =
		stack_store_locate(layout, frame & ~FRAME_IS_RETURN, frame & FRAME_IS_RETURN);
	struct elf_function found;
	const struct elf_function *f =
		at.elf && elf_function_at(at.elf, at.inside, &found) ? &found : NULL;

	if (!at.area) {
		add_jit_frame(l, layout, &at);
		return true;
	}
	if (f && elf_python(at.elf) && runs_bytecode(f)) {
		if (has_python)
			return false;
		if (!l->advice && strstr(f->name, "EvalFrame"))
			l->advice = python_is_known(elf_python(at.elf)) ? UNREAD_PYTHON
									: UNKNOWN_PYTHON;
	}
	if (f && streq(f->name, "Builtins_InterpreterEntryTrampoline"))
		advise_on_jit(l, layout);
	(l->is_for_fact ? add_native_fact : add_native_text)(l->frames, &at, f);
	buf_add_char(l->frames, '\0');
	return true;
}

/* The program may be a mere stub that loads the interpreter as a library. */
static const struct python_version *version_in(uint64_t layout, const struct dw_python_stack *s)
{
	const struct code_area *area = NULL;

	while (s && (area = stack_store_file_named(layout, PYTHON_FILES, area))) {
		const struct elf *e = mapped_elf(area->file);

		if (e && elf_python(e))
			return python_version(elf_python(e), s->shape);
	}
	return NULL;
}

static void add_python_frames(struct frame_list *l, const struct python_version *v,
			      const struct dw_python_stack *s)
{
	CLEANUP(buf_free) struct buf function = { 0 };
	CLEANUP(buf_free) struct buf place = { 0 };
	size_t count = s->head.size / sizeof(s->frames[0]);

	for (const struct dw_python_frame *f = s->frames; f < s->frames + count; f++) {
		const void *code = stack_store_message(f->code, DW_STACK_PYTHON_CODE);

		if (python_describe(v, code, f->position, &function, &place))
			add_source_frame(l, &function, &place, MODULE_PYTHON);
		function.length = place.length = 0;
	}
	if (s->flags & DW_PYTHON_IS_CUT)
		frame_list_cut(l);
	l->python_flags = s->flags;
}

/* Python's frames take the place of all native ones from the innermost run of its interpreter on.
 */
void user_frames_add(struct frame_list *l, const struct unwound_stack *s)
{
	const struct dw_python_stack *python = stack_store_message(s->head.python, DW_STACK_PYTHON);
	const struct python_version *v = version_in(s->head.layout, python);

	for (size_t i = 0; i < s->head.size / sizeof(s->frames[0]); i++) {
		if (s->frames[i] == FRAME_IS_CUT)
			frame_list_cut(l);
		else if (!add_frame(l, s->head.layout, s->frames[i], v))
			break;
	}
	if (v)
		add_python_frames(l, v, python);
}

void user_function_add(struct buf *out, uint64_t layout, uint64_t address)
{
	struct code_site at = stack_store_locate(layout, address, false);
	struct elf_function f;

	if (at.elf && elf_function_at(at.elf, at.inside, &f)) {
		buf_add_text(out, f.name);
		return;
	}
	add_frame(&(struct frame_list){ out }, layout, address, false);
	out->length--;
}
