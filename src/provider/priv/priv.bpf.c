/* priv: what refused a call. A denial is deferred until its call returns, and is judged there.
 *
 * The kernel asks for many capabilities that it can do without. A denial is the cause of a failure
 * only if it was the call's last check, and the errno is one that this capability can lead to. */
#include "bpf/interrupt.h"
#include "hook/call_file.bpf.h"
#include "hook/netlink.bpf.h"
#include "hook/snapshot/snapshot.bpf.h"
#include "provider/priv/priv_files.bpf.h"

#include <linux/capability.h>

#define SIGSYS_BIT (1UL << 30)
#define MAX_USERNS_LEVELS 33
#define NONE (-1)

#define DROPS_NAME (CALL_REMOVES | CALL_RENAMES)
/* The calls that a file's immutable or append-only attribute can refuse. */
#define HEEDS_ATTRIBUTES                                                                           \
	(DROPS_NAME | CALL_BINDS | CALL_CHANGES_FILE | CALL_CHECKS_ACCESS | CALL_OPENS |           \
	 CALL_WRITES)

enum phase {
	PHASE_UNKNOWN,
	PHASE_OUTSIDE, /* its last call has returned, and no other has begun */
	PHASE_INSIDE,
	PHASE_KILLED, /* by seccomp, and that has been reported */
};

/* One test of a capability. It is kept until the call returns or makes another. */
struct check {
	__u8 is_deferred, is_granted, how;
	__s16 capability, alternative;
	__u32 own_ns, needed_ns;
};

struct priv_state {
	struct inodes inodes[2]; /* of the call's two paths, if it was refused */
	struct check last;
	__u8 phase;
	__u8 module; /* the word for a security module that has refused this call */
};

DW_TASK_STORAGE(states, struct priv_state);

#define WORD_TEXT(name, text) text,
static const char words[PRIV_WORD_COUNT][20] = { PRIV_WORDS(WORD_TEXT) };

DW_INLINE long spell(struct dw_str *out, enum priv_word word)
{
	return dw_add(out, 0, words[dw_at_most(word, PRIV_WORD_COUNT - 1)]);
}

DW_ROUTINE long priv_by(struct dw_fire *fire, struct dw_str *out)
{
	return fire ? spell(out, priv_payload(fire)->by) : -1;
}

DW_ROUTINE long priv_how(struct dw_fire *fire, struct dw_str *out)
{
	return fire ? spell(out, priv_payload(fire)->how) : -1;
}

DW_INLINE struct priv_state *state_of(struct task_struct *task, bool create)
{
	return dw_task_storage(&states, task, create);
}

DW_INLINE __u64 classes_of(const struct dw_fire *fire)
{
	return dw_call_of(call_payload(fire)->call)->classes;
}

/* A check during io_uring_enter(2) is for a request, whose result is not that of the call. */
DW_INLINE bool submits_requests(const struct dw_fire *fire)
{
	return dw_call_decoder(call_payload(fire)->call) == DECODE_IO_URING_ENTER;
}

/* These calls ask for CAP_SYS_ADMIN only to size the memory reserve. clone(2) is not among them,
 * since it also asks in order to make a namespace. */
DW_INLINE bool accounts_memory(const struct dw_fire *fire)
{
	return classes_of(fire) & (CALL_MAPS_MEMORY | CALL_EXECS) ||
	       dw_call_decoder(call_payload(fire)->call) == DECODE_FORK;
}

/* 0 if no clause asks about seccomp. */
DW_INLINE int seccomp_mode(struct task_struct *task)
{
	return dw_enabled(PRIV_SECCOMP) ? seccomp_mode_of(task) : 0;
}

DW_ROUTINE long leave_call(struct dw_fire *fire, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	return fire && dw_call_returned(fire, task, regs,
					dw_call_identify_return(task, regs, result), result);
}

DW_INLINE void describe(struct dw_fire *fire, const struct check *c, bool harmless)
{
	priv_payload(fire)->capability = c->capability;
	priv_payload(fire)->alternative = c->alternative;
	priv_payload(fire)->is_harmless = harmless;
	priv_payload(fire)->by = BY_CAPABILITY;
	priv_payload(fire)->how = c->how;
	priv_payload(fire)->own_ns = c->own_ns;
	priv_payload(fire)->needed_ns = c->needed_ns;
}

DW_INLINE void describe_refusal(struct dw_fire *fire, enum priv_word by, enum priv_word how)
{
	describe(fire, &(struct check){ .how = how, .capability = NONE, .alternative = NONE },
		 false);
	priv_payload(fire)->by = by;
}

