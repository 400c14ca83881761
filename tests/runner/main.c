/* runner [--guest [--half 1|2]] FILE[:WORDS]... - runs the live cases, or those titled with WORDS.
 *
 * With --half, two guests take turns at the cases that run alike on every kernel. */
#include "runner/case.h"

#include "system/file.h"
#include "system/kernel.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static const char verbs[] = "on needs program module timeout setup before run watch provoke expect "
			    "reject count stderr quiet status check refuse cleanup";

static struct arena arena;
static struct kernel kernel;
static bool in_guest;
static unsigned half, turns;
static unsigned passed, failed, skipped, left;

const char *test_step(const struct test *t, const char *verb)
{
	vec_each(s, &t->steps)
		if (streq(s->verb, verb))
			return s->text;
	return NULL;
}

/* "kernel/core_pattern=core" */
static bool sysctl_is(const char *setting)
{
	CLEANUP(buf_free) struct buf path = { 0 }, text = { 0 };
	size_t length = strcspn(setting, "=");

	buf_printf(&path, "/proc/sys/%.*s", (int)length, setting);
	if (!setting[length] || file_read(path.data, BUFSIZ, &text) < 0 || !text.length)
		return false;
	text.length--; /* the newline */
	return streq(buf_text(&text), setting + length + 1);
}

static bool has(const char *feature)
{
	if (starts_with(feature, "no "))
		return !has(feature + strlen("no "));
	if (streq(feature, "function-probes"))
		return kernel_allows_function_probes(&kernel);
	if (starts_with(feature, "tracepoint "))
		return kernel_tracepoint(&kernel, feature + strlen("tracepoint "));
	if (starts_with(feature, "function "))
		return kernel_function(&kernel, feature + strlen("function "));
	if (starts_with(feature, "sysctl "))
		return sysctl_is(feature + strlen("sysctl "));
	if (*feature == '/')
		return access(feature, F_OK) == 0;
	fprintf(stderr, "runner: unknown need '%s'\n", feature);
	exit(2);
}

/* Each case has a process, a directory and an environment of its own. */
static bool passes(const struct test *t)
{
	char directory[] = "/tmp/dwatch-case-XXXXXX";
	int status = 1;

	fflush(stdout);
	if (must_fork() == 0) {
		struct buf problems = { 0 };

		if (!mkdtemp(directory) || chdir(directory) < 0)
			_exit(2);
		test_run(t, &problems);
		if (problems.length)
			printf("FAIL %s:%u: %s\n%s", t->file, t->line, t->title,
			       buf_text(&problems));
		fflush(stdout);
		if (must_fork() == 0) {
			execlp("rm", "rm", "-rf", directory, NULL);
			_exit(127);
		}
		wait(NULL);
		_exit(problems.length > 0);
	}
	wait(&status);
	if (WIFSIGNALED(status) || WEXITSTATUS(status) > 1)
		printf("FAIL %s:%u: %s\n  the runner itself failed, with wait status %#x\n",
		       t->file, t->line, t->title, status);
	return status == 0;
}

static void consider(const struct test *t, const char *words)
{
	const char *on = test_step(t, "on");
	uint64_t start = now_ns();

	if (!t->title || !strstr(t->title, words) || (on && streq(on, "guest") != in_guest))
		return;
	if (half && !on && !test_step(t, "needs") && turns++ % 2 + 1 != half) {
		left++;
		return;
	}
	vec_each(s, &t->steps) {
		if (streq(s->verb, "needs") && !has(s->text)) {
			printf("skip %s: needs %s\n", t->title, s->text);
			skipped++;
			return;
		}
	}
	if (passes(t)) {
		printf("ok   %s (%.1f s)\n", t->title, (double)(now_ns() - start) / NS_PER_SEC);
		passed++;
	} else {
		failed++;
	}
}

static void add_line(struct test *t, char *line)
{
	size_t verb = strcspn(line, " \t");
	const char *text = line + verb + strspn(line + verb, " \t");

	if (!verb && t->steps.count) { /* an indented line continues the one before */
		struct step *last = &t->steps.at[t->steps.count - 1];

		last->text = arena_printf(&arena, "%s\n%s", last->text, text);
		return;
	}
	line[verb] = '\0';
	if (!has_word(verbs, line) || !t->title) {
		fprintf(stderr, "runner: %s: '%s' has no meaning here\n", t->file, line);
		exit(2);
	}
	/* A slip here must not bring a guest's case to the host. */
	if (streq(line, "on") && !has_word("host guest", text)) {
		fprintf(stderr, "runner: %s: 'on' takes host or guest, not '%s'\n", t->file, text);
		exit(2);
	}
	vec_push(&arena, &t->steps, ((struct step){ line, text }));
}

static void run_file(char *argument)
{
	CLEANUP(buf_free) struct buf content = { 0 };
	const char *path = strsep(&argument, ":"), *words = argument ? argument : "";
	struct test t = { path };
	unsigned number = 1;

	if (file_read(path, SIZE_MAX - 1, &content) < 0) {
		perror(path);
		exit(2);
	}
	for (char *rest = buf_text(&content), *line; (line = strsep(&rest, "\n")); number++) {
		if (starts_with(line, "case ")) {
			consider(&t, words);
			t = (struct test){ path, line + strspn(line + 4, " ") + 4, number };
		} else if (*line && *line != '#') {
			add_line(&t, line);
		}
	}
	consider(&t, words);
}

int main(int argc, char **argv)
{
	in_guest = argc > 1 && streq(argv[1], "--guest");
	if (in_guest && argc > 3 && streq(argv[2], "--half"))
		half = streq(argv[3], "1") ? 1 : 2;
	for (int i = 1 + in_guest + (half ? 2 : 0); i < argc; i++)
		run_file(argv[i]);
	if (left)
		printf("%u cases are left to the other guest\n", left);
	printf("%u passed, %u failed, %u skipped\n", passed, failed, skipped);
	return failed > 0;
}
