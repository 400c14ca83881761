/* The routines that few scripts call. They are an object of their own, which load/extras.c reads
 * only for those. So they can use no map, no string constant and no structure of the kernel's.
 *
 * Each loop keeps its state in a result's window, for the reason that bpf/string.h gives. */
#include "bpf/stack_abi.h"
#include "bpf/string.h"

#define AT(text, index) ((text)[dw_at_most(index, DW_STR_MAX)])

/* What a loop works on. */
struct operands {
	struct dw_str *out;
	char *text, *other;
};

struct token {
	__u64 at, length, is_delimiter;
};

DW_CALLBACK long delimiter_step(__u32 i, struct operands *o)
{
	struct token *t = (struct token *)o->out->work;

	t->is_delimiter = AT(o->other, i) == AT(o->text, t->at);
	return t->is_delimiter || !AT(o->other, i);
}

DW_CALLBACK long token_step(__u32 i, struct operands *o)
{
	struct token *t = (struct token *)o->out->work;

	t->at = i;
	if (!AT(o->text, i))
		return 1;
	bpf_loop(DW_STR_MAX, delimiter_step, o, 0);
	if (!t->is_delimiter) {
		AT(o->out->b, t->length++) = AT(o->text, i);
		return 0;
	}
	t->at++;
	return t->length != 0;
}

/* Takes the first token out of `rest`. */
DW_ROUTINE long dw_strtok(struct dw_str *out, struct dw_str *rest, struct dw_str *delimiters)
{
	if (!out || !rest || !delimiters)
		return -1;

	struct operands o = { out, rest->b, delimiters->b };
	struct token *t = (struct token *)out->work;

	t->length = 0;
	bpf_loop(DW_STR_MAX, token_step, &o, 0);
	AT(out->b, t->length) = '\0';
	bpf_probe_read_kernel_str(out->b + DW_STR_MAX, DW_STR_MAX, &AT(rest->b, t->at));
	return bpf_probe_read_kernel_str(rest->b, DW_STR_MAX, out->b + DW_STR_MAX);
}

struct reading {
	__u64 base, value, has_started, digits, is_negative;
};

DW_CALLBACK long number_step(__u32 i, struct operands *o)
{
	struct reading *r = (struct reading *)o->out->work;
	__u8 c = AT(o->text, i), letter = (c | ' ') - 'a', digit = c - '0';

	if (!r->has_started && (c == ' ' || c == '\t'))
		return 0;
	if (!r->has_started++ && (c == '-' || c == '+')) {
		r->is_negative = c == '-';
		return 0;
	}
	if (r->base == 16 && r->digits++ == 1 && !r->value && letter == 'x' - 'a')
		return 0;
	if (digit > 9)
		digit = letter < 26 ? letter + 10 : 0xff;
	if (digit >= r->base)
		return 1;
	r->value = r->value * r->base + digit;
	return 0;
}

/* `out` is only work space. */
DW_ROUTINE long dw_strtoll(struct dw_str *out, struct dw_str *text, long base)
{
	if (!out || !text)
		return 0;

	struct operands o = { out, text->b };
	struct reading *r = (struct reading *)out->work;

	*r = (struct reading){ base };
	bpf_loop(DW_STR_MAX, number_step, &o, 0);
	return (long)(r->is_negative ? -r->value : r->value);
}

/* The second half of the window has the starts of the names that ".." can take back. */
struct cleaning {
	__u64 length, start, depth;
};

DW_CALLBACK long clean_step(__u32 i, struct operands *o)
{
	struct cleaning *p = (struct cleaning *)o->out->work;
	__u16 *starts = (__u16 *)(o->out->b + DW_STR_MAX);
	char c = AT(o->text, i), *out = o->out->b;

	if (c && c != '/') {
		AT(out, p->length++) = c;
		return 0;
	}

	__u64 size = p->length - p->start;
	bool is_dots = size <= 2 && AT(out, p->start) == '.' && AT(out, p->length - 1) == '.';

	if (!size && i)
		return !c;
	if (is_dots && size == 2 && p->depth) {
		p->start = p->length = starts[dw_at_most(--p->depth, DW_STR_CHARS / 2)];
	} else if (is_dots && (size == 2 ? *out == '/' : c && p->start)) {
		p->length = p->start;
	} else if (c) {
		if (size && !is_dots)
			starts[dw_at_most(p->depth++, DW_STR_CHARS / 2)] = p->start;
		AT(out, p->length++) = '/';
		p->start = p->length;
	}
	return !c;
}

