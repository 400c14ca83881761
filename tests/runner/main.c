/* runner [OPTION...] FILE[:WORDS]... - runs the live cases, or those titled with WORDS.
 *
 * --guest            This is a guest, so run the cases that are not `on host`.
 * --half 1|2         Two guests take turns at the cases that run alike on every kernel.
 * --stand-in FOLDER  Test the cases themselves: each must fail against the broken dwatch that is in
 *                    FOLDER. A guest then takes only those that the host may have left out. */
#include "runner/case.h"

#include "system/file.h"
#include "system/kernel.h"

#include <getopt.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* A case may wait for ever for a stand-in's output, so its timeout is cut to these seconds. */
#define STAND_IN_TIMEOUT_ON_HOST 5
#define STAND_IN_TIMEOUT_IN_GUEST 15

static const char verbs[] = "on needs program module timeout setup before run watch provoke expect "
			    "reject count stderr quiet status check refuse cleanup";

static struct arena arena;
static struct kernel kernel;
static bool in_guest;
static const char *stand_in;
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

static struct patience patience_with(const struct test *t)
{
	const char *own = test_step(t, "timeout");
	struct patience p = { own ? (unsigned)strtoul(own, NULL, 10) : DEFAULT_TIMEOUT };

	if (stand_in)
		p.for_dwatch = in_guest ? STAND_IN_TIMEOUT_IN_GUEST : STAND_IN_TIMEOUT_ON_HOST;
	return p;
}

/* That a line is missing means nothing unless another is there, which shows that the load ran and
 * that dwatch was watching. */
static bool asserts_only_silence(const struct test *t)
{
	bool wants_line = false, wants_none = false;

	vec_each(s, &t->steps) {
		bool counts = streq(s->verb, "count");
		bool is_zero = strtol(s->text, NULL, 10) == 0;

		wants_line |= streq(s->verb, "expect") || (counts && !is_zero);
		wants_none |= streq(s->verb, "reject") || (counts && is_zero);
	}
	return wants_none && !wants_line;
}

/* Whether it came out as it should, which against a stand-in is to fail. */
static bool judge(const struct test *t)
{
	CLEANUP(buf_free) struct buf problems = { 0 };

	if (asserts_only_silence(t)) {
		printf("FAIL %s:%u: %s\n  it asserts only silence; end the load with one known "
		       "event, and expect its line\n",
		       t->file, t->line, t->title);
		return false;
	}
	test_run(t, patience_with(t), &problems);
	if (stand_in && !problems.length)
		printf("FAIL %s:%u: %s\n  passes against %s/dwatch\n", t->file, t->line, t->title,
		       stand_in);
	if (!stand_in && problems.length)
		printf("FAIL %s:%u: %s\n%s", t->file, t->line, t->title, buf_text(&problems));
	return stand_in ? problems.length : !problems.length;
}

/* Each case has a process, a directory and an environment of its own. */
static bool passes(const struct test *t)
{
	char directory[] = "/tmp/dwatch-case-XXXXXX";
	int status = 1;

	fflush(stdout);
	if (must_fork() == 0) {
		if (!mkdtemp(directory) || chdir(directory) < 0)
			_exit(2);

		bool is_right = judge(t);

		fflush(stdout);
		if (must_fork() == 0) {
			execlp("rm", "rm", "-rf", directory, NULL);
			_exit(127);
		}
		wait(NULL);
		_exit(!is_right);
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
	bool runs_anywhere = !on && !test_step(t, "needs");
	uint64_t start = now_ns();

	if (!t->title || !strstr(t->title, words) || (on && streq(on, "guest") != in_guest))
		return;
	if (stand_in && in_guest && runs_anywhere)
		return;
	if (half && runs_anywhere && turns++ % 2 + 1 != half) {
		left++;
		return;
	}
	/* A stand-in needs nothing of the kernel, and in a guest no case can do harm. */
	vec_each(s, &t->steps) {
		if (streq(s->verb, "needs") && !(stand_in && in_guest) && !has(s->text)) {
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

static void read_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "guest", no_argument, NULL, 'g' },
		{ "half", required_argument, NULL, 'h' },
		{ "stand-in", required_argument, NULL, 's' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'g')
			in_guest = true;
		else if (option == 'h')
			half = streq(optarg, "1") ? 1 : 2;
		else if (option == 's')
			stand_in = optarg;
		else
			exit(2);
	}
}

/* A missing stand-in would leave the real dwatch on PATH, or none. */
static void put_stand_in_first(void)
{
	char *folder = realpath(stand_in, NULL);

	if (!folder || access(arena_printf(&arena, "%s/dwatch", folder), X_OK) < 0) {
		perror(stand_in);
		exit(2);
	}
	setenv("PATH", arena_printf(&arena, "%s:%s", folder, getenv("PATH")), 1);
	free(folder);
}

int main(int argc, char **argv)
{
	read_options(argc, argv);
	if (stand_in)
		put_stand_in_first();
	for (int i = optind; i < argc; i++)
		run_file(argv[i]);
	if (left)
		printf("%u cases are left to the other guest\n", left);
	printf("%u passed, %u failed, %u skipped\n", passed, failed, skipped);
	return failed > 0;
}
