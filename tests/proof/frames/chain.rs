use std::hint::black_box;
use std::sync::{mpsc, Mutex};
use std::thread;

static TILL: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn hot() {
    for i in 0..3_000_000u64 {
        black_box(i);
    }
}

#[inline(never)]
fn serve() {
    hot();
    black_box(0);
}

#[inline(never)]
fn pay() {
    *TILL.lock().unwrap() += 1;
}

#[inline(never)]
fn rest(work: mpsc::Receiver<u64>) {
    black_box(work.recv().unwrap());
}

fn main() {
    let _held = TILL.lock().unwrap();
    let (_sender, work) = mpsc::channel();
    thread::spawn(pay);
    thread::spawn(move || rest(work));
    println!("ready");
    loop {
        serve();
    }
}
