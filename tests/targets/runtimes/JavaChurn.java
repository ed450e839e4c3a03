// Loads and unloads classes that differ only in their names, so that each gets the addresses of an
// earlier one. The class PluginNNN allocates 70000 + 8 * NNN bytes.
import java.nio.charset.StandardCharsets;
import java.util.function.IntConsumer;

class Plugin000 implements IntConsumer {
    public void accept(int size) {
        JavaChurn.allocate(size);
    }
}

public class JavaChurn extends ClassLoader {
    public static void allocate(int size) {
        JavaStacks.UNSAFE.freeMemory(JavaStacks.UNSAFE.allocateMemory(size));
    }

    static void run(String template, int number) throws Exception {
        String name = "Plugin" + String.valueOf(1000 + number).substring(1);
        byte[] code = template.replace("Plugin000", name).getBytes(StandardCharsets.ISO_8859_1);
        var constructor = new JavaChurn().defineClass(name, code, 0, code.length)
                                         .getDeclaredConstructor();

        constructor.setAccessible(true);
        ((IntConsumer) constructor.newInstance()).accept(70000 + 8 * number);
    }

    public static void main(String[] arguments) throws Exception {
        byte[] template = JavaChurn.class.getResourceAsStream("Plugin000.class").readAllBytes();

        Harness.awaitTest();
        for (int number = 1; number <= 200; number++) {
            run(new String(template, StandardCharsets.ISO_8859_1), number);
            // The last ones stay loaded.
            if (number % 4 == 1)
                System.gc();
        }
        Harness.awaitTest();
    }
}
