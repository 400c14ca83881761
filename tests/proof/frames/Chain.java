public class Chain {
    static volatile long sum;
    static final Object till = new Object();

    static void hot() {
        for (int i = 0; i < 30000; i++) sum += i;
    }

    static void serve() {
        hot();
        sum++;
    }

    public static void main(String[] args) {
        synchronized (till) {
            new Thread(() -> { synchronized (till) { sum++; } }, "payer").start();
            for (int i = 0; i < 1000; i++) serve();
            System.out.println("ready");
            while (args.length > 0) System.gc();
            for (;;) serve();
        }
    }
}
