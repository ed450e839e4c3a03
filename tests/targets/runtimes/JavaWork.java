// Uses the CPU in many ways, each under a method of its own, while another thread sleeps. The
// argument is the number of milliseconds. It prints the rounds that it has made in each second.
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;
import java.util.zip.*;
import javax.crypto.Cipher;
import javax.crypto.spec.*;

public class JavaWork {
    static final byte[] data = new byte[16384], copy = new byte[data.length + 64];
    static final BigInteger large = BigInteger.ONE.shiftLeft(2000).subtract(BigInteger.TEN);
    static final IntUnaryOperator[] steps = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x >> 1};
    static long sum;

    // Most of the time goes to prologues and epilogues.
    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void calls() {
        sum += fibonacci(24);
    }

    static void dispatch() {
        for (int i = 0; i < 30000; i++)
            sum += steps[i % steps.length].applyAsInt(i);
    }

    static void objects() {
        Map<String, List<Integer>> lists = new HashMap<>();

        for (int i = 0; i < 2000; i++)
            lists.computeIfAbsent("key " + i % 300, key -> new ArrayList<>()).add(i);
        sum += lists.keySet().stream().sorted().mapToInt(key -> key.indexOf("29")).sum();
    }

    // The JVM has stubs of its own for these.
    static void intrinsics() throws Exception {
        Cipher cipher = Cipher.getInstance("AES/CTR/NoPadding");
        Checksum[] checksums = {new CRC32(), new CRC32C(), new Adler32()};

        for (String name : List.of("MD5", "SHA-1", "SHA-256", "SHA-512"))
            sum += MessageDigest.getInstance(name).digest(data)[0];
        for (Checksum checksum : checksums)
            checksum.update(data);
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(data, 0, 16, "AES"),
                    new IvParameterSpec(data, 0, 16));
        sum += cipher.doFinal(data, 0, data.length, copy) + Base64.getEncoder().encode(data)[0];
        for (int i = 0; i < 40; i++) {
            System.arraycopy(data, 0, copy, i, data.length);
            sum += large.multiply(large.shiftRight(i)).bitLength();
        }
        for (int i = 1; i < 500; i++)
            sum += Math.sin(i) + Math.pow(i, 0.3) + Math.log(i) + Math.exp(1.0 / i);
    }

    static void nativeCalls() {
        Deflater deflater = new Deflater();

        deflater.setInput(data, 0, 4096);
        deflater.finish();
        sum += deflater.deflate(copy) + ByteBuffer.allocateDirect(64).capacity();
        deflater.end();
    }

    static void exceptions() {
        for (int i = 0; i < 20; i++) {
            try {
                sum += Integer.parseInt("x" + i);
            } catch (NumberFormatException expected) {
                sum++;
            }
        }
    }

    static void round() throws Exception {
        calls();
        dispatch();
        objects();
        intrinsics();
        nativeCalls();
        exceptions();
    }

    static void doze() {
        while (true)
            LockSupport.park();
    }

    public static void main(String[] arguments) throws Exception {
        Thread sleeper = new Thread(JavaWork::doze, "sleeper");

        new Random(1).nextBytes(data);
        sleeper.setDaemon(true);
        sleeper.start();
        while (sleeper.getState() != Thread.State.WAITING)
            Thread.sleep(1);
        round();
        Harness.awaitTest();
        for (long left = Long.parseLong(arguments[0]); left > 0; left -= 1000) {
            long end = System.nanoTime() + Math.min(left, 1000) * 1000000, rounds = 0;

            for (; System.nanoTime() < end; rounds++)
                round();
            System.out.println("rounds " + rounds);
        }
        Harness.awaitTest();
    }
}
