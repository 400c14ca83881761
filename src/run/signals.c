#include "run/signals.h"

#include "base/util.h"

#include <sys/time.h>
#include <unistd.h>

#define GRACE_US 600000
#define NUDGE_US 50000

volatile sig_atomic_t stop_signal, stop_was_sent, stop_is_late;
static volatile sig_atomic_t ends_tidily;
static void (*volatile last_step)(void *context);
static void *volatile last_context;

static _Noreturn void end_now(void)
{
	if (last_step)
		last_step(last_context);
	_exit(0);
}

/* The timer keeps interrupting, in case a write blocks just after the signal. */
static void on_stop(int signal, siginfo_t *info, void *context)
{
	static const struct itimerval grace = { { 0, NUDGE_US }, { 0, GRACE_US } };

	if (stop_signal)
		return;
	stop_signal = signal;
	if (!ends_tidily)
		end_now();
	stop_was_sent = info->si_code <= 0;
	setitimer(ITIMER_REAL, &grace, NULL);
}

static void on_alarm(int signal)
{
	stop_is_late = stop_signal != 0;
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
