#!/bin/bash
# What the rows measure and report with. Samples are kept in NAME.samples, one to a line.

heading() {
	printf '\n%s\n' "$*"
}

rounds() {
	seq "$ROUNDS"
}

# The one sign of readiness that all tracers give: their probes' descriptors have stopped growing.
await_attached() {
	local before=0 now
	while :; do
		for _ in {1..10}; do
			! grep -q 'INFO Watching\|Process .* attached' tracer.err || return 0
			sleep 0.02
		done
		kill -0 "$1" 2>/dev/null || {
			cat tracer.err >&2
			exit 1
		}
		now=$(find "/proc/$1/fd" -lname '*bpf?link*' -o -lname '*perf_event*' 2>/dev/null | wc -l)
		[ "$now" != "$before" ] || [ "$now" = 0 ] || grep -qx dwatch "/proc/$1/comm" || return 0
		before=$now
	done
}

# start_tracer COMMAND...: sets $tracer and $tracer_ready_ns. A word PID in it stands for $subject.
start_tracer() {
	: >tracer.err
	env --default-signal=INT "${@//PID/${subject:-}}" >tracer.out 2>tracer.err &
	tracer=$!
	await_attached "$tracer"
	# shellcheck disable=SC2034 # for the rows
	tracer_ready_ns=$(cpu_ns "$tracer")
}

# bpftrace can miss the signal, so it is repeated every two seconds.
stop_tracer() {
	while kill -INT "$tracer" 2>/dev/null; do
		for _ in {1..100}; do
			kill -0 "$tracer" 2>/dev/null || break
			sleep 0.02
		done
	done
	wait "$tracer" || :
}

# floor_turn NAME PROGRAM...
floor_turn() {
	# shellcheck disable=SC2154 # bench/run sets it
	turn "$1" floor "$build/bench/floor.bpf.o" PID "${@:2}"
}

# start_load COUNT LOAD ARG...: sets $subject, and has each turn do $count operations.
start_load() {
	count=$1 ask=ask_load
	mkfifo counts timings
	load "${@:2}" <counts >timings &
	subject=$!
	exec 7>counts 8<timings
	rm counts timings
	ask_load >/dev/null
}

ask_load() {
	local ns
	echo "$count" >&7
	read -r ns <&8
	echo "$ns"
}

stop_load() {
	kill "$subject"
	wait "$subject" || :
}

# turn NAME TRACER...: adds a sample of the percentage by which the tracer lengthens an operation.
# $ask prints that time. It is asked just before and after too, and where those two differ the
# machine has changed its speed, so the turn is taken again.
turn() {
	local before traced after
	for _ in 1 2 3 4; do
		before=$($ask)
		start_tracer "${@:2}"
		sleep 1 # the kernel is still freeing what the verifier had
		traced=$($ask)
		${while_traced:-:} "$1"
		stop_tracer
		sleep 0.1 # the kernel frees what the tracer had
		after=$($ask)
		awk "BEGIN { exit ($before - $after) ^ 2 > (0.05 * $after) ^ 2 }" && break
	done
	echo "$after" >>untraced.samples
	calculate "200 * $traced / ($before + $after) - 100" >>"$1.samples"
}

cpu_ns() {
	cat "/proc/$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# Resident memory plus the kernel's maps and programs, in MB. A BPF ring is among the maps, so its
# pages, which the reader maps twice, do not count as resident too.
memory_mb() {
	cat "/proc/$1/status" "/proc/$1/smaps" "/proc/$1"/fdinfo/* 2>/dev/null | awk '
		$1 == "VmRSS:" { resident = $2 }
		/^[0-9a-f]+-/ { is_map = /bpf-map/ }
		$1 == "Rss:" && is_map && $2 > 64 { rings += $2 }
		$1 == "memlock:" { size = $2 }
		$1 == "map_id:" || $1 == "prog_id:" { if (!seen[$0]++) kernel += size; size = 0 }
		END { printf "%.1f\n", (resident - rings) / 1024 + kernel / 1048576 }'
}

# peak_mb COMMAND...: the most that a tracer has, until it has been ready for a while. It runs for
# a millisecond at a time, and is held still for each look.
peak_mb() {
	local looks=200
	[ -p silence ] || mkfifo silence
	: >tracer.out
	env --default-signal=INT "$@" >tracer.out 2>&1 &
	tracer=$!
	while [ $looks -gt 0 ] && kill -STOP "$tracer"; do
		memory_mb "$tracer"
		! grep -q 'INFO Watching\|^Attached' tracer.out || looks=$((looks - 1))
		kill -CONT "$tracer"
		read -r -t 0.001 <>silence || :
	done | sort -g | tail -n 1
	stop_tracer
}

calculate() {
	awk "BEGIN { printf \"%.3f\\n\", $* }"
}

# quantile NAME FRACTION
quantile() {
	sort -g "$1.samples" | awk -v q="$2" '{ all[NR] = $1 } END { print all[int((NR - 1) * q + 1.5)] }'
}

median() {
	quantile "$1" 0.5
}

# The highest median of these.
highest() {
	for name; do median "$name"; done | sort -g | tail -n 1
}

# added NAME: the nanoseconds that a tracer adds.
added() {
	calculate "$(median "$1") / 100 * $(median untraced)"
}

# lost NAME: the percentage of its operations per second that a tracer costs.
lost() {
	calculate "100 - 1e4 / (100 + $(median "$1"))"
}

# compare NAME PEER AT_MOST
compare() {
	local own peer
	own=$(added "$1") peer=$(added "$2")
	if awk "BEGIN { exit $peer <= 0 }"; then
		target "$1 adds ${own%.*} ns, $2 ${peer%.*}" "$own / $peer" "$3"
	else
		echo "  => $1 adds ${own%.*} ns; there is no ratio, as the cost of $2 is lost in the noise"
	fi
}

# show UNIT NAME...
show() {
	local unit=$1 name
	for name in "${@:2}"; do
		printf '  %-28s %12.2f %s' "$name" "$(median "$name")" "$unit"
		[ "$(wc -l <"$name.samples")" = 1 ] ||
			printf '  ± %.2f' "$(calculate "($(quantile "$name" 0.75) - $(quantile "$name" 0.25)) / 2")"
		echo
	done
}

show_turns() {
	show ns untraced
	show '% more' "$@"
}

# target WHAT EXPRESSION AT_MOST
target() {
	awk -v what="$1" -v value="$(calculate "$2")" -v most="$3" 'BEGIN {
		printf "  => %-52s %8.2f  (at most %s: %s)\n", what, value, most,
			value <= most ? "met" : "MISSED" }'
}

# The profile to run for each of the twelve questions.
questions() {
	echo slow lock namei-enoent priv proc-signal-fatal coredump hang dtmalloc-top jail \
		tcp-retransmit sched-latency io-slow
}
