/* From records to lines, JSON and tables, with names that the tests make up. */
#include "unit/unit.h"

#include "cli/job.h"
#include "output/output.h"
#include "system/file.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define WHEN (1785750067 * NS_PER_SEC + 123456000)
#define LINE "2026 Aug  3 09:41:07 33.34 web[410]: "
#define WEB_CGROUP 77

static const struct dw_who web = { .pid = 410, .tid = 411, .uid = 33, .gid = 34, .name = "web" };

static const char *args(struct names *n, const struct dw_who *who)
{
	return who->pid == 1 ? "init --\033" : "[other]";
}

static const struct known_cgroup *cgroup(struct names *n, uint64_t id)
{
	static struct known_cgroup host, shop = { .path = "/shop",
						  .is_container = true,
						  .container = { "docker", "3f4e", "shop" } };

	return id == WEB_CGROUP ? &shop : &host;
}

static void add_frames(struct stack *s, const char *bytes, size_t length, unsigned depth)
{
	s->is_asked_for = true;
	if (length) {
		buf_add(&s->user, bytes, length);
		buf_add_char(&s->user, '\0');
	}
}

static void add_symbol(struct buf *out, uint64_t address)
{
	buf_printf(out, "symbol_%" PRIu64, address);
}

static const volatile __u64 *collect_nothing(struct aggs *all)
{
	static const __u64 no_drops[DW_MAX_AGGREGATIONS];

	return no_drops;
}

static struct job job;
static struct output out;

/* Compiles a command line, and opens an output for it as a watch would. */
static void start(const char *const *words)
{
	static struct names names = { args, cgroup, add_frames, .add_symbol = add_symbol };
	static const volatile sig_atomic_t never;
	char *argv[16] = { "dwatch" };
	struct diag why = { 0 };

	setenv("TZ", "UTC", 1);
	tzset();
	job = (struct job){ 0 };
	job_init(&job);
	for (size_t i = 0; words[i]; i++)
		argv[i + 1] = (char *)words[i];
	if (options_parse(&job.arena, argv, &job.options, &why) == 0 &&
	    job_request(&job, &why) == 0)
		job_compile(&job, 0, &why);
	assert_string_equal(why.text, "");
	out = (struct output){ .program = &job.program,
			       .filters = &job.filters,
			       .names = &names,
			       .layout = job.settings.layout,
			       .sink = { .give_up = &never },
			       .json = job.options.json,
			       .colour = job.options.colour,
			       .limit = job.count_limit,
			       .aggs = { .collect = collect_nothing, .most_bytes = 1 << 20 } };
	assert_int_equal(output_open(&out, NULL, NULL, &why), 0);
	out.sink.fd = memfd_create("output", 0);
	out.wall_offset = 0;
}

/* What has been written. It lasts until the next call. */
static const char *finish(void)
{
	static struct buf text;
	struct diag why = { 0 };

	text.length = 0;
	output_flush(&out);
	lseek(out.sink.fd, 0, SEEK_SET);
	file_read_fd(out.sink.fd, 1 << 20, &text);
	assert_int_equal(output_close(&out, &why), 0);
	job_free(&job);
	return buf_text(&text);
}

/* Bytes that are neither a number nor text are a stack's one frame, or else the ancestors. */
static void add_item(struct buf *to, const struct action *a, const struct item *item,
		     const char *value)
{
	static const struct dw_who init = { .pid = 1 }, nobody;
	bool is_family = a->kind == ACTION_ANCESTRY;

	if (type_is_scalar(item->type)) {
		buf_add(to, &(int64_t){ strtoll(value, NULL, 0) }, sizeof(int64_t));
	} else if (item->type == &type_args) { /* empty if the hook could not read it */
		buf_add(to, value, strlen(value) + 1);
		buf_add(to, *value ? &nobody : &init, sizeof(init));
	} else if (type_is_text(item->type)) {
		buf_add(to, value, strlen(value) + 1);
	} else {
		uint32_t size = (uint32_t)(is_family ? sizeof(init) : strlen(value));

		buf_add(to, &size, sizeof(size));
		buf_add(to, is_family ? (const void *)&init : value, size);
	}
}

/* Hands on a record of the program's last clause, with these values in turn. The last `missing`
 * bytes are left out. */
static void feed_cut(struct dw_who actor, const char *const *values, size_t missing)
{
	CLEANUP(buf_free) struct buf bytes = { 0 };
	const struct clause *c = job.program.clauses.at[job.program.clauses.count - 1];
	struct dw_record head = {
		{ WHEN, 0, (uint16_t)c->number, (uint16_t)c->class->probes.at[0]->id }, actor
	};

	buf_add(&bytes, &head, sizeof(head));
	vec_each(a, &job.program.actions) {
		buf_add(&bytes, &(uint16_t){ (uint16_t)(a - job.program.actions.at) }, 2);
		vec_each(item, &a->items)
			if (!item->constant)
				add_item(&bytes, a, item, *values ? *values++ : "");
	}
	assert_null(*values);

	size_t length = bytes.length - missing;
	struct dw_record *exact = memcpy(xcalloc(1, length), bytes.data, length);

	exact->header.length = (uint32_t)length;
	output_record(&out, exact);
	free(exact);
}

