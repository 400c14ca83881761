#pragma D option quiet
self string path;
syscall::openat:entry { self->path = copyinstr(arg1, 99); seen[execname, pid] = strjoin("a\t\x41", $$1); }
syscall::openat:return /strstr(self->path, "etc") != NULL && self->path[0] == '/'/ {
	this->s = substr(toupper(basename(self->path)), -3, rindex(dirname(cwd), "/"));
	trace(errno ? strerror[errno] : lltostr(strlen(strchr(this->s, 'x')), 16));
	self->path = 0;
}
