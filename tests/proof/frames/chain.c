/* Spends three quarters of its time in hot(), until it is killed. The other programs here do the
 * same in their languages. */
#include <stdio.h>
#include <time.h>

#define FRAME static __attribute__((noinline))

static volatile long sum;

FRAME void hot(void)
{
	for (long i = 0; i < 3000000; i++)
		sum += i;
}

FRAME void warm(void)
{
	for (long i = 0; i < 1000000; i++)
		sum -= i;
}

FRAME void serve(void)
{
	hot();
	warm();
	sum++;
}

int main(int argc, char **argv)
{
	puts("ready");
	fflush(stdout);
	for (;;) {
		if (argc > 1)
			clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
		else
			serve();
	}
}
