// Works at an even pace until its input ends, and grows in the way that its argument names:
// `inflaters`, `buffers`, `objects`, `classes` or `nothing`.
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.zip.*;

public class JavaGrowth {
    static final List<Object> kept = new ArrayList<>();
    static final byte[] message = new byte[256], text = new byte[1000];

    static Inflater unpack() throws DataFormatException {
        Inflater inflater = new Inflater();

        inflater.setInput(message);
        inflater.inflate(text);
        return inflater;
    }

    static void serve() throws DataFormatException {
        unpack().end();
    }

    static void keepInflater() throws DataFormatException {
        kept.add(unpack());
    }

    static void keepBuffer() {
        kept.add(ByteBuffer.allocateDirect(20000));
    }

    static void keepObject() {
        kept.add(new byte[100000]);
    }

    static void keepClass(byte[] code) {
        kept.add(new ClassLoader() {
            final Class<?> loaded = defineClass("JavaWork", code, 0, code.length);
        });
    }

    static void work(String way, byte[] code) throws Exception {
        for (int i = 0; i < 100; i++)
            serve();
        switch (way) {
        case "inflaters" -> keepInflater();
        case "buffers" -> keepBuffer();
        case "objects" -> keepObject();
        case "classes" -> keepClass(code);
        }
    }

    public static void main(String[] arguments) throws Exception {
        InputStream file = JavaGrowth.class.getResourceAsStream("JavaWork.class");
        byte[] code = file.readAllBytes();
        Deflater deflater = new Deflater();
        Thread worker = new Thread(() -> {
            try {
                for (; true; Thread.sleep(20))
                    work(arguments[0], code);
            } catch (Exception error) {
                throw new AssertionError(error);
            }
        });

        deflater.setInput(new byte[3 * text.length]);
        deflater.finish();
        deflater.deflate(message);
        worker.setDaemon(true);
        worker.start();
        Harness.awaitTest();
    }
}
