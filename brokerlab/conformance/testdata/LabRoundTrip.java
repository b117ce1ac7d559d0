import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Produces one record with each codec, reads them back in a group and prints
 * their values. Arguments: bootstrap servers, topic, SCRAM user, password.
 */
public class LabRoundTrip {
    public static void main(String[] args) throws Exception {
        var codecs = List.of("none", "gzip", "snappy", "lz4", "zstd");
        for (var codec : codecs) {
            var config = connection(args);
            config.put("compression.type", codec);
            try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
                producer.send(new ProducerRecord<>(args[1], codec, codec.repeat(50))).get();
            }
        }
        var config = connection(args);
        config.put("group.id", args[1]);
        config.put("auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(args[1]));
            for (int read = 0; read < codecs.size(); ) {
                for (var record : consumer.poll(Duration.ofMillis(200))) {
                    System.out.println(record.value());
                    read++;
                }
            }
            consumer.commitSync();
        }
    }

    static Properties connection(String[] args) {
        var config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("security.protocol", "SASL_PLAINTEXT");
        config.put("sasl.mechanism", "SCRAM-SHA-512");
        config.put("sasl.jaas.config", "org.apache.kafka.common.security.scram.ScramLoginModule required"
            + " username=\"" + args[2] + "\" password=\"" + args[3] + "\";");
        return config;
    }
}
