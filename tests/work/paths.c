/* Calls that take paths. */
#include "work/work.h"

#include <fcntl.h>

/* miss PATH [COUNT] */
WORKLOAD(miss)
{
	for (long i = args[1] ? number_arg(args[1]) : 1; i > 0; i--)
		open(args[0], O_RDONLY);
}
