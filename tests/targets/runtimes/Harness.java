// The Java programs' side of the tests' protocol.
import java.io.IOException;

public class Harness {
    // Says "waiting" and reads a byte. The end of the input lets it go on too.
    static void awaitTest() throws IOException {
        System.out.println("waiting");
        System.in.read();
    }
}
