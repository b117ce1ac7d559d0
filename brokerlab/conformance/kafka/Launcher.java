import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;

/** Runs another class's main method, and halts the JVM once its parent process is gone. */
public final class Launcher {
    /** Takes the parent's pid, the class, and the class's arguments. */
    public static void main(String[] args) throws Throwable {
        long parent = Long.parseLong(args[0]);
        Thread watchdog = new Thread(() -> haltWhenOrphaned(parent), "watchdog");
        watchdog.setDaemon(true);
        watchdog.start();
        try {
            Class.forName(args[1])
                .getMethod("main", String[].class)
                .invoke(null, (Object) Arrays.copyOfRange(args, 2, args.length));
        } catch (InvocationTargetException e) {
            e.getCause().printStackTrace();
            System.exit(1);
        }
    }

    private static void haltWhenOrphaned(long parent) {
        try {
            while (ProcessHandle.current().parent().map(p -> p.pid() == parent).orElse(false)) {
                Thread.sleep(250);
            }
        } catch (InterruptedException e) {
            return;
        }
        Runtime.getRuntime().halt(1);
    }
}
