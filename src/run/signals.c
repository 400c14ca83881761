#include "run/signals.h"

#include "base/matcher.h"
#include "system/process.h"

#include <errno.h>
#include <poll.h>
#include <sys/time.h>
#include <unistd.h>

#define GRACE_US 600000
#define NUDGE_US 50000
#define LOOKS_AFTER_INTERRUPT 20 /* one at each nudge */

volatile sig_atomic_t stop_signal, stop_was_sent, stop_is_late, command_was_interrupted;
static volatile sig_atomic_t ends_tidily;
static void (*volatile last_step)(void *context);
static void *volatile last_context;

static volatile struct {
	sig_atomic_t pid, pidfd, looks_left;
} command;

static _Noreturn void end_now(void)
{
	if (last_step)
		last_step(last_context);
	_exit(0);
}

/* The timer keeps interrupting, in case a write blocks just after the signal. */
static void begin_stop(int signal)
{
	static const struct itimerval grace = { { 0, NUDGE_US }, { 0, GRACE_US } };

	stop_signal = signal;
	if (!ends_tidily)
		end_now();
	setitimer(ITIMER_REAL, &grace, NULL);
}

static bool command_lives(void)
{
	return command.pid && poll(&(struct pollfd){ command.pidfd, POLLIN }, 1, 0) <= 0;
}

/* The terminal signals our process group. A command that has left it, as timeout(1) does, would
 * have been in the foreground without us. */
static bool leave_to_command(int signal, const siginfo_t *info)
{
	if (info->si_code != SI_KERNEL || signal == SIGHUP || !command_lives())
		return false;

	pid_t group = getpgid(command.pid);

	if (group != getpgrp())
		kill(group == command.pid ? -group : command.pid, signal);
	return true;
}

static void on_stop(int signal, siginfo_t *info, void *context)
{
	static const struct itimerval looks = { { 0, NUDGE_US }, { 0, NUDGE_US } };
	int error = errno;

	if (!stop_signal && leave_to_command(signal, info)) {
		command_was_interrupted = true;
		if (!command.looks_left)
			command.looks_left = LOOKS_AFTER_INTERRUPT;
		setitimer(ITIMER_REAL, &looks, NULL);
	} else if (!stop_signal) {
		stop_was_sent = info->si_code <= 0;
		command_was_interrupted |= info->si_code == SI_KERNEL && signal == SIGINT;
		begin_stop(signal);
	}
	errno = error;
}

static void on_quit(int number, siginfo_t *info, void *context)
{
	int error = errno;

	if (!leave_to_command(number, info)) {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = error;
}

/* A command that is stuck in the kernel never takes the signal, and must not hold up its report. */
static void look_at_command(void)
{
	bool is_last = !--command.looks_left;

	if (!command_lives() || (is_last && process_has_pending(command.pid, SIGINT)))
		begin_stop(SIGINT);
	else if (is_last)
		setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static void on_alarm(int signal)
{
	int error = errno;

	if (stop_signal) {
		stop_is_late = true;
		matcher_leave_if_stuck();
	} else if (command.looks_left) {
		look_at_command();
	}
	errno = error;
}

void signals_catch(void)
{
	static const int stops[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction stop = { .sa_sigaction = on_stop, .sa_flags = SA_SIGINFO }, before;

	for (size_t i = 0; i < ARRAY_SIZE(stops); i++) {
		sigaction(stops[i], &stop, &before);
		if (stops[i] == SIGHUP && before.sa_handler == SIG_IGN) /* under nohup */
			sigaction(SIGHUP, &before, NULL);
	}
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

void signals_end_tidily(void)
{
	ends_tidily = true;
}

void signals_end_at_once(void (*undo)(void *context), void *context)
{
	last_step = undo;
	last_context = context;
	ends_tidily = false;
	if (stop_signal)
		end_now();
}

void signals_leave_keys_to(pid_t pid, int pidfd)
{
	command.pidfd = pidfd;
	command.pid = pid;
	sigaction(SIGQUIT, &(struct sigaction){ .sa_sigaction = on_quit, .sa_flags = SA_SIGINFO },
		  NULL);
}

void signals_command_has_ended(void)
{
	if (command.looks_left && !stop_signal)
		begin_stop(SIGINT);
}
