import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.CRC32;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListConsumerGroupOffsetsSpec;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;

/** For each line of input, reads the lag of all groups and prints nanoseconds, rows and checksum. */
public final class Lag {
    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", args[0]))) {
            while (input.readLine() != null) {
                measure(admin);
            }
        }
    }

    private static void measure(Admin admin) throws Exception {
        long began = System.nanoTime();
        var groups = new HashMap<String, ListConsumerGroupOffsetsSpec>();
        for (var listed : admin.listConsumerGroups().all().get()) {
            groups.put(listed.groupId(), new ListConsumerGroupOffsetsSpec());
        }
        var described = admin.describeConsumerGroups(groups.keySet()).all();
        var commits = admin.listConsumerGroupOffsets(groups).all().get();
        var latest = new HashMap<TopicPartition, OffsetSpec>();
        commits.values().forEach(offsets -> offsets.keySet().forEach(p -> latest.put(p, OffsetSpec.latest())));
        var ends = admin.listOffsets(latest).all().get();
        described.get();
        long elapsed = System.nanoTime() - began;

        long rows = 0, sum = 0;
        for (var group : commits.entrySet()) {
            for (var commit : group.getValue().entrySet()) {
                TopicPartition p = commit.getKey();
                long at = commit.getValue().offset(), end = ends.get(p).offset();
                var crc = new CRC32();
                String line = group.getKey() + " " + p.topic() + " " + p.partition() + " " + at + " " + end + " " + (end - at);
                crc.update(line.getBytes(StandardCharsets.UTF_8));
                rows++;
                sum += crc.getValue();
            }
        }
        System.out.println(elapsed + " " + rows + " " + sum);
    }
}
