/* user_code.h - where each architecture notes a process's vDSO and a thread's own storage. */
#pragma once

#include "kernel/types/base.h"

struct mm_struct___vdso {
	struct {
		void *vdso;
	} CORE context;
} CORE;

struct task_struct___fsbase {
	struct {
		unsigned long fsbase;
	} CORE thread;
} CORE;

struct task_struct___tpidr {
	struct {
		struct {
			unsigned long tp_value;
		} CORE uw;
	} CORE thread;
} CORE;
