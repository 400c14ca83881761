#include "output/stack.h"

#include "output/json.h"

void stack_clear(struct stack *s)
{
	s->kernel.length = s->user.length = s->sleeper.length = 0;
	s->note = s->gil = s->advice = NULL;
	s->is_asked_for = false;
}

void stack_free(struct stack *s)
{
	buf_free(&s->kernel);
	buf_free(&s->user);
	buf_free(&s->sleeper);
}

static void add_lines(struct buf *out, const char *indent, const struct buf *frames)
{
	each_frame(frame, frames) {
		buf_add_text(out, indent);
		buf_add_escaped(out, frame, strlen(frame));
		buf_add_char(out, '\n');
	}
}

void stack_add_text(struct buf *out, const struct stack *s)
{
	add_lines(out, "    sleeper ", &s->sleeper);
	if (s->sleeper.length)
		buf_printf(out, "    (the waker%s%s)\n", s->note ? ", " : "",
			   s->note ? s->note : "");
	else if (s->note)
		buf_printf(out, "    (%s)\n", s->note);
	add_lines(out, "    kernel  ", &s->kernel);
	add_lines(out, "    user    ", &s->user);
	if (s->gil)
		buf_printf(out, "    (%s)\n", s->gil);
	if (s->advice)
		buf_printf(out, "    (%s)\n", s->advice);
}

static void add_array(struct buf *out, const char *key, const struct buf *frames)
{
	json_key(out, key);
	buf_add_char(out, '[');
	each_frame(frame, frames) {
		json_item(out);
		buf_add_json(out, frame, strlen(frame));
	}
	buf_add_char(out, ']');
}

void stack_add_json(struct buf *out, const struct stack *s)
{
	json_key(out, "stack");
	buf_add_char(out, '{');
	if (s->sleeper.length)
		add_array(out, "sleeper", &s->sleeper);
	add_array(out, "kernel", &s->kernel);
	add_array(out, "user", &s->user);
	if (s->note)
		json_text(out, "note", s->note);
	if (s->gil)
		json_text(out, "gil", s->gil);
	if (s->advice)
		json_text(out, "advice", s->advice);
	buf_add_char(out, '}');
}
