/* fuzz.h - what the libFuzzer targets share. They compile their input, and load nothing. */
#pragma once

#include "cli/job.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* A job that knows only the stable probes, so that no input can make it look at a process. */
void fuzz_job_init(struct job *j);

/* Aborts unless there is a message exactly when there was a failure. */
void fuzz_judge(bool has_failed, const struct diag *d);
