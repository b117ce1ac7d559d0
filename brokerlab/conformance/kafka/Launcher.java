import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.util.Arrays;

/**
 * Runs another class's main method, and halts the JVM once the process that owns it is gone. It then
 * also removes the directory in the property launcher.scratch, as the owner no longer can.
 */
public final class Launcher {
    /** Takes the owner's pid, the class, and the class's arguments. */
    public static void main(String[] args) throws Throwable {
        long owner = Long.parseLong(args[0]);
        Thread watchdog = new Thread(() -> haltWhenOrphaned(owner), "watchdog");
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

    private static void haltWhenOrphaned(long owner) {
        try {
            while (descendsFrom(ProcessHandle.current(), owner)) {
                Thread.sleep(250);
            }
        } catch (InterruptedException e) {
            return;
        }
        String scratch = System.getProperty("launcher.scratch");
        if (scratch != null) {
            remove(new File(scratch));
        }
        Runtime.getRuntime().halt(1);
    }

    private static void remove(File file) {
        File[] children = Files.isSymbolicLink(file.toPath()) ? null : file.listFiles();
        if (children != null) {
            Arrays.stream(children).forEach(Launcher::remove);
        }
        file.delete();
    }

    private static boolean descendsFrom(ProcessHandle process, long owner) {
        return process.parent().map(p -> p.pid() == owner || descendsFrom(p, owner)).orElse(false);
    }
}
