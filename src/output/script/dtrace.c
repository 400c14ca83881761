#include "output/script/dtrace.h"

#define NAME_WIDTH 32
#define FLOW_WIDTH 41

/* "entry", or such a name as "function-entry". */
static bool is_edge(const char *name, const char *edge)
{
	const char *dash = strrchr(name, '-');

	return streq(dash ? dash + 1 : name, edge);
}

static void add_heading(struct buf *out, struct dtrace_lines *l, bool flow)
{
	if (l->has_heading && l->heading_is_flow == flow)
		return;
	l->has_heading = true;
	l->heading_is_flow = flow;
	if (flow)
		buf_printf(out, "CPU %-*s\n", FLOW_WIDTH, "FUNCTION");
	else
		buf_printf(out, "CPU %6s %*s\n", "ID", NAME_WIDTH, "FUNCTION:NAME");
}

void dtrace_add_probe(struct buf *out, struct dtrace_lines *l, const struct event *e, bool flow)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	const struct probe *p = e->probe;
	bool moves = flow && (p != l->probe || e->record->header.time != l->time);
	bool enters = moves && is_edge(p->name, "entry"),
	     leaves = moves && is_edge(p->name, "return");
	bool is_call = streq(p->provider, "syscall");
	const char *arrow = enters   ? (is_call ? " => " : " -> ")
			    : leaves ? (is_call ? " <= " : " <- ")
				     : "| ";

	add_heading(out, l, flow);
	l->probe = p;
	l->time = e->record->header.time;
	buf_add_escaped(&name, p->function, strlen(p->function));
	if (!enters && !leaves) {
		buf_add_char(&name, ':');
		buf_add_escaped(&name, p->name, strlen(p->name));
	}
	if (!flow) {
		buf_printf(out, "%3u %6u %*s ", e->record->cpu, p->number, NAME_WIDTH,
			   buf_text(&name));
		return;
	}
	l->indent -= leaves && l->indent ? 2 : 0;
	buf_printf(out, "%3u %*s%s%-*s ", e->record->cpu, l->indent, "", arrow,
		   MAX(FLOW_WIDTH - l->indent - (int)strlen(arrow), 0), buf_text(&name));
	l->indent += enters ? 2 : 0;
}

void dtrace_add_frame(struct buf *out, const char *frame, size_t length, bool is_kernel)
{
	const char *end = frame + length, *module = NULL;

	for (const char *at = frame; at + 1 < end && end[-1] == (is_kernel ? ']' : ')'); at++)
		if (starts_with(at, is_kernel ? " [" : " (/"))
			module = at;
	if (module) {
		const char *slash = memrchr(module, '/', (size_t)(end - module));
		const char *name = slash ? slash + 1 : module + 2;

		buf_add(out, name, (size_t)(end - 1 - name));
		buf_add_char(out, '`');
		end = module;
	} else if (is_kernel && length && !starts_with(frame, "0x") && !strchr("(.", *frame)) {
		buf_add_text(out, "vmlinux`");
	}
	buf_add(out, frame, (size_t)(end - frame));
}
