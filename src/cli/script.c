/* The script of -s, and its way through the C preprocessor. */
#include "cli/job.h"

#include "system/file.h"
#include "system/users.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOT_FOUND 127

/* Without __GNUC__ the system's headers keep to plain C. "linux" is also the module of the calls.
 */
static const char *const cpp_words[] = { "cpp",	   "-w",	   "-U__GNUC__",     "-Ulinux",
					 "-Uunix", "-D__SUNW_D=1", "-D__SUNW_D_64=1" };

/* It runs as the invoking user, since a script can include any file. Returns its status. */
static int run_cpp(struct job *j, const char *path, int input, int output)
{
	strings words = { 0 };
	int status = -1;

	for (size_t i = 0; i < ARRAY_SIZE(cpp_words); i++)
		vec_push(&j->arena, &words, cpp_words[i]);
	vec_push(&j->arena, &words, "-iquote");
	vec_push(&j->arena, &words, dirname(arena_printf(&j->arena, "%s", path)));
	vec_each(word, &j->options.cpp_words)
		vec_push(&j->arena, &words, *word);
	vec_push(&j->arena, &words, NULL);

	pid_t child = fork();

	if (!child) {
		if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
		    become_invoking_user() == 0)
			execvp(words.at[0], (char **)words.at);
		_exit(NOT_FOUND);
	}
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* Turns cpp's lines such as # 12 "file" into origins, since they can stand within an expression. */
static const struct source *without_markers(struct arena *a, const char *name, const char *text,
					    struct diag *d)
{
	CLEANUP(buf_free) struct buf kept = { 0 };
	struct source marked = { 0 };

	for (const char *end; *text; text = end) {
		char *after;

		end = strchrnul(text, '\n');
		end += *end != '\0';
		if (!starts_with(text, "# ") || !isdigit((unsigned char)text[2])) {
			buf_add(&kept, text, (size_t)(end - text));
			continue;
		}

		unsigned line = (unsigned)strtoul(text + 2, &after, 10);
		struct token file = lex(a, after);

		vec_push(a, &marked.origins,
			 ((struct origin){ kept.length, file.kind == T_STRING ? file.text : name,
					   line }));
	}

	struct source *s = source_new(a, name, buf_text(&kept), kept.length, d);

	if (s)
		s->origins = marked.origins;
	return s;
}

static const struct source *preprocess(struct job *j, const struct source *s, struct diag *d)
{
	CLEANUP(close_fd) int input = memfd_create("script", MFD_CLOEXEC);
	CLEANUP(close_fd) int output = memfd_create("cpp", MFD_CLOEXEC);
	CLEANUP(buf_free) struct buf text = { 0 };

	buf_add_text(&text, "#line 1 ");
	lex_quote(&text, s->name);
	buf_printf(&text, "\n%s\n",
		   starts_with(s->text, "#!") ? strchrnul(s->text, '\n') : s->text);

	int status = pwrite(input, text.data, text.length, 0) < 0
			     ? NOT_FOUND
			     : run_cpp(j, s->name, input, output);

	text.length = 0;
	if (status == NOT_FOUND)
		diag_set(d, false, "-C needs the C preprocessor; install the package cpp");
	else if (status || lseek(output, 0, SEEK_SET) < 0 ||
		 file_read_fd(output, 2 * SOURCE_MAX, &text) < 0)
		diag_set(d, false, "the C preprocessor has refused %s; correct what it names",
			 s->name);
	return diag_failed(d) ? NULL : without_markers(&j->arena, s->name, buf_text(&text), d);
}

/* A probe has a colon, and a body has a brace. A mistyped file name has neither. */
static bool is_program(const char *argument)
{
	return strpbrk(argument, "{:") && access(argument, F_OK) < 0 && errno != EACCES;
}

const struct source *job_read_script(struct job *j, const char *argument, struct diag *d)
{
	const struct source *s =
		is_program(argument) ? source_new(&j->arena, "-s", argument, strlen(argument), d)
				     : store_read_script(&j->arena, argument, d);

	return s && j->options.preprocess ? preprocess(j, s, d) : s;
}
