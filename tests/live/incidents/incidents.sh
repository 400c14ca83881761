# shellcheck shell=sh disable=SC2034,SC2154,SC2016 # stage shares its variables; inner shells expand
# The incidents of ./stage. Each starts all but its victim, and sets:
#
#   victim      the command that is slow
#   cause       a pattern for "EXECNAME REASON" of the chain's last link
#   open_cause  the same while the wait is open, if that differs
#   through     a pattern for the links on the way, joined by " > "
#   finding     "RULE CULPRIT" of triage's finding, or nothing

await_file() {
	until [ -e "$1" ]; do sleep 0.05; done
}

await_port() {
	until ss -Hltn | grep -q ":$1 "; do sleep 0.05; done
}

# actor NAME ROLE ARG...: runs a role of actors.py under that process name.
actor() {
	[ -e "$1" ] || ln -s /usr/bin/python3 "$1"
	name=$1
	shift
	"./$name" "$here/actors.py" "$@"
}

as_victim() {
	ln -s /usr/bin/python3 victim
	victim="./victim $here/actors.py $*"
}

# Proxies /slow to port 8000, and /other to port 8001.
start_nginx() {
	cat >nginx.conf <<-END
		daemon off; master_process off; pid $PWD/nginx.pid; error_log stderr crit;
		events {}
		http {
			access_log off; client_body_temp_path $PWD; proxy_temp_path $PWD;
			fastcgi_temp_path $PWD; uwsgi_temp_path $PWD; scgi_temp_path $PWD;
			server {
				listen 127.0.0.1:8080;
				location /slow { proxy_pass http://127.0.0.1:8000; }
				location /other { proxy_pass http://127.0.0.1:8001; }
				location /quick { return 200; }
			}
		}
	END
	nginx -e stderr -c "$PWD/nginx.conf" &
	await_port 8080
}

start_postgres() {
	PATH=$(find /usr/lib/postgresql -name bin | sort | tail -n 1):$PATH
	export PGHOST="$PWD" PGUSER=postgres
	set -- setpriv --reuid postgres --regid postgres --clear-groups
	"$@" initdb -N data
	"$@" pg_ctl -D data -o "-k $PWD -h 127.0.0.1 -c fsync=off -c autovacuum=off" -l pg.log start
	psql -c 'create table orders as select 1 as id'
}

start_redis() {
	redis-server --bind 127.0.0.1 --save '' --enable-debug-command yes &
	redis=$!
	await_port 6379
}

proxied_app() {
	actor culprit serve 8000 linger &
	await_port 8000
	start_nginx
	victim='curl -s localhost:8080/slow' cause='culprit timer' finding='stalled culprit'
	through='curl reply > nginx reply'
}

# The same event loop has quick clients, and one whose request is stuck somewhere else.
shared_proxy() {
	proxied_app
	actor bystander serve 8001 long_poll &
	await_port 8001
	curl -s localhost:8080/other &
	actor chatter chatter http://localhost:8080/quick &
	sleep 0.5
}

row_lock() {
	start_postgres
	actor culprit hold_row | psql &
	until psql -Atc 'select state from pg_stat_activity' | grep -q 'in trans'; do sleep 0.05; done
	actor app serve 8000 update_row &
	await_port 8000
	start_nginx
	victim='curl -s localhost:8080/slow' cause='culprit timer' open_cause='postgres events'
	through='curl reply > nginx reply > app .* > psql reply > postgres events'
	finding='stalled postgres' settle=2
}

slow_query() {
	start_postgres
	touch lingering
	victim="psql -h 127.0.0.1 -c 'select pg_sleep($LINGER)'"
	cause='postgres timer' open_cause='postgres events' through='psql reply'
}

blocked_redis() {
	start_redis
	cat >blocked <<-'END'
		redis-cli debug sleep "$LINGER" &
		until [ "$LINGER" = 0 ] || grep -q nanosleep "/proc/$1/wchan"; do :; done
		touch lingering
		exec redis-cli ping
	END
	victim="sh blocked $redis" cause='redis-server timer' through='redis-cli reply'
	finding='stalled redis-server'
}

stopped_server() {
	start_redis
	kill -STOP "$redis"
	{ actor culprit linger && kill -CONT "$redis"; } &
	victim='redis-cli ping' cause='redis-server stopped' finding='stalled redis-server'
}

sqlite_busy() {
	sqlite3 db 'create table t (x)'
	actor culprit hold_database &
	await_file held
	victim="sqlite3 -cmd '.timeout 600000' db 'insert into t values (1)'"
	cause='culprit timer' through='sqlite3 lock-retry' finding='stalled culprit'
}

file_lock() {
	ln -s /usr/bin/python3 culprit
	flock lock sh -c "touch held; exec ./culprit $here/actors.py linger" &
	await_file held
	victim='flock lock true' cause='culprit timer' through='flock file-lock'
	finding='blocked flock'
}

script_retries() {
	file_lock
	victim="sh -c 'until flock -n lock true; do sleep 0.2; done'" through='^sh lock-retry'
	finding='stalled culprit'
}

full_pipe() {
	mkfifo fifo
	actor culprit read_late <fifo &
	victim='head -c 1000000 /dev/zero >fifo' cause='culprit timer' through='head pipe-write'
	finding='stalled culprit'
}

pipe_held_open() {
	ln -s /usr/bin/python3 culprit
	victim="sh -c 'answer=\$(./culprit $here/actors.py linger & echo started)'"
	cause='culprit timer' through='sh pipe-read'
}

# The short targets end first, and the long one is the critical path.
parallel_make() {
	ln -s /usr/bin/python3 culprit
	printf 'all: slow a b c\nslow:\n\t./culprit %s linger\na b c:\n\tsleep 0.3\n' \
		"$here/actors.py" >Makefile
	victim='make -j2' cause='culprit timer' through='^make'
	[ "$mode" != healthy ] || victim='make slow'
}

git_hook() {
	ln -s /usr/bin/python3 culprit
	git init -q .
	printf '#!/bin/sh\n./culprit %s linger\n' "$here/actors.py" >.git/hooks/pre-commit
	chmod +x .git/hooks/pre-commit
	victim='git -c user.name=a -c user.email=a@b commit -q --allow-empty -m x'
	cause='culprit timer' through='^git child'
}

node_backend() {
	actor culprit serve 8000 linger &
	node -e 'const http = require("http");
		http.createServer((_, out) => http.get("http://127.0.0.1:8000", r => r.pipe(out)))
		    .listen(8080, "127.0.0.1")' &
	await_port 8000
	await_port 8080
	victim='curl -s localhost:8080' cause='culprit timer' through='curl reply > node reply'
	finding='stalled culprit'
}

# This client's request sits on a timer, while another's waits for a back end.
node_timer() {
	actor bystander serve 8001 long_poll &
	node -e 'const http = require("http");
		http.createServer((asked, out) => asked.url == "/other" ?
			http.get("http://127.0.0.1:8001", r => r.pipe(out)) :
			(require("fs").writeFileSync("lingering", ""),
			 setTimeout(() => out.end(), process.env.LINGER * 1000)))
		    .listen(8080, "127.0.0.1")' &
	await_port 8001
	await_port 8080
	sh -c 'until [ -e lingering ]; do sleep 0.05; done; sleep 0.3; exec curl -s localhost:8080/other' &
	victim='curl -s localhost:8080' cause='node (timer|events)' through='^curl reply > node'
}

java_monitor() {
	javac -d . "$here/Monitor.java"
	java -Xshare:auto -cp . Monitor &
	await_port 8000
	victim='curl -s --http0.9 localhost:8000' cause='java timer' open_cause='java futex'
	through='curl reply > java futex' finding='stalled java'
}

python_lock() {
	as_victim contend
	cause='victim timer' open_cause='victim futex' through='^victim futex'
	finding='standoff null' settle=2
}

# Both workers of the server wait for the back end, and the victim's request waits for a worker.
used_up_pool() {
	actor culprit serve 8001 linger &
	actor app serve_with_pool 8000 http://localhost:8001 &
	await_port 8000
	await_port 8001
	curl -s localhost:8000/held &
	curl -s localhost:8000/held &
	await_file held-2
	victim='curl -s localhost:8000/quick' cause='culprit timer' through='curl reply > app reply'
	finding='stalled culprit'
}

busy_server() {
	actor culprit serve 8000 spin &
	await_port 8000
	victim='curl -s localhost:8000' cause='culprit (running|cpu)' finding='stalled culprit'
}

datagram() {
	actor culprit answer_datagram &
	await_file held
	as_victim ask_datagram
	cause='culprit timer' through='^victim reply'
}

semaphore() {
	actor culprit hold_semaphore &
	await_file held
	as_victim take_semaphore
	cause='culprit timer' open_cause='victim semaphore' through='^victim semaphore'
}

terminal() {
	ln -s /usr/bin/python3 culprit
	as_victim read_terminal
	cause='culprit timer' through='^victim terminal'
}

# The server has a network and pids of its own, behind a veth and a translated port.
published_port() {
	ip link add outer type veth peer name inner
	ip address add 10.99.0.1/24 dev outer
	ip link set outer up
	ln -s /usr/bin/python3 culprit
	unshare --net --pid --fork sh -c "touch made; until ip link set inner up; do sleep 0.05; done
		ip address add 10.99.0.2/24 dev inner; touch held
		exec ./culprit $here/actors.py serve 8000 linger" &
	container=$!
	await_file made
	ip link set inner netns "$container"
	until nsenter -n -t "$container" ss -Hltn | grep -q :8000; do sleep 0.05; done
	nft 'add table nat; add chain nat out { type nat hook output priority -100; };
		add rule nat out tcp dport 80 dnat to 10.99.0.2:8000'
	victim='curl -s 10.99.0.1' cause='culprit timer' through='^curl reply'
}

fuse() {
	mkdir mount
	actor culprit serve_fuse &
	await_file held
	victim="sh -c 'stat mount/file || :'" cause='culprit timer' through='stat fuse'
	finding='stalled culprit'
}

long_poll() {
	actor bystander serve 8000 long_poll &
	await_port 8000
	touch lingering
	victim='curl -s localhost:8000' cause='bystander (futex|events)'
}
