# Prints the facts of a day from 2026-01-01 00:00 UTC, as the light recorder would have kept them.
# `kinds` is the list for its watch. A disk is slow from 03:10 to 03:20; a process of a hostile name
# is killed at 06:00, 12:00 and 18:00; and the machine is down from 20:00 to 21:00.

function fact(kind, values) {
	printf "{\"@kind\":\"%s\",\"@time\":%d000000000%s%s}\n", kind, now - booted, values ? "," : "", values
}

function boot(id) {
	booted = now
	printf "{\"@kind\":\"watch\",\"wall_us\":%d000000,\"run\":1,\"boot_id\":\"%s\",\"is_periodic\":1," \
		"\"cpus\":2,\"scope\":\"<b>a test</b>\",\"kinds\":\"%s\"}\n", 1767225600 + now, id, kinds
}

function party(name, pid) {
	return sprintf("\"execname\":\"%s\",\"pid\":%d,\"actor.execname\":\"%s\",\"actor.pid\":%d", name, pid, name, pid)
}

BEGIN {
	print "{\"@kind\":\"recording\",\"version\":1}"
	boot("a")
	for (now = 10; now <= 86400; now += 10) {
		is_slow = now > 11400 && now <= 12000
		fact("pressure", sprintf("\"ms\":10000,\"busy\":%d,\"cpu\":%d,\"io\":%d",
			400 + 300 * sin(now / 9000), now % 70, is_slow ? 900 : 10))
		# A hiccup now and then adds up to much in a day, and is no finding.
		if (is_slow || now % 600 == 0)
			fact("disk_waits", party("db", 70) ",\"disk\":\"sda\",\"count\":1,\"worst\":120000000,\"total\":" \
				(!is_slow ? 120000000 : now == 11700 ? "9000000000" : "4000000000"))
		fact("end")
		if (now % 21600 == 0 && now < 86400)
			fact("death", party("</script><img>", 100 + now / 21600) ",\"signo\":9,\"signal\":\"SIGKILL\"," \
				"\"cause\":\"call\",\"why\":\"by kill(2)\",\"sender\":\"reaper\",\"sender_pid\":9")
		if (now == 72000) {
			now += 3600
			boot("b")
		}
	}
}
