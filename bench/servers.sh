#!/bin/bash
# Each server has one CPU and its client another. The network namespace is the benchmark's own.

start_server() {
	taskset -c 0 "$@" >/dev/null &
	subject=$!
	sleep 1
}

# The client runs only while the server is asked, so that tracers start quickly.
rest_client() {
	kill -STOP "$client"
}

start_client() {
	taskset -c 1 "$@" >/dev/null &
	client=$!
	# shellcheck disable=SC2034 # for turn
	ask=ask_server
	sleep 1
	rest_client
}

start_nginx() {
	cat >nginx.conf <<-END
		daemon off; master_process off; pid $PWD/nginx.pid; error_log stderr;
		events {}
		http {
			access_log off; keepalive_requests 1000000000;
			server { listen 127.0.0.1:8080; root $PWD; }
		}
	END
	head -c 4096 /dev/zero >index.html
	start_server nginx -e stderr -c "$PWD/nginx.conf"
	start_client wrk -t 1 -c 16 -d 2h http://127.0.0.1:8080/index.html
}

start_redis() {
	start_server redis-server --bind 127.0.0.1 --save ''
	start_client redis-benchmark -n 2000000000 -t get --csv
}

stop_server() {
	kill -KILL "$client" "$subject"
	wait "$client" "$subject" 2>/dev/null || :
}

# Both servers answer each request with one write.
answers() {
	echo "$(awk '$1 == "syscw:" { print $2 }' "/proc/$subject/io") $EPOCHREALTIME"
}

# Prints the nanoseconds per request, over $seconds.
ask_server() {
	kill -CONT "$client"
	sleep 0.03
	# shellcheck disable=SC2154 # the row sets it
	echo "$(answers) $(sleep "$seconds" && answers)" | awk '{ print ($4 - $2) * 1e9 / ($3 - $1) }'
	rest_client
}
