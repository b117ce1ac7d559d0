import java.util.ArrayList;
import java.util.List;

/**
 * Formats the storage of several nodes. Takes the cluster id, then for each node its properties file
 * and one more flag, which may be empty.
 */
public final class Format {
    public static void main(String[] args) {
        for (int i = 1; i < args.length; i += 2) {
            List<String> format = new ArrayList<>(List.of("format", "--cluster-id", args[0], "--config", args[i]));
            if (!args[i + 1].isEmpty()) {
                format.add(args[i + 1]);
            }
            int status = kafka.tools.StorageTool.execute(format.toArray(new String[0]), System.out);
            if (status != 0) {
                System.exit(status);
            }
        }
    }
}
