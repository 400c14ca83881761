/* What rules and analyses read from the frames in a fact. */
#include "unit/unit.h"

#include "fact/frames.h"
#include "system/symbols/jit_names.h"

#define LIBC(function) function "\t\tlibc.so.6\n"
#define OWN(function) function "\t\tapp\n"
#define JVM(function) function "\t\tlibjvm.so\n"
#define SCRIPT(function, place) function "\t" place "\t[python]\n"
#define STDLIB(function, place) SCRIPT(function, "/usr/lib/python3.11/" place)
#define PYTHON_LOCK "PyThread_acquire_lock_timed\t\tpython3.11\n"

static const struct stack_case {
	const char *frames, *path, *role;
} stacks[] = {
	{ "", "", "" },
	{ "...\n", "", "" },
	{ LIBC("read") OWN("fill") OWN("serve") OWN("loop") OWN("main"), "fill < serve < loop",
	  "" },
	{ LIBC("read") LIBC("_IO_getline") "...\n", "read < _IO_getline", "" },
	{ OWN("sort") OWN("sort") OWN("app+0x20") LIBC("qsort") OWN("main"), "sort < main", "" },
	{ LIBC("read") OWN("app+0x20") LIBC("__libc_start_main") OWN("_start"), "app+0x20", "" },
	{ OWN("whole") "cut sh", "whole", "" },
	{ LIBC("__lll_lock_wait") LIBC("pthread_mutex_lock") OWN("pay"), "pay", "lock" },
	{ LIBC("pthread_cond_wait") OWN("take"), "take", "" },
	{ OWN("on_signal") LIBC("pthread_mutex_lock") OWN("pay"), "on_signal < pay", "" },
	{ LIBC("syscall") OWN("std::sys::sync::mutex::futex::Mutex::lock_contended")
		  OWN("app::pay"),
	  "app::pay", "lock" },
	{ OWN("runtime.scanobject") OWN("runtime.gcDrain"), "runtime.scanobject < runtime.gcDrain",
	  "collector" },
	{ LIBC("pthread_mutex_lock") JVM("libjvm.so+0x10")
		  JVM("CompileBroker::compiler_thread_loop"),
	  "CompileBroker::compiler_thread_loop", "compiler" },
	{ LIBC("poll") "PQgetResult\t\tlibpq.so.5\n" STDLIB("execute", "site-packages/db.py:9")
		  SCRIPT("place_order", "/srv/orders.py:41") SCRIPT("main", "/srv/app.py:7"),
	  "place_order (orders.py:41) < main", "" },
	{ LIBC("sem_wait") STDLIB("Condition.wait", "threading.py:320")
		  STDLIB("Queue.get", "queue.py:171") SCRIPT("work", "w.py:3"),
	  "work (w.py:3)", "idle" },
	{ NOTE_AWAITS_GIL "\n" STDLIB("Queue.get", "queue.py:171"), "Queue.get (queue.py:171)",
	  "gil" },
	{ PYTHON_LOCK SCRIPT("read", "w.py:3"), "read (w.py:3)", "lock" },
	{ PYTHON_LOCK STDLIB("wait", "threading.py:3") SCRIPT("f", "w.py:3"), "f (w.py:3)", "" },
	{ PYTHON_LOCK "_PyEval_EvalFrameDefault\t\tpython3.8\n",
	  "PyThread_acquire_lock_timed < _PyEval_EvalFrameDefault", "" },
	{ STDLIB("readinto", "socket.py:7") STDLIB("get", "site-packages/web.py:2")
		  STDLIB("_worker", "concurrent/futures/thread.py:8"),
	  "get (web.py:2)", "" },
	{ "WaitLatch\t\tpostgres\nProcSleep\t\tpostgres\nheap_update\t\tpostgres\n",
	  "ProcSleep < heap_update", "lock" },
	{ OWN("__libc_read") OWN("read") OWN("fill"), "fill", "" },
	{ NOTE_HOLDS_GIL "\n" SCRIPT("work", "w.py:3"), "work (w.py:3)", "" },
};

TEST(a_stack_gives_the_programs_own_path_and_the_runtimes_role)
{
	each_row(row, stacks) {
		CLEANUP(buf_free) struct buf path = { 0 };

		frames_add_path(&path, row->frames, 3);
		assert_string_equal(buf_text(&path), row->path);
		assert_string_equal(frames_role(row->frames), row->role);
	}
}

TEST(a_name_cannot_add_fields_or_frames)
{
	CLEANUP(buf_free) struct buf frames = { 0 };
	struct named_frame f;

	frames_add(&frames, "a\tb\n" NOTE_HOLDS_GIL, "x\n", "app");

	const char *at = buf_text(&frames);

	assert_false(frames_have(at, NOTE_HOLDS_GIL));
	assert_true(frames_next(&at, &f));
	assert_string_equal(f.function, "a b " NOTE_HOLDS_GIL);
	assert_string_equal(f.module, "app");
	assert_false(frames_next(&at, &f));
}

TEST(advice_is_the_note_that_is_not_about_the_thread)
{
	CLEANUP(buf_free) struct buf advice = { 0 };

	frames_add_advice(&advice, NOTE_HOLDS_GIL "\n" OWN("main") "...\n");
	assert_string_equal(buf_text(&advice), "");
	frames_add_advice(&advice, NOTE_HOLDS_GIL "\nuse a flag\n" OWN("main"));
	assert_string_equal(buf_text(&advice), "use a flag");
}

TEST(a_perf_map_gives_the_latest_name_of_an_address)
{
	static const struct {
		uint64_t address;
		const char *function, *place;
	} names[] = {
		{ 0x1000, "old", "/a.js:1" }, { 0x1010, "get x", "/my app/a.js:3" },
		{ 0x1020, "old", "/a.js:1" }, { 0x2000, "(anonymous)", "node:fs:9" },
		{ 0x3000, "a.B$C.run", "" },  { 0x4000, "StubRoutines (1)", "" },
	};
	char lines[] = "1000 40 JS:~old /a.js:1:2\n"
		       "1010 10 LazyCompile:*get x /my app/a.js:3:14\n"
		       "2000 1 JS:^ node:fs:9:1\n"
		       "0x3000 0x8 int[] a.B$C.run(long, int)\n"
		       "4000 8 StubRoutines (1)\n"
		       "5000 no size\n"
		       "6000 8 a line that is still being writ";
	CLEANUP(jit_names_free) struct jit_names map = { 0 };

	jit_names_add(&map, lines, strlen(lines));
	each_row(row, names) {
		CLEANUP(buf_free) struct buf function = { 0 };
		CLEANUP(buf_free) struct buf place = { 0 };

		jit_name_split(jit_names_find(&map, row->address), &function, &place);
		assert_string_equal(buf_text(&function), row->function);
		assert_string_equal(buf_text(&place), row->place);
	}
	assert_null(jit_names_find(&map, 0x1040));
	assert_null(jit_names_find(&map, 0x5000));
	assert_null(jit_names_find(&map, 0x6000));
}
