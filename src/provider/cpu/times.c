#include "provider/cpu/times.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

enum column {
	CPU,
	USER,
	NICE,
	SYSTEM,
	IDLE,
	IOWAIT,
	IRQ,
	SOFTIRQ,
	STEAL,
	COLUMNS
};

static struct cpu_time parse(char *numbers, uint64_t tick)
{
	uint64_t n[COLUMNS];

	for (size_t i = 0; i < COLUMNS; i++)
		n[i] = strtoull(numbers, &numbers, 10) * (i == CPU ? 1 : tick);
	return (struct cpu_time){ (unsigned)n[CPU],    n[USER] + n[NICE], n[SYSTEM],
				  n[IRQ] + n[SOFTIRQ], n[STEAL],	  n[IDLE] + n[IOWAIT] };
}

cpu_times cpu_times_read(struct arena *a)
{
	FILE *file = fopen("/proc/stat", "re");
	uint64_t tick = NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
	cpu_times all = { 0 };
	char line[512];

	if (!file)
		return all;
	while (fgets(line, sizeof(line), file) && starts_with(line, "cpu"))
		if (isdigit((unsigned char)line[strlen("cpu")]))
			vec_push(a, &all, parse(line + strlen("cpu"), tick));
	fclose(file);
	return all;
}
