// Allocates native memory through many kinds of frame, and prints how often it did so from each of
// its own stack traces, as folded stacks with lines. The argument is the number of rounds.
import java.lang.invoke.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.function.*;

public class JavaStacks {
    static final int SIZE = 70008;
    static final sun.misc.Unsafe UNSAFE = unsafe();
    static final Map<List<StackTraceElement>, Integer> counts = new HashMap<>();

    static sun.misc.Unsafe unsafe() {
        try {
            Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            return (sun.misc.Unsafe) field.get(null);
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    static synchronized int note(Throwable here) {
        counts.merge(List.of(here.getStackTrace()), 1, Integer::sum);
        return SIZE;
    }

    static void allocate() {
        UNSAFE.freeMemory(UNSAFE.allocateMemory(note(new Throwable())));
    }

    interface Shape { void draw(); }
    static class Circle implements Shape { public void draw() { allocate(); } }
    static class Square implements Shape { public void draw() { inlined(1); } }
    static class Star implements Shape { public synchronized void draw() { recurse(5); } }

    static void inlined(int way) {
        if (way == 1)
            allocate();
        else
            allocate();
    }

    static void recurse(int depth) {
        if (depth > 0)
            recurse(depth - 1);
        else
            inlined(2);
    }

    // More arguments than registers, so the adapters move the stack pointer.
    static long wide(long a, long b, long c, long d, long e, long f, long g, long h, double i) {
        allocate();
        return a + b + c + d + e + f + g + h + (long) i;
    }

    static void fail() {
        try {
            throw new IllegalStateException();
        } finally {
            allocate();
        }
    }

    // Loading a subclass deoptimizes the frames that have inlined the method, while they wait.
    static class Base { int value() { return 1; } }
    static class Late extends Base {
        static { allocate(); }
        int value() { return 2; }
    }
    static Base base = new Base();
    static String toLoad;
    static int sum;

    static void load() throws Exception {
        if (toLoad != null)
            base = (Base) Class.forName(toLoad).getDeclaredConstructor().newInstance();
        toLoad = null;
        allocate();
    }

    static void speculate() throws Exception {
        sum += base.value();
        load();
        sum += base.value();
    }

    static final Shape[] shapes = {new Circle(), new Square(), new Star(), JavaStacks::allocate};

    static void round(int number, MethodHandle handle, Method method) throws Throwable {
        shapes[number % shapes.length].draw();
        sum += wide(1, 2, 3, 4, 5, 6, 7, 8, 9);
        speculate();
        if (number % 16 != 0)
            return;
        handle.invokeExact();
        method.invoke(null);
        // The VM calls this back.
        StackWalker.getInstance().walk(frames -> { allocate(); return null; });
        try {
            fail();
        } catch (IllegalStateException expected) {
            sum++;
        }
    }

    static void run(int rounds) {
        try {
            MethodHandle handle = MethodHandles.lookup().findStatic(JavaStacks.class, "allocate",
                                                                    MethodType.methodType(void.class));
            Method method = JavaStacks.class.getDeclaredMethod("allocate");

            for (int number = 0; number < rounds; number++) {
                if (number == rounds * 3 / 4)
                    toLoad = "JavaStacks$Late";
                round(number, handle, method);
            }
        } catch (Throwable error) {
            throw new AssertionError(error);
        }
    }

    static String folded(List<StackTraceElement> trace) {
        Deque<String> frames = new ArrayDeque<>();

        for (StackTraceElement frame : trace)
            frames.push(frame.getClassName() + "." + frame.getMethodName() + " "
                        + frame.getFileName() + ":" + Math.max(frame.getLineNumber(), 0));
        return String.join(";", frames);
    }

    public static void main(String[] arguments) throws Exception {
        int rounds = Integer.parseInt(arguments[0]);
        Thread other = new Thread(() -> run(rounds / 8));

        Harness.awaitTest();
        run(rounds);
        other.start();
        other.join();
        counts.forEach((trace, count) -> System.out.println("trace " + folded(trace) + " " + count));
        Harness.awaitTest();
    }
}
