#include "fuzz/fuzz.h"

#include <ctype.h>
#include <stdio.h>

static struct kernel kernel; /* its types are read once for all inputs */

static const struct btf *shared_types(void *job, struct diag *d)
{
	return kernel_btf(&kernel, d);
}

static int match(void *job, const char *description, probes *out, struct diag *d)
{
	return catalog_match(&((struct job *)job)->catalog, description, out, d);
}

void fuzz_job_init(struct job *j)
{
	job_init(j);
	j->catalog.kernel = &kernel;
	j->catalog.reach = REACH_STABLE;
	j->world.kernel_types = shared_types;
	j->world.match = match;
	j->options.destructive = true;
	vec_push(&j->arena, &j->options.operands, "7");
}

void fuzz_judge(bool has_failed, const struct diag *d)
{
	if (has_failed == diag_failed(d))
		return;
	fprintf(stderr, "fuzz: %s, with the message '%s'\n", has_failed ? "refused" : "accepted",
		d->text);
	abort();
}

/* A word at or after a random place. Returns its length. */
static size_t pick_word(const uint8_t *data, size_t size, unsigned *seed, size_t *start)
{
	size_t end = (size_t)rand_r(seed) % size;

	while (end < size && !isalnum(data[end]))
		end++;
	for (*start = end; *start && (isalnum(data[*start - 1]) || data[*start - 1] == '_');)
		--*start;
	while (end < size && (isalnum(data[end]) || data[end] == '_'))
		end++;
	return end - *start;
}

/* Random bytes seldom get past the parser, so most changes replace a word by a word or a value. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	static const char *const values[] = {
		"0",
		"-1",
		"4096",
		"2147483648",
		"0x8000000000000000",
		"\"\"",
		"\"%s%*d\"",
		"NULL",
		"$1",
		"@a",
		"@a[1]",
		"self->a",
		"this->a",
		"a[execname]",
		"(a = 1)",
		"a++",
		"a[rand()]++",
		"curproc",
		"subject",
		"curthread",
		"(*curthread)",
		"curthread->comm",
		"args[1]",
		"stack()",
		"ustack()",
		"count()",
		"sym(0)",
		"exit(0)",
		"copyin(0, 8)",
		"(pid ? execname : 0)",
		"((void *)0)",
		"void",
		"string",
	};

	if (!size || rand_r(&seed) % 4 == 0)
		return LLVMFuzzerMutate(data, size, room);

	CLEANUP(buf_free) struct buf changed = { 0 };
	size_t old, new, old_length = pick_word(data, size, &seed, &old);
	size_t new_length = pick_word(data, size, &seed, &new);

	buf_add(&changed, data, old);
	if (rand_r(&seed) % 2)
		buf_add(&changed, data + new, new_length);
	else
		buf_add_text(&changed, values[(size_t)rand_r(&seed) % ARRAY_SIZE(values)]);
	buf_add(&changed, data + old + old_length, size - old - old_length);
	size = MIN(changed.length, room);
	memcpy(data, buf_text(&changed), size);
	return size;
}
