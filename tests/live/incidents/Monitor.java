import java.io.File;
import java.net.ServerSocket;
import java.net.Socket;

/** A server whose handler needs a monitor that another thread holds while it sleeps. */
public class Monitor {
	static final Object orders = new Object();
	static volatile boolean isHeld;

	static void hold() {
		synchronized (orders) {
			isHeld = true;
			try {
				while (!new File("go").exists())
					Thread.sleep(50);
				new File("lingering").createNewFile();
				Thread.sleep(1000L * Integer.parseInt(System.getenv("LINGER")));
			} catch (Exception e) {
				throw new IllegalStateException(e);
			}
		}
	}

	public static void main(String[] arguments) throws Exception {
		new Thread(Monitor::hold, "reporter").start();
		while (!isHeld)
			Thread.sleep(10);
		try (ServerSocket server = new ServerSocket(8000); Socket client = server.accept()) {
			client.getInputStream().read(new byte[4096]);
			synchronized (orders) {
				client.getOutputStream().write("done\n".getBytes());
			}
		}
	}
}
