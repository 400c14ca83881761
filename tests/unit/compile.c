/* From a command line to a compiled program, without the kernel. */
#include "unit/unit.h"

#include "cli/job.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct diag why;

/* The words end with NULL. Returns the composed D, or NULL with the message in `why`. */
static char *compile_words(const char *const *words)
{
	CLEANUP(job_free) struct job j = { 0 };
	char *argv[16] = { "dwatch" };
	size_t argc = 1;

	diag_clear(&why);
	job_init(&j);
	while (*words)
		argv[argc++] = arena_printf(&j.arena, "%s", *words++);
	if (options_parse(&j.arena, argv, &j.options, &why) < 0 || job_request(&j, &why) < 0 ||
	    job_compile(&j, 0, &why) < 0)
		return NULL;
	return xstrdup(j.source->text);
}

static bool compile_script(struct job *j, const char *script, size_t length)
{
	diag_clear(&why);
	j->request.script = source_new(&j->arena, "t.d", script, length, &why);
	return j->request.script && job_compile(j, 0, &why) == 0;
}

static bool compiles(const char *script, size_t length)
{
	CLEANUP(job_free) struct job j = { 0 };

	job_init(&j);
	return compile_script(&j, script, length);
}

TEST(options_become_d)
{
	static const struct {
		const char *words[8], *part;
	} rows[] = {
		{ { "-X", "slow", "--min", "250us" }, "/this->slow_ns >= 250000/" },
		{ { "--profile=slow-pread" }, "event syscall::pread:return" },
		{ { "-X", "slow", "fsync" }, "event syscall:linux:fsync:return" },
		{ { "-X", "errno", "-t", "1", "-t", "2" }, "/(1) &&\n (2)/" },
		{ { "-u", "root", "read" }, "#pragma D option uid=0\n" },
		{ { "-p", "7|8", "read" }, "pid=7\n#pragma D option pid=8\n" },
		{ { "-k", "a\"\nb", "read" }, "execname=\"a\\\"" },
		{ { "-1", "-R", "read" }, "option ancestry" },
		{ { "-E", "printf(\"x\")", "read" }, "printf(\"x\");" },
	};

	each_row(row, rows) {
		char *text = compile_words(row->words);

		assert_string_equal(why.text, "");
		assert_contains(text, row->part);
		free(text);
	}
}

TEST(a_hook_skips_successes_only_if_no_clause_could_want_them)
{
	static const struct {
		const char *clauses;
		bool needs_error;
	} rows[] = {
		{ "/errno/ { x++; }", true },
		{ "/errno > 0 && pid/ { x++; }", true },
		{ "/errno == EPERM || (long)errno == EACCES/ { x++; }", true },
		{ "/errno != 0/ { x++; } syscall::read:return /2 == errno/ { x++; }", true },
		{ "/errno/ { this->y = 1; } syscall::read:return /this->y/ { x++; }", true },
		{ "/errno/ { this->y = 1; } syscall::read:return /!this->y/ { x++; }", false },
		{ "/errno/ { self->y = 1; } syscall::read:return /self->y/ { x++; }", false },
		{ "{ x++; }", false },
		{ "/errno >= 0/ { x++; }", false },
		{ "/!errno/ { x++; }", false },
		{ "/errno != EPERM/ { x++; }", false },
		{ "/errno || pid/ { x++; }", false },
		{ "/x++ && errno/ { x++; }", false },
		{ "/errno + 1/ { x++; }", false },
		{ "/arg0/ { x++; }", false },
		{ "/errno/ { x++; } syscall::read:return { x++; }", false },
	};

	each_row(row, rows) {
		CLEANUP(job_free) struct job j = { 0 };

		job_init(&j);

		const char *text =
			arena_printf(&j.arena, "int x; syscall::read:return %s", row->clauses);

		assert_true(compile_script(&j, text, strlen(text)));
		assert_int_equal(class_needs_error(j.program.classes.at[0]), row->needs_error);
	}
}

TEST(misplaced_words_are_explained)
{
	static const struct {
		const char *words[8], *part;
	} rows[] = {
		{ { "read", "write" }, "join several probes with commas" },
		{ { "read", "-q" }, "put options before the probe" },
		{ { "-X", "slow", "--run" }, "--run needs a value" },
		{ { "--json=1", "read" }, "--json takes no value" },
		{ { "read", "-c", "a", "-p", "1" }, "keep one of" },
		{ { "--min", "1", "read" }, "name one with -X" },
		{ { "-X", "," }, "-X needs the name of a profile" },
	};

	each_row(row, rows) {
		assert_null(compile_words(row->words));
		assert_contains(why.text, row->part);
	}
}

