/* ran_brief, at cpu:::ran. */
inline int BRIEF_THREAD = 1;
inline int BRIEF_PROCESS = 2;

/* sample_mode, at cpu:::sample. */
inline int SAMPLE_USER = 0;
inline int SAMPLE_KERNEL = 1;
inline int SAMPLE_INTERRUPT = 2;

/* What a runtime keeps a thread of this name for: "collector" or "compiler". */
inline string thread_role[string name] =
	index(name, "GC Thread#") == 0 || index(name, "G1 ") == 0 ||
	index(name, "GC task thread") == 0 || index(name, "Shenandoah") == 0 ||
	index(name, "ZWorker") == 0 || index(name, "ZDriver") == 0 ||
	index(name, "XWorker") == 0 || name == "VM Thread" ||
	name == ".NET Server GC" || name == ".NET BGC" ? "collector" :
	index(name, "C1 CompilerThre") == 0 ||
	index(name, "C2 CompilerThre") == 0 ||
	index(name, ".NET Tiered") == 0 ? "compiler" : "";
