/* The input is a script for -s. */
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(job_free) struct job j = { 0 };
	struct diag d = { 0 };

	fuzz_job_init(&j);
	j.request.script = source_new(&j.arena, "t.d", (const char *)data, size, &d);
	fuzz_judge(!j.request.script || job_compile(&j, 1, &d) < 0, &d);
	return 0;
}
