/* The features of DTrace that dwatch lacks. Each is refused by name, with an alternative. */
#include "d/syntax/refused.h"

#include "base/util.h"

static const struct refusal {
	enum refused_kind kind;
	const char *names, *advice;
} refusals[] = {
	{ REFUSED_FUNCTION, "speculation speculate commit discard",
	  "keep the values in self-> variables, and print them once the outcome is known" },
	{ REFUSED_FUNCTION, "breakpoint chill copyout copyoutstr panic",
	  "its only destructive actions are raise(), stop() and system()" },
	{ REFUSED_FUNCTION, "memref memstr printm", "use tracemem() or print()" },
	{ REFUSED_FUNCTION,
	  "mutex_owned mutex_owner mutex_type_adaptive mutex_type_spin rw_iswriter "
	  "rw_read_held rw_write_held sx_exclusive_held sx_isexclusive sx_shared_held",
	  "the lockstat probes name a lock's holder" },
	{ REFUSED_FUNCTION, "strtok strtoll cleanpath json", "use index() and substr()" },
	{ REFUSED_FUNCTION, "inet_ntoa inet_ntoa6", "use inet_ntop()" },
	{ REFUSED_FUNCTION, "getmajor getminor", "a kernel dev_t is major << 20 | minor" },
	{ REFUSED_FUNCTION, "jstack mod umod uaddr", "use stack(), ustack(), sym() or usym()" },
	{ REFUSED_FUNCTION, "freopen ftruncate", "send the output to a file with -o" },
	{ REFUSED_FUNCTION, "print msgsize msgdsize ddi_pathname getf",
	  "print the members that you need with printf()" },
	{ REFUSED_FUNCTION, "setopt", "use '#pragma D option'" },
	{ REFUSED_VARIABLE, "vtimestamp",
	  "use timestamp, or curthread->se.sum_exec_runtime, which lags by up to a clock tick" },
	{ REFUSED_VARIABLE, "caller ucaller stackdepth ustackdepth", "use stack() or ustack()" },
	{ REFUSED_VARIABLE, "id epid", "use probeprov, probemod, probefunc and probename" },
	{ REFUSED_VARIABLE, "uregs regs", "use arg0 to arg9" },
	{ REFUSED_VARIABLE, "curcpu chip lgrp pset ipl", "cpu is the number of the CPU" },
	{ REFUSED_VARIABLE, "zonename jailname root", "use jid, or the option -j" },
	{ REFUSED_DECLARATION, "provider", "it finds a program's static probes in the program" },
	{ REFUSED_DECLARATION, "auto register static", "declare a global, self or this variable" },
	{ REFUSED_OPTION, "nspec specsize", "it has no speculations" },
	{ REFUSED_OPTION, "cpp cpppath define incdir undef", "it runs no C preprocessor" },
	{ REFUSED_OPTION, "bufpolicy bufresize", "it has one ring buffer, which bufsize sizes" },
	{ REFUSED_OPTION, "cpu", "test cpu in a predicate" },
	{ REFUSED_OPTION, "grabanon", "it has no anonymous tracing" },
	{ REFUSED_OPTION, "stackframes ustackframes stackindent jstackframes jstackstrsize",
	  "give the depth in the call, as in stack(5) or ustack(5)" },
	{ REFUSED_OPTION, "agghist aggpack aggzoom rawbytes", "use --json for another layout" },
};

const char *refusal_advice(enum refused_kind kind, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (refusals[i].kind == kind && has_word(refusals[i].names, name))
			return refusals[i].advice;
	return NULL;
}