DW_ROUTINE long dw_cleanpath(struct dw_str *out, struct dw_str *path)
{
	if (!out || !path)
		return -1;

	struct operands o = { out, path->b };
	struct cleaning *p = (struct cleaning *)out->work;

	*p = (struct cleaning){ 0 };
	bpf_loop(DW_STR_MAX, clean_step, &o, 0);
	if (!p->length && path->b[0])
		AT(out->b, p->length++) = '.';
	AT(out->b, p->length) = '\0';
	return 0;
}

enum json_state {
	BEFORE_VALUE,
	BEFORE_KEY,
	IN_KEY,
	BEFORE_COLON,
	IN_STRING,
	IN_WORD,
	AFTER_VALUE,
};

/* One pass over the text, which must be JSON as far as the value that is sought. */
struct json {
	__u64 state, is_escaped, is_first;
	__u64 depth, arrays; /* a bit for each open container, the innermost lowest */
	__u64 word;	     /* the last bytes of a number, true, false or null */
	__u64 level; /* the depth of the container in which the selector's next name is sought */
	__u64 name, cursor; /* in the selector: that name, and how much of it the key has matched */
	__u64 differs, index;
	__u64 start, end; /* of the value, once it has been reached */
};

#define JSON_MAX_DEPTH 64
#define JSON_INDEX_DIGITS 4

DW_INLINE bool ends_name(char c)
{
	return !c || c == '.' || c == '[' || c == ']';
}

DW_INLINE void next_name(struct json *j, const char *selector)
{
	j->name = j->cursor;
	j->name += AT(selector, j->name) == ']';
	j->name += AT(selector, j->name) == '.';
	j->name += AT(selector, j->name) == '[';
	j->index = 0;
}

DW_INLINE void match_index(struct json *j, const char *selector)
{
	__u64 wanted = 0;

	j->cursor = j->name;
#pragma unroll
	for (int i = 0; i < JSON_INDEX_DIGITS; i++) {
		__u8 digit = AT(selector, j->cursor) - '0';

		if (digit > 9)
			break;
		wanted = wanted * 10 + digit;
		j->cursor++;
	}
	j->differs = (wanted ^ j->index++) | (j->cursor == j->name);
}

/* The functions that take a byte return 1 to end the search. */
DW_INLINE long end_value(struct json *j, __u64 end)
{
	j->state = AFTER_VALUE;
	if (j->start && j->depth == j->level)
		j->end = end;
	return j->end || j->depth < j->level;
}

DW_INLINE long start_value(struct json *j, const char *selector, char c, __u32 i)
{
	bool opens = c == '{' || c == '[';

	if (j->depth == j->level && j->arrays & 1)
		match_index(j, selector);
	if (j->depth == j->level && !j->differs && ends_name(AT(selector, j->cursor))) {
		next_name(j, selector);
		if (!AT(selector, j->name))
			j->start = i + (c == '"');
		else if (opens)
			j->level++;
		else
			return 1;
	}
	j->word = (__u8)c;
	j->is_first = opens;
	j->state = c == '"' ? IN_STRING : c == '{' ? BEFORE_KEY : opens ? BEFORE_VALUE : IN_WORD;
	if (!opens)
		return !j->depth;
	j->arrays = j->arrays << 1 | (c == '[');
	return ++j->depth > JSON_MAX_DEPTH;
}

DW_INLINE long in_quotes(struct json *j, const char *selector, char c, __u32 i)
{
	bool ends = c == '"' && !j->is_escaped;

	j->is_escaped = c == '\\' && !j->is_escaped;
	if (j->state == IN_STRING)
		return ends ? end_value(j, i) : 0;
	if (ends)
		j->state = BEFORE_COLON;
	else if (!j->differs)
		j->differs = ends_name(c) || c != AT(selector, j->cursor++);
	return 0;
}

DW_INLINE bool is_json_word(__u64 word)
{
	return word == 0x74727565 /* true */ || word == 0x66616c7365 /* false */ ||
	       word == 0x6e756c6c /* null */ || (__u8)(word - '0') <= 9;
}