/* Says why a capability that the task has was denied all the same. */
DW_ROUTINE long explain_denial(__u64 credentials, __u64 target, __u64 capability)
{
	struct cred *cred = (void *)credentials;
	struct user_namespace *own = BPF_CORE_READ(cred, user_ns), *ns = (void *)target;

	if (!(dw_read64(credentials + bpf_core_field_offset(struct cred, cap_effective)) >>
		      (capability & 63) &
	      1))
		return NO_WORD;
	for (int level = 0; ns && level < MAX_USERNS_LEVELS; level++) {
		if (ns == own)
			return HOW_VETOED;
		ns = BPF_CORE_READ(ns, parent);
	}
	return HOW_USERNS;
}

/* Whether the kernel tries `second` when `first` has been denied. */
DW_INLINE bool is_fallback(int first, int second)
{
	if (second == CAP_SYS_ADMIN)
		return first == CAP_SYS_RESOURCE || first == CAP_SYSLOG || first >= CAP_PERFMON;
	return (first == CAP_DAC_READ_SEARCH && second == CAP_DAC_OVERRIDE) ||
	       (first == CAP_NET_RAW && second == CAP_NET_ADMIN);
}

DW_INLINE bool is_about_a_file(int capability)
{
	return capability <= CAP_FOWNER;
}

/* Whether the kernel only asks, to choose between two ways that both succeed. */
DW_INLINE bool is_probing(const struct dw_fire *fire, int capability)
{
	return capability == CAP_FSETID ||
	       (capability == CAP_SYS_ADMIN && (accounts_memory(fire) || submits_requests(fire)));
}

/* Makes `c` the call's last check. Returns 1 if that shows an earlier denial to have been harmless,
 * which is then described. */
DW_ROUTINE long defer_check(struct dw_fire *fire, struct check *c, __u64 is_nested)
{
	if (!fire || !c)
		return 0;

	bool keeps = !c->is_granted || (is_nested && is_about_a_file(c->capability));
	struct priv_state *state = state_of(bpf_get_current_task_btf(), keeps);

	if (!state)
		return 0;

	struct check *last = &state->last;
	bool displaces = last->is_deferred && !last->is_granted;

	if (displaces && !c->is_granted && is_fallback(last->capability, c->capability)) {
		/* Name the usual remedy first. That is the narrower capability, except for file
		 * modes, where it is CAP_DAC_OVERRIDE. */
		last->alternative = c->capability;
		if (c->capability != CAP_DAC_OVERRIDE)
			return 0;
		c->alternative = last->capability;
		displaces = false;
	}
	displaces &= c->is_granted || c->capability != last->capability;
	if (displaces)
		describe(fire, last, true);
	*last = *c;
	last->is_deferred = keeps;
	if (!c->is_granted)
		state->module = NO_WORD;
	return displaces;
}

/* Fills in `c`. Returns 1 if the firing then describes a denial that is to be reported at once. */
DW_ROUTINE long examine_check(struct dw_fire *fire, struct check *c, __u64 credentials,
			      __u64 target)
{
	struct user_namespace *own = BPF_CORE_READ((struct cred *)credentials, user_ns);

	if (!fire || !c)
		return 0;

	bool in_call = dw_call_in_progress(fire);
	bool in_ring = bpf_get_current_task_btf()->flags & PF_IO_WORKER || submits_requests(fire);

	c->own_ns = BPF_CORE_READ(own, ns.inum);
	c->needed_ns = BPF_CORE_READ((struct user_namespace *)target, ns.inum);
	if (!c->is_granted)
		c->how = explain_denial(credentials, target, c->capability);
	if (in_call && !in_ring)
		return (dw_enabled(PRIV_ERR) || dw_enabled(PRIV_ATTRIBUTE)) &&
		       defer_check(fire, c, BPF_CORE_READ(own, parent) != NULL);
	if (in_ring)
		c->how = HOW_IO_URING;
	describe(fire, c,
		 !in_ring || c->capability == CAP_SYS_ADMIN || c->capability == CAP_FSETID ||
			 c->capability == CAP_DAC_READ_SEARCH);
	return !c->is_granted;
}

DW_INLINE int checked(void *ctx, __u64 credentials, __u64 target, int capability, int result)
{
	struct task_struct *task = bpf_get_current_task_btf();

	/* Most checks are root's, in the first namespace, with no check deferred. */
	if (!result && !dw_enabled(PRIV_OK) && !state_of(task, false) &&
	    !task->cred->user_ns->parent)
		return 0;
	if (dw_interrupt())
		return 0;

	struct check c = { .is_granted = !result, .capability = capability, .alternative = NONE };
	struct dw_fire fire = {};

	if (examine_check(&fire, &c, credentials, target)) {
		fire.probe = PRIV_ERR;
		dw_fire(ctx, &fire, task);
	}
	if (c.is_granted && dw_enabled(PRIV_OK)) {
		describe(&fire, &c, is_probing(&fire, c.capability));
		fire.probe = PRIV_OK;
		dw_fire(ctx, &fire, task);
	}
	return 0;
}

