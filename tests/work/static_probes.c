/* Static probes, with the notes that <sys/sdt.h> would make. */
#include "work/work.h"

#include <sys/wait.h>

#define PROBE(name, semaphore, arguments, ...)                                                     \
	__asm__ volatile("990: nop\n"                                                              \
			 ".pushsection .note.stapsdt, \"\", \"note\"\n"                            \
			 ".balign 4\n.4byte 8, 992f - 991f, 3\n.asciz \"stapsdt\"\n"               \
			 "991: .8byte 990b, 0, " semaphore "\n"                                    \
			 ".asciz \"shop\", \"" name "\", \"" arguments "\"\n"                      \
			 "992: .balign 4\n.popsection" ::__VA_ARGS__)

/* The kernel counts it up while the probe is attached. */
__attribute__((section(".probes"))) volatile unsigned short order_done_semaphore;

void place_order(const char *item, long amount);

/* NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): gcc builds it */
__attribute__((noipa)) void place_order(const char *item, long amount)
{
	PROBE("order__start", "0", "8@%0 -4@%1", "r"(item), "r"(amount));
	if (order_done_semaphore)
		PROBE("order__done", "order_done_semaphore", "1@%0", "r"(amount));
}

/* static_probes [FILE]: orders from a child and from itself; with FILE, once that exists. */
WORKLOAD(static_probes)
{
	char item[] = "tea";

	if (args[0])
		say_ready();
	while (args[0] && access(args[0], F_OK) < 0)
		sleep_ms(10);
	if (!must(fork())) {
		place_order(item, 1);
		_exit(0);
	}
	must(wait(NULL));
	place_order(item, 0xfffffffeL);
	tell("SEMAPHORE", "%d", order_done_semaphore);
}
