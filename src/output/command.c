#include "output/command.h"

#include "system/file.h"
#include "system/thread.h"

#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define BACKLOG 1024
#define RECHECK_MS 20

struct command {
	const char *text;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct buf waiting[BACKLOG]; /* each holds variables, with a NUL after each */
	size_t taken, queued, failed;
	_Atomic pid_t running; /* until it is reaped; else 0 */
	bool closing;
};

/* A program that uses select() needs the usual limit on descriptors. posix_spawn() cannot set it.
 */
static char *with_first_limit(struct arena *a, const char *text)
{
	unsigned long limit = file_first_limit();

	return limit ? arena_printf(a, "ulimit -Sn %lu; %s", limit, text) : (char *)text;
}

/* The shell takes the last of several variables with one name, which is the event's. Returns 0
 * if it did not start. */
static pid_t start(const char *text, const struct buf *variables)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	char *argv[] = { "sh", "-c", with_first_limit(&a, text), NULL };
	VEC(char *) environment = { 0 };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, pipe;
	pid_t pid;

	for (char **inherited = environ; *inherited; inherited++)
		if (!starts_with(*inherited, "TAG=") && !starts_with(*inherited, "DETAILS="))
			vec_push(&a, &environment, *inherited);
	for (char *at = variables->data; at < variables->data + variables->length;
	     at += strlen(at) + 1)
		vec_push(&a, &environment, at);
	vec_push(&a, &environment, NULL);
	sigemptyset(&none);
	sigemptyset(&pipe);
	sigaddset(&pipe, SIGPIPE);
	sigaddset(&pipe, SIGXFSZ);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &pipe);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

	bool started = posix_spawn(&pid, "/bin/sh", &files, &attributes, argv, environment.at) == 0;

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return started ? pid : 0;
}

bool command_run(const char *text, const struct buf *variables)
{
	pid_t pid = start(text, variables);

	if (pid)
		waitpid(pid, NULL, 0);
	return pid;
}

/* Called with the lock, which it lets go of while the command runs. */
static void run_next(struct command *c)
{
	CLEANUP(buf_free) struct buf variables = c->waiting[c->taken++ % BACKLOG];
	siginfo_t ending;

	pthread_mutex_unlock(&c->lock);

	pid_t pid = start(c->text, &variables);

	c->running = pid;
	if (pid)
		waitid(P_PID, (id_t)pid, &ending, WEXITED | WNOWAIT);
	pthread_mutex_lock(&c->lock);
	c->running = 0;
	c->failed += !pid;
	if (pid)
		waitpid(pid, NULL, 0);
}

static void *work(void *command)
{
	struct command *c = command;

	pthread_mutex_lock(&c->lock);
	while (c->taken < c->queued || !c->closing) {
		if (c->taken == c->queued)
			pthread_cond_wait(&c->changed, &c->lock);
		else
			run_next(c);
	}
	pthread_mutex_unlock(&c->lock);
	return NULL;
}

struct command *command_new(const char *shell_text)
{
	struct command *c = xcalloc(1, sizeof(*c));

	c->text = shell_text;
	pthread_mutex_init(&c->lock, NULL);
	pthread_cond_init(&c->changed, NULL);
	if (thread_start(&c->thread, work, c))
		return c;
	free(c);
	return NULL;
}

static void add_variable(struct buf *b, const char *name, const char *value, size_t length)
{
	for (; *name; name++)
		buf_add_char(b, (char)toupper((unsigned char)*name));
	buf_add_char(b, '=');
	buf_add(b, value, length ? strnlen(value, length) : 0);
	buf_add_char(b, '\0');
}

/* All that follows the tag, but for the reason. */
static void add_details(struct buf *b, const struct text *t)
{
	struct range own = t->rows[0].rest;

	add_variable(b, "DETAILS", t->plain.data + own.start, own.end - own.start);
	b->length--;
	buf_add(b, t->plain.data + t->line_end, t->plain.length - 1 - t->line_end);
	buf_add_char(b, '\0');
}

bool command_queue(struct command *c, const struct event *e, const struct text *t)
{
	struct buf b = { 0 };

	pthread_mutex_lock(&c->lock);

	bool has_room = c->queued - c->taken < BACKLOG;

	if (has_room) {
		add_variable(&b, "TAG", t->plain.data, t->tag_end);
		add_details(&b, t);
		for (const struct field *f = e->fields; f < e->fields + e->field_count; f++) {
			buf_add_text(&b, "DWATCH_");
			add_variable(&b, f->name, field_text(e, f), f->length);
		}
		c->waiting[c->queued++ % BACKLOG] = b;
		pthread_cond_signal(&c->changed);
	}
	pthread_mutex_unlock(&c->lock);
	return has_room;
}

size_t command_finish(struct command *c, const volatile sig_atomic_t *give_up)
{
	bool joined = false;

	pthread_mutex_lock(&c->lock);
	c->closing = true;
	pthread_cond_signal(&c->changed);
	pthread_mutex_unlock(&c->lock);
	while (!joined && !*give_up)
		joined = thread_join(c->thread, RECHECK_MS);
	pthread_mutex_lock(&c->lock);

	size_t never_ran = c->failed + c->queued - c->taken;

	if (c->running)
		kill(c->running, SIGTERM);
	while (c->queued > c->taken)
		buf_free(&c->waiting[--c->queued % BACKLOG]);
	pthread_mutex_unlock(&c->lock);
	if (joined) /* otherwise the thread still uses it, so it is never freed */
		free(c);
	return never_ran;
}
