import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Copies records from one topic to another in transactions, as a member of a group.
 * Arguments: bootstrap servers, group protocol, group, input topic, output topic.
 * It leaves the group and ends once it has copied the value "stop".
 */
public class GroupMember {
    public static void main(String[] args) {
        Map<String, Object> reading = Map.of(
            "bootstrap.servers", args[0], "group.protocol", args[1], "group.id", args[2],
            "enable.auto.commit", "false", "auto.offset.reset", "earliest", "isolation.level", "read_committed");
        Map<String, Object> writing = Map.of("bootstrap.servers", args[0], "transactional.id", args[2]);
        try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
             var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            consumer.subscribe(List.of(args[3]));
            for (boolean stop = false; !stop; ) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    producer.beginTransaction();
                    producer.send(new ProducerRecord<>(args[4], record.value()));
                    producer.sendOffsetsToTransaction(
                        Map.of(new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(record.offset() + 1)),
                        consumer.groupMetadata());
                    producer.commitTransaction();
                    stop |= record.value().equals("stop");
                }
            }
            consumer.commitSync();
        }
    }
}
