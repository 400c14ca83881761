#!/bin/sh
# For the tests that are scripts: counts their checks as the runner counts its cases.

passed=0 failed=0 skipped=0

# check TITLE COMMAND...: the command prints what is wrong.
check() {
	title=$1
	shift
	if wrong=$("$@" 2>&1 </dev/null) && [ -z "$wrong" ]; then
		passed=$((passed + 1))
	else
		printf 'FAIL %s\n%s\n' "$title" "$wrong"
		failed=$((failed + 1))
	fi
}

skip() {
	echo "skip $1"
	skipped=$((skipped + 1))
}

totals() {
	echo "$passed passed, $failed failed, $skipped skipped"
}
