/** Says that it runs, and then stays for longer than a test waits for it to go. */
public final class Sleeper {
    public static void main(String[] args) throws InterruptedException {
        System.out.println("asleep");
        Thread.sleep(120_000);
    }
}
