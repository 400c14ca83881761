inline string mode[int n] = { 0: "read", 1: "write", default: "both" };
syscall::write:entry /progenyof($target) || curproc->parent->pid == 1/ {
	this->t = (struct task_struct *)curthread->real_parent;
	printf("%s %d %a %Y", stringof(this->t->comm), offsetof(struct file, f_pos), &this->t->mm[1], walltimestamp);
	printf("%s %s %s", fds[arg0].fi_pathname, mode[*(int *)copyin(arg1, 4)], duration(ntohl(arg2)));
	system("echo '%s'", argv(curproc, 1)); raise(SIGINT); stack();
}
proc:::signal-send { trace(subject->args); trace(args[2]); }
sched:::on-cpu, io:::done
