/** Formats the storage of several nodes. Takes the cluster id, then each node's properties file. */
public final class Format {
    public static void main(String[] args) {
        for (int i = 1; i < args.length; i++) {
            String[] format = {"format", "--cluster-id", args[0], "--config", args[i]};
            int status = kafka.tools.StorageTool.execute(format, System.out);
            if (status != 0) {
                System.exit(status);
            }
        }
    }
}
