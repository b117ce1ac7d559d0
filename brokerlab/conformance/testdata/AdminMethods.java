import java.lang.reflect.Method;
import java.util.TreeSet;
import org.apache.kafka.clients.admin.Admin;

/** Prints the name of each method of Kafka's Admin interface, one a line. */
public class AdminMethods {
    public static void main(String[] args) {
        TreeSet<String> names = new TreeSet<>();
        for (Method method : Admin.class.getMethods()) {
            names.add(method.getName());
        }
        names.forEach(System.out::println);
    }
}
