/* The built-in variables that are made of others. */

inline int NULL = 0;
inline int console = $console;

inline pid_t pid = curproc->pid;
inline pid_t tid = curproc->tid;
inline pid_t ppid = curproc->parent->pid;
inline uid_t uid = curproc->uid;
inline gid_t gid = curproc->gid;
inline unsigned jid = curproc->jid;
inline string execname = curproc->execname;
inline string threadname = curproc->threadname;
inline struct task_struct *curthread = curproc->task;
inline uint64_t walltimestamp = walltime(timestamp);

/* For DTrace's scripts. */
inline party curpsinfo = curproc;
inline party curlwpsinfo = curproc;
inline string execargs = curproc->args;
inline string cwd = getcwd();
inline int DTRACEFLT_BADADDR = 1;
inline int DTRACEFLT_ILLOP = 3;
inline int DTRACEFLT_DIVZERO = 4;

/* this->pid0, this->args0, this->arg0_1 and so on, as FreeBSD has them. */
process 0 "the actor" = curproc;
process 1 "its parent" = curproc->parent;
process 2 "its grandparent" = curproc->parent->parent;
process 3 "its great-grandparent" = curproc->parent->parent->parent;
