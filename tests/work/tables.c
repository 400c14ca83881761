/* Events to sum up, and a terminal to draw them on. */
#include "work/work.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#define THREADS 4
#define CLEAR "\033[H\033[J"

/* The call that carries a value: it ignores its arguments, but a probe sees them. */
static void emit(long value)
{
	syscall(SYS_getppid, value);
}

/* emit VALUE... */
WORKLOAD(emit)
{
	for (; *args; args++)
		emit(number_arg(*args));
}

static void *emit_range(void *count)
{
	for (long i = 1; i <= (long)count; i++)
		emit(i);
	return NULL;
}

/* emit_range COUNT: each of four threads emits 1 to COUNT. */
WORKLOAD(emit_range)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, emit_range, (void *)number_arg(args[0]));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* emit_stopped VALUE: emits it in a child, and tells what then becomes of that. */
WORKLOAD(emit_stopped)
{
	pid_t child = (pid_t)must(fork());
	int status;

	if (!child) {
		emit(number_arg(args[0]));
		_exit(0);
	}
	must(waitpid(child, &status, WUNTRACED));
	if (WIFSTOPPED(status)) {
		printf("%s stopped by %d\n", args[0], WSTOPSIG(status));
		kill(child, SIGCONT);
		must(waitpid(child, &status, 0));
	}
	if (WIFSIGNALED(status))
		printf("%s killed by %d\n", args[0], WTERMSIG(status));
	else
		printf("%s exited\n", args[0]);
}

/* Reads until the screen has been drawn down to this text, and prints that screen after `label`. */
static void await_screen(int terminal, const char *text, const char *label)
{
	static char screen[1 << 16];
	size_t length = 0;

	do {
		if (must(read(terminal, screen + length, 1)) && screen[length] != '\r')
			length++;
		screen[length] = '\0';
		if (strstr(screen, CLEAR) || length == sizeof(screen) - 1)
			screen[length = 0] = '\0';
	} while (!length || screen[length - 1] != '\n' || !strstr(screen, text));
	for (char *line = strtok(screen, "\n"); line; line = strtok(NULL, "\n"))
		printf("%s|%s\n", label, line);
}

/* on_terminal FIRST SECOND CMD...: shows CMD's screen in 8 lines of 60 once it holds FIRST, and
 * then in 6 lines of 24 once it holds SECOND. */
WORKLOAD(on_terminal)
{
	int terminal = (int)must(posix_openpt(O_RDWR | O_NOCTTY));

	must(unlockpt(terminal));
	must(ioctl(terminal, TIOCSWINSZ, &(struct winsize){ 8, 60 }));

	pid_t child = (pid_t)must(fork());

	if (!child) {
		must(dup2((int)must(ioctl(terminal, TIOCGPTPEER, O_RDWR | O_NOCTTY)),
			  STDOUT_FILENO));
		must(execvp(args[2], args + 2));
	}
	await_screen(terminal, args[0], "large");
	must(ioctl(terminal, TIOCSWINSZ, &(struct winsize){ 6, 24 }));
	await_screen(terminal, args[1], "small");
	kill(child, SIGTERM);
	waitpid(child, NULL, 0);
}