DW_CALLBACK long json_step(__u32 i, struct operands *o)
{
	struct json *j = (struct json *)o->out->work;
	char c = AT(o->text, i);
	bool is_space = (__u8)c <= ' ', closes = c == (j->arrays & 1 ? ']' : '}');

	if (!c)
		return 1;
	if (j->state == IN_KEY || j->state == IN_STRING)
		return in_quotes(j, o->other, c, i);
	if (j->state == IN_WORD && !is_space && !closes && c != ',') {
		j->word = j->word << 8 | (__u8)c;
		return 0;
	}
	if (j->state == IN_WORD && (!is_json_word(j->word) || end_value(j, i)))
		return 1;
	if (is_space)
		return 0;
	if (closes && (j->state == AFTER_VALUE || j->is_first)) {
		j->is_first = false;
		j->arrays >>= 1;
		j->depth--;
		return end_value(j, i + 1);
	}
	j->is_first = false;
	if (j->state == BEFORE_VALUE)
		return start_value(j, o->other, c, i);
	if (j->state == BEFORE_KEY) {
		j->state = IN_KEY;
		j->cursor = j->name;
		j->differs = 0;
		return c != '"';
	}
	if (c != (j->state == BEFORE_COLON ? ':' : ','))
		return 1;
	j->state = c == ':' || j->arrays & 1 ? BEFORE_VALUE : BEFORE_KEY;
	return 0;
}

/* A string loses its quotes and keeps its escapes. What is not there is "". */
DW_ROUTINE long dw_json(struct dw_str *out, struct dw_str *text, struct dw_str *selector)
{
	if (!out || !text || !selector)
		return -1;

	struct operands o = { out, text->b, selector->b };
	struct json *j = (struct json *)out->work;

	*j = (struct json){ .level = 1 };
	next_name(j, selector->b);
	bpf_loop(DW_STR_MAX, json_step, &o, 0);
	return bpf_probe_read_kernel_str(out->b,
					 dw_at_most(j->end ? j->end - j->start + 1 : 1, DW_STR_MAX),
					 &AT(text->b, j->start));
}

#define MAX_PLUMBING 12 /* as in resolve/frames.c */
#define SEARCH_STEPS 20

struct trimming {
	__u64 bounds, count; /* by turns, where the kernel's own code starts and ends */
	__u64 frame, low, high, first;
};

DW_CALLBACK long bound_step(__u32 i, struct operands *o)
{
	struct trimming *t = (struct trimming *)o->out->work;
	__u64 middle = (t->low + t->high) / 2;

	if (t->low == t->high)
		return 1;
	if (dw_read64(t->bounds + middle * sizeof(__u64)) <= t->frame)
		t->low = middle + 1;
	else
		t->high = middle;
	return 0;
}

DW_INLINE __u64 frame_at(const struct dw_str *stack, __u64 index)
{
	const struct dw_stack_head *head = (const void *)stack->b;

	if (index >= head->size / sizeof(__u64))
		return 0;
	return ((const __u64 *)(head + 1))[dw_at_most(index, DW_STACK_DEPTH - 1)];
}

DW_CALLBACK long plumbing_step(__u32 i, struct operands *o)
{
	struct trimming *t = (struct trimming *)o->out->work;

	t->frame = frame_at(o->out, i);
	t->low = 0;
	t->high = t->count;
	if (!t->frame)
		return 1;
	bpf_loop(SEARCH_STEPS, bound_step, o, 0);
	if (t->low % 2 == 0)
		t->first = i + 1;
	return 0;
}

/* D's stackdepth or caller, from what dw_kernel_stack() has just written, which starts with the
 * frames of dwatch's own hook. */
DW_ROUTINE long dw_kernel_frames(struct dw_str *stack, __u64 bounds, __u64 count, __u64 wants_depth)
{
	if (!stack)
		return 0;

	struct operands o = { stack };
	struct trimming *t = (struct trimming *)stack->work;

	*t = (struct trimming){ bounds, count };
	bpf_loop(MAX_PLUMBING, plumbing_step, &o, 0);
	if (wants_depth)
		return (long)(((struct dw_stack_head *)stack->b)->size / sizeof(__u64) - t->first);
	return (long)frame_at(stack, t->first + 1);
}

struct chain {
	__u64 fp, word, pc, depth;
};

DW_CALLBACK long chain_step(__u32 i, struct operands *o)
{
	struct chain *c = (struct chain *)o->out->work;
	__u64 fp = c->fp, word = dw_at_most(c->word, sizeof(__u64));

	if (fp % 4 || bpf_probe_read_user(&c->fp, word, (void *)fp) ||
	    bpf_probe_read_user(&c->pc, word, (void *)(fp + word)) || !c->pc)
		return 1;
	c->depth++;
	return c->fp <= fp;
}

/* Follows a process's frame pointers, for the number of frames or the first return address. */
DW_ROUTINE long dw_frame_chain(struct dw_str *out, __u64 fp, __u64 word, __u64 wants_depth)
{
	if (!out)
		return 0;

	struct operands o = { out };
	struct chain *c = (struct chain *)out->work;

	*c = (struct chain){ fp, word };
	bpf_loop(wants_depth ? DW_STACK_DEPTH - 1 : 1, chain_step, &o, 0);
	return (long)(wants_depth ? c->depth : c->pc);
}
