"""threads.py HOW - threads that share the GIL and two locks, well or badly, for 5 s."""
import queue, sys, threading, time

orders, stock, work = threading.Lock(), threading.Lock(), queue.Queue()
both_hold = threading.Barrier(2)


def crunch():
    while True:
        sum(range(20000))


def answer():
    while True:
        time.sleep(0.001)


def rest():
    work.get()


def place_order():
    with orders:
        both_hold.wait()
        with stock:
            pass


def restock():
    with stock:
        both_hold.wait()
        with orders:
            pass


for function in {
    "queue": (crunch, answer, answer),
    "alone": (crunch, rest, rest),
    "deadlock": (place_order, restock),
    "idle": (answer, answer, rest, rest),
}[sys.argv[1]]:
    threading.Thread(target=function, name=function.__name__, daemon=True).start()
time.sleep(5)
