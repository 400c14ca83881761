"""chain.py HOW - does one thing from known functions, and prints what it knows of that."""
import functools, gc, os, queue, sys, threading, time


def tell_frames():
    """Prints the caller's frames as the interpreter itself has them."""
    frame, lines = sys._getframe(1), []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        lines.append("%s (%s:%d)\n" % (name, code.co_filename, frame.f_lineno))
        frame = frame.f_back
    with open("truth", "w", encoding="utf-8") as truth:
        truth.writelines(lines)
    return 0


class Größe:
    def __init__(self, call):
        call(tell_frames())


def 注文(call):
    yield sorted(
        [1],
        key=lambda _: Größe(call),
    )


def descend(call, levels=3):
    return descend(call, levels - 1) if levels else next(注文(call))


def hot():
    for _ in range(300000):
        pass


def warm():
    for _ in range(100000):
        pass


def share():
    spent = {hot: 0, warm: 0}
    while sum(spent.values()) < 4:
        for function in spent:
            began = time.thread_time()
            function()
            spent[function] += time.thread_time() - began
    with open("truth", "w") as truth:
        print(round(100 * spent[hot] / sum(spent.values())), file=truth)


def hog():
    return pow(3, 1 << 4000000, 1 << 40000 | 1)  # one instruction, so the GIL is never given up


def rest():
    queue.Queue().get()


def starve():
    while True:
        time.sleep(0.01)


def collect():
    kept = [[] for _ in range(300000)]
    while kept:
        gc.collect()


def child():
    """One that ends when this process does."""
    ours, theirs = os.pipe()[::-1]
    pid = os.fork()
    if not pid:
        os.close(ours)
        os.read(theirs, 1)
        os._exit(0)
    return pid


how = sys.argv[1]
if how == "call":
    descend(os.getpgid)
elif how == "sleep":
    threading.Thread(target=descend, args=(functools.partial(os.waitpid, child()),)).start()
elif how == "share":
    share()
elif how == "gil":
    threading.Thread(target=starve).start()
    resting = threading.Thread(target=rest)
    resting.start()
    while sys._current_frames()[resting.ident].f_back.f_code.co_name != "get":
        time.sleep(0.1)
    time.sleep(0.1)
    print("ready", flush=True)
    hog()
elif how == "collect":
    print("ready", flush=True)
    collect()
