/* The input is what dwatch reads of a stranger's process to name its frames. It is tried as an ELF
 * file, as a perf map, as a Python code object, as the memory of a Python thread, and as frames. */
#include "fuzz/fuzz.h"

#include "bpf/python_walk.h"
#include "fact/frames.h"
#include "resolve/python.h"
#include "system/symbols/elf.h"
#include "system/symbols/elf_digest.h"
#include "system/symbols/jit_names.h"

#define MEMORY 0x10000000 /* where the input lies for the Python thread */

static const uint8_t *input;
static size_t input_size;

static char *copy_input(void)
{
	return memcpy(xcalloc(1, input_size + 1), input, input_size);
}

static void read_as_elf(void)
{
	CLEANUP(buf_free) struct buf digest = { 0 };
	char *image = copy_input();

	elf_version(EV_CURRENT);

	Elf *elf = elf_memory(image, input_size);

	elf_digest(elf, true, &digest);
	elf_end(elf);
	free(image);
}

static void read_as_perf_map(void)
{
	CLEANUP(jit_names_free) struct jit_names names = { 0 };
	CLEANUP(buf_free) struct buf function = { 0 };
	CLEANUP(buf_free) struct buf place = { 0 };
	char *lines = copy_input();

	jit_names_add(&names, lines, input_size);
	for (size_t at = 0; at < input_size; at += strlen(lines + at) + 1) {
		const char *name = jit_names_find(&names, strtoull(lines + at, NULL, 16));

		jit_name_split(name ? name : lines + at, &function, &place);
	}
	free(lines);
}

static void describe(const struct dw_python_code *code, uint64_t position)
{
	CLEANUP(buf_free) struct buf function = { 0 };
	CLEANUP(buf_free) struct buf place = { 0 };

	for (unsigned number = PYTHON(3, 9); python_is_known(number); number++)
		for (unsigned shape = 0; shape < DW_PYTHON_SHAPES; shape++)
			if (python_version(number, shape))
				python_describe(python_version(number, shape), code, position,
						&function, &place);
}

static inline long dw_python_read(struct dw_python_walk *w, void *out, __u64 size, __u64 address)
{
	bool fits = size <= input_size && address - MEMORY <= input_size - size;

	if (fits)
		memcpy(out, input + (address - MEMORY), size);
	else
		memset(out, 0, size);
	return fits ? 0 : -1;
}

static inline int dw_python_is_new(struct dw_python_walk *w)
{
	return true;
}

static inline void dw_python_send_code(struct dw_python_walk *w)
{
	describe(&w->code, w->stack.frames[w->count].position);
}

static void read_as_python(void)
{
	static struct dw_python_walk w;

	w.place = (struct dw_user_place){ .thread_pointer = MEMORY, .registers = { MEMORY } };
	if (dw_python_walk(&w) && sizeof(w.stack.head) + w.stack.head.size > sizeof(w.stack))
		abort();
	memset(&w.code, 0, sizeof(w.code));
	memcpy(&w.code, input, MIN(input_size, sizeof(w.code)));
	describe(&w.code, w.code.head.pc);
}

static void read_as_frames(void)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	char *frames = copy_input();

	frames_add_path(&out, frames, 3);
	frames_add_advice(&out, frames);
	frames_role(frames);
	frames_have(frames, "*lock*");
	free(frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input = data;
	input_size = size;
	read_as_elf();
	read_as_perf_map();
	read_as_python();
	read_as_frames();
	return 0;
}
