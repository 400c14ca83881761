/* For `dwatch execve`. The tag is the parent's, and the rest the child's. */
field caller_execname on proc:::exec-rename "the name before the exec" =
	curproc->execname;
process 0 on proc:::exec-rename "the new program" = subject;
process 1 on proc:::exec-rename "its parent" = subject->parent;
process 2 on proc:::exec-rename "its grandparent" = subject->parent->parent;
process 3 on proc:::exec-rename "its great-grandparent" =
	subject->parent->parent->parent;

/* The parts of a status as wait(2) gives it, such as exit_status. */
inline int WTERMSIG[int status] = status & 0x7f;
inline int WCOREDUMP[int status] = (status & 0x80) != 0;
inline int WEXITSTATUS[int status] = status >> 8;

/* The signals whose default action is a core. */
inline int signal_dumps[int signal] =
	signal == SIGQUIT || signal == SIGILL || signal == SIGTRAP ||
	signal == SIGABRT || signal == SIGBUS || signal == SIGFPE ||
	signal == SIGSEGV || signal == SIGXCPU || signal == SIGXFSZ ||
	signal == SIGSYS;

/* What the processor refused, by 16 times the signal plus its si_code. */
inline string fault_string[int fault] = {
	16 * SIGBUS + 1: "misaligned access",
	16 * SIGBUS + 2: "access beyond the end of a mapped file, or bad I/O",
	16 * SIGBUS + 4: "hardware memory error",
	16 * SIGFPE + 1: "integer division by zero or overflow",
	16 * SIGFPE + 2: "integer overflow",
	16 * SIGFPE + 3: "floating-point division by zero",
	16 * SIGFPE + 4: "floating-point overflow",
	16 * SIGFPE + 5: "floating-point underflow",
	16 * SIGFPE + 6: "inexact floating-point result",
	16 * SIGFPE + 7: "invalid floating-point operation",
	16 * SIGILL + 1: "illegal instruction",
	16 * SIGILL + 2: "illegal instruction",
	16 * SIGSEGV + 1: "nothing mapped",
	16 * SIGSEGV + 2: "access not permitted",
	16 * SIGSEGV + 4: "access denied by a protection key",
	16 * SIGSEGV + 10: "control-flow violation",
	16 * SIGTRAP + 1: "breakpoint",
	16 * SIGTRAP + 2: "single step",
	16 * SIGTRAP + 4: "watchpoint",
	default: "trap",
};

/* At a signal probe: why the signal was sent, in words. */
inline string signal_reason[string cause] = {
	"call": strjoin("by ", strjoin(signal_call, "(2)")),
	"fault": signal_code >= 16 ?
	    (signal_number == SIGTRAP ? "fault: breakpoint" :
	    "fault: general protection or a bad stack, with no address") :
	    strjoin(strjoin("fault at ", lltostr(signal_amount, 16)),
	    strjoin(": ", fault_string[16 * signal_number + signal_code])),
	"broken-pipe": strjoin("broken pipe in ", strjoin(signal_call, "(2)")),
	"seccomp": strjoin("seccomp forbids ", strjoin(signal_call, "(2)")),
	"cpu-limit": strjoin("over its CPU limit, RLIMIT_CPU, of ",
	    strjoin(lltostr(signal_amount), " s")),
	"rttime-limit": strjoin(
	    "over its real-time CPU limit, RLIMIT_RTTIME, of ",
	    strjoin(lltostr(signal_amount), " us")),
	"file-limit": strjoin("over its file size limit, RLIMIT_FSIZE, of ",
	    strjoin(lltostr(signal_amount), " bytes")),
	"cgroup-kill": strjoin("by cgroup.kill of ", signal_cgroup),
	"oom-cgroup": strjoin(
	    "by the OOM killer, at the memory limit of cgroup ", signal_cgroup),
	"oom-machine": "by the OOM killer, as the machine is out of memory",
	"oom-node": "by the OOM killer, as its NUMA nodes are out of memory",
	"oom": "by the OOM killer",
	"namespace-end": "its pid namespace ended with its init",
	"parent-exit": "its parent ended, and it had set PR_SET_PDEATHSIG",
	"parent-thread": "the thread of its parent that started it ended, "
	    "and it had set PR_SET_PDEATHSIG",
	"tracer-exit": "its tracer ended",
	"session-end": "the owner of its terminal, session or job ended",
	"hangup": "its terminal hung up",
	"terminal": "from its terminal",
	"timer": "its timer expired",
	"child": "its child changed state",
	"side-effect": signal_call == "" ? "from the kernel" :
	    strjoin("from the kernel, in ", strjoin(signal_call, "(2)")),
	"kernel": "from the kernel",
	default: "sender unknown",
};

/* At signal-outcome: what the address of a fault was, or "". */
inline string fault_page = strjoin(
	strjoin("byte ", lltostr(fault_offset)), strjoin(" of ", fault_file));
inline string fault_lacks[string lack] = {
	"tmpfs": ", whose tmpfs is full",
	"huge-page": ", for which no huge page was free",
	"read": ", which could not be read",
	default: ", which found no space or could not be read",
};
inline string fault_places[string place] = {
	"null": "the address is that of a null pointer",
	"thread-stack": "the address is beyond the end of its thread's stack",
	"stack": (int64_t)fault_size < 0 ?
	    "the address is beyond the end of its stack" : strjoin(
	    "the address is beyond the end of its stack; RLIMIT_STACK is ",
	    strjoin(lltostr(fault_size >> 10), " KB")),
	"file": strjoin(strjoin("the address is ", fault_page),
	    signal_number != SIGBUS ? "" : fault_offset < fault_size ?
	    fault_lacks[fault_lack] :
	    strjoin(", which has only ",
	    strjoin(lltostr(fault_size), " bytes"))),
	default: "",
};
inline string fault_words =
	signal_cause == "fault" ? fault_places[fault_place] : "";

/* Where a signal is sent: why it will not take its default action, or "". */
inline string disposition_string[int how] = {
	1: "blocked", 2: "ignored", 3: "caught", default: "",
};
inline string inheritance_string[int how] = {
	1: ", which it inherited from whoever started it",
	2: ", as it is in its parent",
	default: "",
};

/* Why a process is stopped, by the signal. */
inline string stop_string[int signal] = {
	SIGSTOP: "by SIGSTOP",
	SIGTSTP: "by SIGTSTP",
	SIGTTIN: "by SIGTTIN, for reading its terminal from the background",
	SIGTTOU: "by SIGTTOU, for using its terminal from the background",
	default: "",
};
