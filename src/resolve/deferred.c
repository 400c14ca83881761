#include "resolve/deferred.h"

#include "bpf/stack_abi.h"
#include "fact/last_words.h"
#include "fact/mask.h"
#include "reason/store.h"
#include "resolve/frames.h"
#include "system/container/names.h"
#include "system/symbols/symbols.h"

#define SHORT_ID 12

/* "214.038 ms" */
static void duration(struct buf *out, const struct deferred_value *v)
{
	uint64_t us = v->number / 1000;
	const char fraction[] = { '.', (char)('0' + us / 100 % 10), (char)('0' + us / 10 % 10),
				  (char)('0' + us % 10), '\0' };

	if ((int64_t)v->number < 0) {
		buf_add_text(out, "unknown ms");
		return;
	}
	buf_add_unsigned(out, us / 1000);
	buf_add_text(out, fraction);
	buf_add_text(out, " ms");
}

static void bytes(struct buf *out, const struct deferred_value *v)
{
	buf_add_signed(out, (int64_t)v->number);
	buf_add_text(out, v->number == 1 ? " byte" : " bytes");
}

/* "docker web", "podman 3f4e1a2b5c6d", "lxc db (init.scope)", or else "cgroup /PATH". */
static void container(struct buf *out, const struct deferred_value *v)
{
	const char *cgroup_path = v->text;
	struct container c;

	if (!container_of_path(cgroup_path, &c)) {
		buf_printf(out, "%s%s", *cgroup_path ? "cgroup " : "", cgroup_path);
		return;
	}
	containers_find_names(&c, 1);
	buf_printf(out, "%s ", c.runtime ? c.runtime : "container");
	if (*c.name)
		buf_add_text(out, c.name);
	else
		buf_add(out, c.id, SHORT_ID);
	if (cgroup_path[c.path_length])
		buf_printf(out, " (%s)", cgroup_path + c.path_length + 1);
	if (*c.pod)
		buf_printf(out, " of pod %s/%s", c.namespace, c.pod);
}

static void func(struct buf *out, const struct deferred_value *v)
{
	symbol_add_function(out, v->number);
}

static void sym(struct buf *out, const struct deferred_value *v)
{
	symbol_add_place(out, v->number);
}

static void reason_render(struct buf *out, const struct deferred_value *v)
{
	const char *text = reason_text(v->number);

	buf_add_text(out, text ? text : "");
}

static void holder_render(struct buf *out, const struct deferred_value *v)
{
	buf_printf(out, "%.*s", DW_NAME_MAX, reason_holder(v->number).name);
}

static void holder_pid_render(struct buf *out, const struct deferred_value *v)
{
	buf_add_signed(out, reason_holder(v->number).pid);
}

static void last_words(struct buf *out, const struct deferred_value *v)
{
	last_words_add(out, v->text);
}

static void masked(struct buf *out, const struct deferred_value *v)
{
	CLEANUP(arena_release) struct arena a = { 0 };

	buf_add_text(out, mask_secrets(&a, v->text));
}

/* clang-format off */
const struct function deferred_functions[] = {
	{ "bytes", "i", .render = bytes },
	{ "container", "s", .render = container, .asks_helper = true },
	{ "duration", "i", .render = duration },
	{ "func", "i", .render = func },
	{ "holder", "i", .render = holder_render, .asks_helper = true },
	{ "holder_pid", "i", "int", .render = holder_pid_render, .asks_helper = true },
	{ "last_words", "s", .render = last_words },
	{ "masked", "s", .render = masked },
	{ "reason", "i", .render = reason_render, .asks_helper = true },
	{ "stack", "|d", "uint64_t", "dw_kernel_stack", "of1ct", { 0, DW_STACK_ID },
	  DW_KERNEL_STACK_SIZE, .render = stack_render, .render_frames = stack_render_frames },
	{ "sym", "i", .render = sym },
	{ "ufunc", "i", "uint64_t", "dw_user_stack", "of10", { 0, DW_STACK_ADDRESS_ID },
	  DW_USER_STACK_SIZE, .render = stack_render_function },
	{ "ustack", "|d", "uint64_t", "dw_user_stack", "of11", { 0, DW_STACK_ID },
	  DW_USER_STACK_SIZE, .render = stack_render, .render_frames = stack_render_frames },
	{ "usym", "i", "uint64_t", "dw_user_stack", "of10", { 0, DW_STACK_ADDRESS_ID },
	  DW_USER_STACK_SIZE, .render = stack_render },
	{ 0 },
};
/* clang-format on */
