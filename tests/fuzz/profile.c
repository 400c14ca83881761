/* The input is a profile's file. Its length picks one of its names, and the options. */
#include "fuzz/fuzz.h"

#include "d/syntax/parse.h"

static bool select_name(struct arena *a, const struct profile_file *f, size_t choice,
			struct profile *out)
{
	strings names = { 0 };

	vec_each(d, &f->decls)
		if ((*d)->kind == DECL_NAME)
			vec_push(a, &names, (*d)->name);
	if (!names.count)
		return false;

	const char *name = names.at[choice % names.count];
	int prefix = (int)strcspn(name, "*");

	return profile_select(a, f, name[prefix] ? arena_printf(a, "%.*sread", prefix, name) : name,
			      name[prefix], out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(job_free) struct job j = { 0 };
	struct profile_file f = { "fuzzed" };
	struct diag d = { 0 };
	struct profile p;

	fuzz_job_init(&j);
	f.source = source_new(&j.arena, f.name, (const char *)data, size, &d);

	bool has_failed = !f.source || parse_source(&j.arena, f.source, &f.decls, &d) < 0;

	if (!has_failed && select_name(&j.arena, &f, size, &p)) {
		j.options.json = size % 2;
		j.request.histogram = size % 7 == 0;
		j.request.minimum = size % 11 ? NULL : "1";
		vec_push(&j.arena, &j.request.questions, ((struct question){ &p }));
		has_failed = job_compile(&j, 1, &d) < 0;
	}
	fuzz_judge(has_failed, &d);
	return 0;
}