TEST(d_errors_name_their_cause)
{
	static const struct {
		const char *script, *part;
	} rows[] = {
		{ "BEGIN { x = 1", "t.d:1:" },
		{ "\n\nBEGIN { prinft(\"a\"); }",
		  "t.d:3: unknown function 'prinft'; did you mean 'printf'?" },
		{ "BEGIN { x = \"a; }", "quote is not closed" },
		{ "/* BEGIN { }", "comment" },
		{ "BEGIN { printf(\"%d\"); }", "format" },
		{ "BEGIN { printf(\"%s\", 1); }", "string" },
		{ "BEGIN { pid = 1; }", "did you mean '=='?" },
		{ "BEGIN { a[1] = 1; a[1, 2] = 1; }", "brackets" },
		{ "BEGIN { x = \"a\" + 1; }", "strjoin()" },
		{ "BEGIN { x = curthread->tigd; }", "did you mean 'tgid'?" },
		{ "BEGIN { x = curproc; }", "valid only while its probe fires" },
		{ "syscall::raed:entry { }", "did you mean 'read'?" },
		{ "inline int a = b; inline int b = a; BEGIN { x = a; }", "t.d:1:" },
		{ "#pragma D option fow\nBEGIN { }", "did you mean 'flow'?" },
		{ "BEGIN { x = 09; }", "octal" },
		{ "int x = 5;", "assign it in BEGIN" },
		{ "BEGIN { x = 1; x = \"a\"; }", "x is of type int elsewhere" },
		{ "BEGIN { x = (char *)0; x = execname; }", "x is of type char * elsewhere" },
		{ "BEGIN { curthread->pid = 1; }", "through a pointer" },
		{ "BEGIN { *(int *)arg0 = 1; }", "through a pointer" },
		{ "BEGIN { this->a[1] = 1; }", "declared with its length" },
		{ "BEGIN { 0 && trace(1); }", "has no value" },
		{ "int a[pid]; BEGIN { }", "must be a constant" },
		{ "BEGIN /probename == \"END\" && (@a[none] = count())/ { }",
		  "a statement of its own" },
		{ "BEGIN /duration(1) == \"\"/ { }", "-r" },
	};

	each_row(row, rows) {
		if (compiles(row->script, strlen(row->script)))
			fail_msg("accepted: %s", row->script);
		assert_contains(why.text, row->part);
	}
}

TEST(a_script_cut_anywhere_compiles_or_is_refused)
{
	static const char script[] =
		"#pragma D option quiet\ninline string n[int i] = i == 1 ? \"a\" : \"b\";\n"
		"self int t;\nsyscall::read:entry /* c */ /arg0 / 2 > 'a'/ { self->t += 0x1fUL; "
		"a[execname, 1]++; printf(\"%-5s\\n\", n[(char)self->t]); }";

	for (size_t length = 0; length < strlen(script); length++)
		assert_true(compiles(script, length) != diag_failed(&why));
	assert_true(compiles(script, strlen(script)));
}

/* A profile is run from a file that has its name. */
static void compile_example(const char *text)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const char *name = strstr(text, "\nname ");
	char directory[] = "/tmp/dwatch-unit-XXXXXX";

	assert_non_null(mkdtemp(directory));
	name = name ? name + strlen("\nname ") : "t.d";

	const char *path = arena_printf(&a, "%s/%.*s", directory, (int)strcspn(name, " "), name);
	FILE *file = fopen(path, "w");

	assert_true(file && fputs(text, file) >= 0 && fchmod(fileno(file), 0600) == 0 &&
		    fclose(file) == 0);
	free(compile_words((const char *[]){ streq(name, "t.d") ? "-s" : "-X", path, NULL }));
	unlink(path);
	rmdir(directory);
	assert_string_equal(why.text, "");
}

/* An example is an indented block with a brace. Its commands are left to tests/docs. */
TEST(the_examples_of_the_language_compile)
{
	static const char *const pages[] = { "docs/language.md", "docs/aggregations.md" };

	each_row(page, pages) {
		CLEANUP(buf_free) struct buf block = { 0 };
		FILE *file = fopen(*page, "r");
		char line[1024];
		int examples = 0;

		assert_non_null(file);
		while (fgets(line, sizeof(line), file)) {
			if (starts_with(line, "    ") && line[4] != '$')
				buf_add_text(&block, line + 4);
			if (starts_with(line, "    ") || line[0] == '\n')
				continue;
			if (strchr(buf_text(&block), '{')) {
				compile_example(block.data);
				examples++;
			}
			block.length = 0;
		}
		fclose(file);
		assert_true(examples > 0);
	}
}

static const struct btf *refuse_types(void *job, struct diag *d)
{
	diag_set(d, false, "it reads a kernel structure");
	return NULL;
}

/* With stable probes only, and none of the kernel's types. JSON makes it read every field. */
static bool compiles_stably(const char *name, const char *test)
{
	CLEANUP(job_free) struct job j = { .options.json = true };

	diag_clear(&why);
	job_init(&j);
	j.catalog.reach = REACH_STABLE;
	j.world.kernel_types = refuse_types;
	vec_push(&j.arena, &j.options.profiles, name);
	if (test)
		vec_push(&j.arena, &j.options.tests, test);
	return job_request(&j, &why) == 0 && job_compile(&j, 0, &why) == 0;
}

/* Under the sanitizers, this looks at all that the shipped profiles make the compiler do. */
TEST(every_name_compiles_without_the_kernels_structures)
{
	CLEANUP(job_free) struct job j = { 0 };

	job_init(&j);

	strings names = store_names(&j.store);

	assert_true(names.count > 0);
	vec_each(name, &names)
		if (!compiles_stably(*name, NULL) && !why.unsupported)
			fail_msg("%s: %s", *name, why.text);
	assert_false(compiles_stably("errno", "curthread->flags"));
	assert_contains(why.text, "it reads a kernel structure");
}

TEST(finding_a_profile_leaves_the_others_unparsed)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	struct store s = { &a };
	struct profile p;

	diag_clear(&why);
	assert_int_equal(store_find(&s, "coredump", &p, &why), 0);
	vec_each(f, &s.files)
		assert_true((*f)->directory || (*f)->is_parsed == (*f == p.file));
	assert_int_equal(store_find(&s, "slow-fsync", &p, &why), 0);
	assert_string_equal(p.file->name, "slow");
}