#define feed(...) feed_cut(web, WORDS(__VA_ARGS__), 0)
#define PRINTS_TEXT "-E", "printf(\"%s\", copyinstr(arg0))", "chdir"

TEST(a_line_has_its_date_its_tag_and_its_details)
{
	start(WORDS("-F", "-E", "printf(\"%5d|%-4x|%s\", (int)arg0, arg1, duration(arg2))",
		    "read"));
	feed("-7", "255", "214038999");
	assert_string_equal(finish(), LINE "-> syscall:linux:read:entry    -7|ff  |214.038 ms\n");
}

TEST(traced_text_stays_text)
{
	struct dw_who hostile = web;

	strcpy(hostile.name, "a\nb");
	start(WORDS(PRINTS_TEXT));
	feed_cut(hostile, WORDS("\033[2J\\\xff\n"), 0);
	assert_string_equal(finish(),
			    "2026 Aug  3 09:41:07 33.34 a\\nb[410]: \\x1b[2J\\\\\\xff\\n\n");
}

TEST(json_has_the_keys_of_an_event_and_its_container)
{
	struct dw_who contained = web;

	contained.cgroup = WEB_CGROUP;
	contained.pidns = 4026532001;
	start(WORDS("--json", PRINTS_TEXT));
	feed("\"a\"");
	feed_cut(contained, WORDS("b"), 0);

#define HEAD                                                                                       \
	"{\"type\":\"event\",\"time\":\"2026-08-03T09:41:07.123456Z\",\"profile\":null,"           \
	"\"probe\":\"syscall:linux:chdir:entry\",\"uid\":33,\"gid\":34,\"execname\":\"web\","      \
	"\"pid\":410,\"tid\":411,"
	assert_string_equal(finish(),
			    HEAD "\"details\":\"\\\"a\\\"\",\"fields\":{}}\n" HEAD
				 "\"details\":\"b\",\"fields\":{},\"container\":{"
				 "\"runtime\":\"docker\",\"id\":\"3f4e\",\"name\":\"shop\","
				 "\"cgroup\":\"/shop\",\"jid\":4026532001}}\n");
}

TEST(filters_come_before_the_count)
{
	struct dw_who other = web;

	other.pid = 4100;
	start(WORDS("-z", "^/etc", "-p", "41.", "-N", "2", PRINTS_TEXT));
	feed("/usr/etc");
	feed_cut(other, WORDS("/etc/other"), 0);
	feed("/etc/1");
	assert_false(output_is_done(&out));
	feed("/etc/2");
	feed("/etc/3");
	assert_true(output_is_done(&out));
	assert_string_equal(finish(), LINE "/etc/1\n" LINE "/etc/2\n");
}

TEST(colour_marks_the_date_and_each_match)
{
	start(WORDS("-y", "-r", "o+", PRINTS_TEXT));
	feed("foo.o");
	assert_string_equal(finish(), "\033[32m2026 Aug  3 09:41:07\033[39m 33.34 web[410]: "
				      "f\033[31;1moo\033[39;22m.\033[31;1mo\033[39;22m\n");
}

TEST(a_command_line_that_the_hook_could_not_read_is_asked_for)
{
	start(WORDS("chdir"));
	feed("web -v");
	feed("");
	assert_string_equal(finish(), LINE "web -v\n" LINE "init --\\x1b\n");
}

TEST(ancestors_make_a_tree)
{
	start(WORDS("-R", PRINTS_TEXT));
	feed("/srv", "web -v", "");
	assert_string_equal(finish(), LINE "/srv\n -+= 00001 0.0 init --\\x1b\n"
					   "  \\-+= 00410 33.34 web -v\n");
}

TEST(frames_follow_their_event_and_can_be_searched)
{
	start(WORDS("--stack", "-r", "wanted", PRINTS_TEXT));
	feed("/a", "", "other");
	feed("/b", "", "wanted\n");
	assert_string_equal(finish(), LINE "/b\n    user    wanted\\n\n");
}

TEST(a_record_that_ends_early_reads_as_zeroes)
{
	start(WORDS("-E", "printf(\"%s|%d\", copyinstr(arg0), arg1)", "chdir"));
	feed_cut(web, WORDS("abc", "5"), 1);
	feed_cut(web, WORDS("abc", "5"), sizeof(int64_t) + 1);
	assert_string_equal(finish(), LINE "abc|0\n" LINE "|0\n");
}

static void add_row(uint64_t key, uint64_t count)
{
	aggs_add(&out.aggs, job.program.aggregations.at[0], (const char *)&key, 0, &count, false);
}

TEST(rows_with_one_key_merge_and_print_by_rising_value)
{
	start(WORDS("-E", "@n[arg0] = count(); printa(\"%a=%@d;\", @n)", "chdir"));
	add_row(1, 5);
	add_row(2, 7);
	add_row(1, 4);
	feed(NULL);
	assert_string_equal(finish(), LINE "symbol_2=7;symbol_1=9;\n");
}

TEST(json_counts_lost_events)
{
	start(WORDS("--json", "chdir"));
	output_lost(&out, 12);

	const char *text = finish();

	assert_true(starts_with(text, "{\"type\":\"lost\""));
	assert_contains(text, "Z\",\"count\":12}\n");
}
