# Writes each case as INTO/N.facts and INTO/N.expected, and lists them in INTO/titles.

function finish(    i, file) {
	if (!number)
		return
	file = into "/" number ".facts"
	print "{\"@kind\":\"recording\",\"version\":1}" >file
	print "{\"@kind\":\"watch\",\"cpus\":2,\"scope\":\"a test\",\"kinds\":\"" kinds "\"}" >file
	for (i = 1; i <= count; i++)
		print facts[i] >file
	print "{\"@kind\":\"end\",\"@time\":10000000000}" >file
	close(file)
	close(into "/" number ".expected")
}

function begin(    title) {
	finish()
	getline kinds <(into "/" profile ".kinds")
	close(into "/" profile ".kinds")
	title = $0
	sub(/^[a-z]+ +/, "", title)
	print ++number, profile, FILENAME ":" FNR ": " title >(into "/titles")
	printf "" >(into "/" number ".expected")
	is_twin = $1 == "but"
}

function add(line) {
	facts[count] = facts[count] line
	if (!is_twin)
		original[count] = facts[count]
}

FNR == 1 { profile = "triage" }
/^# profile: / { profile = $3 }
$1 == "case" { begin(); count = originals = 0; next }
$1 == "but" {
	begin()
	for (count = 0; count < originals; count++)
		facts[count + 1] = original[count + 1]
	next
}
/^\{/ { facts[++count] = ""; originals += !is_twin; add($0); next }
/^ +"/ { add($0); next }

# Of two values with one name, a reader of JSON keeps the later.
$1 == "with" {
	which = $2
	sub(/^with +[0-9]+ +\{/, "")
	sub(/\}$/, "", facts[which])
	facts[which] = facts[which] "," $0
	next
}
/^> / { print substr($0, 3) >(into "/" number ".expected"); next }
/^#/ || /^$/ { next }
{ print FILENAME ":" FNR ": this line has no meaning" >"/dev/stderr"; exit 1 }
END { finish() }
