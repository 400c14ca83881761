/* Faults for triage's exam that no program from Debian causes on request. */
#include "work/work.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ipc.h>
#include <sys/msg.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define MESSAGE 2000

/* break_lease MS: an open waits for a lease that its holder gives up only after MS. */
WORKLOAD(break_lease)
{
	int fd = (int)must(open("leased", O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
	sigset_t told = block_signal(SIGIO);

	must(fcntl(fd, F_SETLEASE, F_RDLCK));
	if (!must(fork()))
		must(execlp("tee", "tee", "leased", NULL));
	must(sigwaitinfo(&told, NULL));
	sleep_ms(number_arg(args[0]));
	must(fcntl(fd, F_SETLEASE, F_UNLCK));
	must(wait(NULL));
}

/* Writes short and long messages to stderr, whole and in pieces. */
WORKLOAD(write_pieces)
{
	char line[MESSAGE] = "one, ";
	struct iovec pieces[] = { { line, 3 }, { NULL, 0 }, { ", ", 2 }, { "two", 3 } };

	memset(line + 5, 'x', sizeof(line) - 5);
	must(write(STDERR_FILENO, line, 3));
	must(write(STDERR_FILENO, line, sizeof(line)));
	must(writev(STDERR_FILENO, pieces, 4));
	pieces[3] = (struct iovec){ line + 5, sizeof(line) - 5 };
	must(writev(STDERR_FILENO, pieces, 4));
}

/* queue_messages MEGABYTES: they stay in the kernel for as long as the IPC namespace does. */
WORKLOAD(queue_messages)
{
	struct {
		long type;
		char text[MESSAGE];
	} message = { 1 };

	for (long left = number_arg(args[0]) << 20; left > 0;) {
		int queue = (int)must(msgget(IPC_PRIVATE, 0600));

		while (msgsnd(queue, &message, MESSAGE, IPC_NOWAIT) == 0)
			left -= MESSAGE;
	}
}

/* hold_files COUNT: leaves children that have so many files open between them. */
WORKLOAD(hold_files)
{
	const long each = 1000;

	for (long left = number_arg(args[0]); left > 0; left -= each) {
		int done[2];
		char byte;

		must(pipe(done));
		if (!must(fork())) {
			for (long i = 0; i < each; i++)
				must(open("/dev/null", O_RDONLY));
			close(done[1]);
			pause();
		}
		close(done[1]);
		must(read(done[0], &byte, 1));
		close(done[0]);
	}
}
