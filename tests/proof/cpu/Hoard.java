import java.util.ArrayList;

/* Hoard MB - keeps that much alive, and allocates for 6 s. */
public class Hoard {
	static volatile Object last;

	public static void main(String[] args) {
		ArrayList<long[]> kept = new ArrayList<>();
		long sum = 0;

		for (int i = Integer.parseInt(args[0]) * 16384; i > 0; i--)
			kept.add(new long[6]);
		for (long end = System.nanoTime() + 6_000_000_000L; System.nanoTime() < end;) {
			kept.set((int)Math.floorMod(sum, (long)kept.size()), new long[6]);
			for (int i = 0; i < 200; i++)
				sum = sum * 31 + i;
		}
		last = kept;
	}
}
