#!/bin/bash
# Each server has one CPU and its client another. The network namespace is the benchmark's own.

start_server() {
	taskset -c 0 "$@" >/dev/null &
	# shellcheck disable=SC2034 # for start_tracer and the rows
	subject=$!
	sleep 1
}

start_nginx() {
	cat >nginx.conf <<-END
		daemon off; master_process off; pid $PWD/nginx.pid; error_log stderr;
		events {}
		http { access_log off; keepalive_requests 100000000; server { listen 127.0.0.1:8080; root $PWD; } }
	END
	head -c 4096 /dev/zero >index.html
	start_server nginx -e stderr -c "$PWD/nginx.conf"
}

start_redis() {
	start_server redis-server --bind 127.0.0.1 --save ''
}

# Each prints the requests per second.
ask_nginx() {
	taskset -c 1 wrk -t 1 -c 16 -d 1s http://127.0.0.1:8080/index.html | awk '/^Requests.sec/ { print $2 }'
}

ask_redis() {
	taskset -c 1 redis-benchmark -n 80000 -t get --csv | awk -F '"' '/GET/ { print $4 }'
}
