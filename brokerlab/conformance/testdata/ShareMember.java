import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Prints each value that it gets as a member of a share group, with its delivery count.
 * Arguments: bootstrap servers, group, topic.
 * It releases the value "retry" once, accepts all else, and ends after the value "stop".
 */
public class ShareMember {
    public static void main(String[] args) {
        Map<String, Object> configs = Map.of(
            "bootstrap.servers", args[0], "group.id", args[1], "share.acknowledgement.mode", "explicit");
        try (var consumer = new KafkaShareConsumer<>(configs, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[2]));
            for (boolean stop = false; !stop; ) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    short count = record.deliveryCount().orElseThrow();
                    System.out.println(record.value() + "#" + count);
                    boolean retry = record.value().equals("retry") && count == 1;
                    consumer.acknowledge(record, retry ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT);
                    stop |= record.value().equals("stop");
                }
                consumer.commitSync();
            }
        }
    }
}
