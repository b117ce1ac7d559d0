import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.ByteBufferAccessor;

/**
 * Reads lines of an API key, a version and a response's body in hexadecimal.
 * It prints each response that the Java client cannot read, and then how many it could.
 */
public class ReadResponses {
    public static void main(String[] args) {
        int read = 0;
        for (String line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
            String[] words = line.split(" ");
            int id = Integer.parseInt(words[0]);
            short version = Short.parseShort(words[1]);
            if (!ApiKeys.hasId(id) || !ApiKeys.forId(id).isVersionSupported(version)) {
                continue;
            }
            var body = new ByteBufferAccessor(ByteBuffer.wrap(HexFormat.of().parseHex(words[2])));
            try {
                ApiKeys.forId(id).messageType.newResponse().read(body, version);
                read++;
            } catch (RuntimeException e) {
                System.out.println(ApiKeys.forId(id) + " v" + version + ": " + e.getMessage());
            }
        }
        System.out.println("read " + read);
    }
}
