#include "run/endurance.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define NICE (-15)
#define OOM_SCORE "-900"

void endure_shortage(void)
{
	FILE *score = fopen("/proc/self/oom_score_adj", "we");

	if (score) {
		fputs(OOM_SCORE, score);
		fclose(score);
	}
	if (getpriority(PRIO_PROCESS, 0) == 0) /* Any other value is someone's choice. */
		setpriority(PRIO_PROCESS, 0, NICE);
	malloc_trim(0); /* Loading has left much behind. */
	mlockall(MCL_CURRENT | MCL_ONFAULT);
}
