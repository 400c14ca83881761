/* Disks that fail or are slow. */

fact disk_errors = io:::done /errno/ {
	column disk = args[1]->dev_name, execname = execname, pid = pid;
	column errno = errno, error = strerror[errno], count = count();
}

/* Nobody waits for writeback, unless it is very late. */
fact disk_waits of io-slow = io:::done, io:::pending /io_elapsed >=
    (io_is_writeback || probename == "pending" ? SECOND : 50 * MS)/ {
	column disk = args[1]->dev_name, layer = io_is_layer;
	column execname = execname, pid = pid;
	column count = count(), total = sum(io_elapsed), mean = avg(io_elapsed);
	column worst = max(io_elapsed), hung = sum(probename == "pending");
	measure io_elapsed;
}

/* A sound disk refuses a request that it does not support, or may not queue. */
finding disk_error of io-slow = fact:::disk_errors /errno == EIO ||
    errno == ENODATA || errno == ETIMEDOUT || errno == ENOLINK ||
    errno == EILSEQ || errno == ENODEV/ {
	each disk = disk;
	column pid = pid, execname = execname, error = error;
	column count = sum(count);
	harm FAILURE + count;
	summary "Failing disk: {disk} failed with {error}";
	evidence "{count} x, mostly for {execname}[{pid}]";
	next "io-done -t errno";
	explains disk_error, failed_call_exit, failed_job /pid == cause.pid/;
}

finding slow_disk of io-slow = fact:::disk_waits {
	each disk = disk;
	column pid = pid, execname = execname, layer = layer;
	column count = sum(count), total = sum(total), mean = avg(mean);
	column worst = max(worst), hung = sum(hung);
	needs is_lost_time[total, worst, watched];
	harm total < watched ? total : watched + total / 1000;
	summary "Slow disk: {disk} took up to {worst:time} (mean {mean:time}) "
		"on {count} slow request";
	summary /count > 1/ "s";
	evidence "most of the wait was for {execname}[{pid}]";
	evidence /hung/ "; {hung} hung for over a second";
	next "io-slow --min 50ms";
	explains slow_disk /pid == cause.pid && layer != cause.layer/;
	explains lock_wait, blocked /holder_pid == cause.pid/;
	explains slow_call /pid == cause.pid || flushes/;
	explains stuck /pid == cause.pid/;
}