DW_HOOK("tp_btf/cap_capable") int on_check(__u64 *ctx)
{
	return checked(ctx, dw_address((void *)ctx[0]), dw_address((void *)ctx[1]), (int)ctx[3],
		       (int)ctx[4]);
}

DW_HOOK("fexit/security_capable") int after_check(__u64 *ctx)
{
	return checked(ctx, dw_address((void *)ctx[0]), dw_address((void *)ctx[1]), (int)ctx[2],
		       (int)ctx[4]);
}

DW_INLINE int refused_by(enum priv_word module)
{
	struct priv_state *state = state_of(bpf_get_current_task_btf(), true);

	if (state && (module != BY_SOME_MODULE || !state->module))
		state->module = module;
	return 0;
}

DW_INLINE int after_module(void *ctx, enum priv_word module)
{
	__u64 result = 0;

	bpf_get_func_ret(ctx, &result);
	return (int)result < 0 ? refused_by(module) : 0;
}

#define ON_DENY(name)                                                                              \
	DW_HOOK("tp_btf/landlock_deny_" #name) int on_deny_##name(void *ctx)                       \
	{                                                                                          \
		return refused_by(BY_LANDLOCK);                                                    \
	}

#define AFTER(program, function, module)                                                           \
	DW_HOOK("fexit/" function) int after_##program(void *ctx)                                  \
	{                                                                                          \
		return after_module(ctx, module);                                                  \
	}

#define AFTER_LANDLOCK(name) AFTER(name, "hook_" #name, BY_LANDLOCK)

LANDLOCK_TRACEPOINTS(ON_DENY)
LANDLOCK_FUNCTIONS(AFTER_LANDLOCK)
AFTER(apparmor, "aa_audit", BY_APPARMOR)
AFTER(lockdown, "security_locked_down", BY_LOCKDOWN)
AFTER(any_open, "security_file_open", BY_SOME_MODULE)

/* In permissive mode the result is 0. */
DW_HOOK("tp_btf/selinux_audited") int on_selinux(__u64 *ctx)
{
	struct selinux_audit_data *audit = (void *)ctx[0];

	return audit->denied && audit->result ? refused_by(BY_SELINUX) : 0;
}

DW_HOOK("tp_btf/sys_enter") int on_entry(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct priv_state *state = state_of(task, seccomp_mode(task));

	if (state) {
		state->phase = PHASE_INSIDE;
		state->last.is_deferred = state->module = 0;
	}
	return 0;
}

DW_INLINE bool is_refusal(int error)
{
	return error == EPERM || error == EACCES;
}

DW_INLINE bool can_lead_to(int capability, int error)
{
	switch (capability) {
	case CAP_DAC_READ_SEARCH:
		return is_refusal(error) || error == ENOENT; /* from linkat(2) */
	case CAP_IPC_LOCK:
		return error == EPERM || error == ENOMEM || error == EAGAIN;
	case CAP_SYS_RESOURCE:
		return is_refusal(error) || error == EAGAIN || error == EDQUOT ||
		       error == ETOOMANYREFS;
	default:
		return is_refusal(error);
	}
}

/* Describes the call's last check, if it was a denial. Returns 1 if so. */
DW_ROUTINE long judge_check(struct dw_fire *fire, struct priv_state *state)
{
	if (!fire || !state || !state->last.is_deferred)
		return 0;

	struct check *c = &state->last;

	c->is_deferred = false;
	if (c->is_granted) {
		if (!is_refusal(fire->error) || state->module ||
		    !(blame_owner(&state->inodes[0]) || blame_owner(&state->inodes[1])))
			return 0;
		c->how = HOW_UNMAPPED;
	}
	if (!fire->error && classes_of(fire) & (CALL_SENDS | CALL_WRITES) &&
	    netlink_error(dw_call_arg(fire, 0)) == EPERM) {
		fire->error = EPERM;
		c->how = c->how ? c->how : HOW_NETLINK;
	}
	describe(fire, c,
		 state->module || is_probing(fire, c->capability) ||
			 !can_lead_to(c->capability, fire->error));
	return 1;
}

/* Seccomp runs before the tracepoint at a call's entry, so a call that it refuses only returns. For
 * a trap or a kill it has put the registers back, and sent SIGSYS. */
DW_ROUTINE long judge_seccomp(struct dw_fire *fire, struct priv_state *state)
{
	if (!fire || !state)
		return false;

	struct task_struct *task = bpf_get_current_task_btf();
	enum phase phase = state->phase;

	state->phase = PHASE_OUTSIDE;
	if (phase == PHASE_INSIDE || !seccomp_mode(task))
		return false;
	if (seccomp_mode(task) == SECCOMP_MODE_DEAD) {
		state->phase = PHASE_KILLED;
		describe_refusal(fire, BY_SECCOMP, HOW_KILL);
		return true;
	}
	if (task->pending.signal.sig[0] & SIGSYS_BIT && dw_call_was_undone(current_regs())) {
		describe_refusal(fire, BY_SECCOMP, HOW_TRAP);
		return true;
	}
	/* A thread's first return may be from a call that is older than the watch. */
	if (phase == PHASE_UNKNOWN && (is_refusal(fire->error) || fire->error == ENOSYS))
		dw_skipped();
	if (phase == PHASE_UNKNOWN || !fire->error)
		return false;
	describe_refusal(fire, BY_SECCOMP, NO_WORD);
	return true;
}

/* Returns the probe of whatever else refused the call, or 0. */
DW_ROUTINE long judge_refusal(struct dw_fire *fire, struct priv_state *state)
{
	if (!fire || !state)
		return 0;
	describe_refusal(fire, state->module, NO_WORD);
	if (state->module && (is_refusal(fire->error) || fire->error == EXDEV))
		return PRIV_MODULE;
	if (dw_enabled(PRIV_ATTRIBUTE) && fire->error == EPERM &&
	    classes_of(fire) & HEEDS_ATTRIBUTES &&
	    (blame_attribute(fire, &state->inodes[0]) || blame_attribute(fire, &state->inodes[1])))
		return PRIV_ATTRIBUTE;
	/* Nobody could run what is no regular file, so that is no refusal. */
	if (classes_of(fire) & CALL_EXECS && is_special(state->inodes[0].file))
		return 0;
	if ((fire->error == EACCES && classes_of(fire) & CALL_TAKES_PATH) ||
	    (fire->error == EPERM && dw_call_decoder(call_payload(fire)->call) == DECODE_MMAP))
		return PRIV_FILE;
	return 0;
}

/* Whether the verdict depends on the inodes of the call's paths. The hook calls find_inodes()
 * itself, because that needs all the frames that BPF allows. */
DW_INLINE bool needs_inodes(const struct dw_fire *fire, const struct priv_state *state)
{
	if (!dw_enabled(PRIV_ERR) && !dw_enabled(PRIV_ATTRIBUTE))
		return false;
	return fire->error == EPERM ||
	       (fire->error == EACCES && (classes_of(fire) & CALL_EXECS ||
					  (state->last.is_deferred && state->last.is_granted)));
}

DW_HOOK("tp_btf/sys_exit") int on_return(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_refused = is_refusal(-(int)ctx[1]);
	struct priv_state *state = state_of(task, seccomp_mode(task) || is_refused);

	if (!state)
		return 0;
	if (state->phase == PHASE_INSIDE && !state->last.is_deferred && !state->module &&
	    !is_refused) {
		state->phase = PHASE_OUTSIDE;
		return 0;
	}

	struct dw_fire fire = {};
	long probe = PRIV_SECCOMP;

	leave_call(&fire, (long)ctx[1]);
	if (!judge_seccomp(&fire, state)) {
		if (needs_inodes(&fire, state)) {
			find_inodes(&fire, &state->inodes[0], 0, classes_of(&fire) & DROPS_NAME);
			find_inodes(&fire, &state->inodes[1], 1, classes_of(&fire) & DROPS_NAME);
		}
		if (judge_check(&fire, state)) {
			fire.probe = PRIV_ERR;
			dw_fire(ctx, &fire, task);
			if (!priv_payload(&fire)->is_harmless)
				return 0;
		}
		probe = judge_refusal(&fire, state);
	}
	state->module = NO_WORD;
	fire.probe = probe;
	if (probe)
		dw_fire(ctx, &fire, task);
	return 0;
}

/* Strict mode, and a filter that kills one thread of several, end it without a return. */
DW_HOOK("tp_btf/sched_process_exit") int on_exit(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (seccomp_mode(task) != SECCOMP_MODE_DEAD)
		return 0;

	struct priv_state *state = state_of(task, false);
	struct dw_fire fire = {};

	if (state && state->phase == PHASE_KILLED)
		return 0;
	dw_call_in_progress(&fire);
	describe_refusal(&fire, BY_SECCOMP, HOW_KILL);
	fire.probe = PRIV_SECCOMP;
	dw_fire(ctx, &fire, task);
	return 0;
}

DW_PROVIDER(DW_KEEP(dw_call_failure) DW_CALL_ROUTINES DW_KEEP(dw_call_file) DW_KEEP(priv_by)
		    DW_KEEP(priv_how));
