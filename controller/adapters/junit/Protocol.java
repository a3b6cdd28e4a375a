package testfence;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Sends the adapter's messages. Each jar has a copy, since each may go to another class loader. */
final class Protocol {
    /** The failure of each test that has leaked, by its unique id. A second try of that test fails too. */
    static final Map<String, String> FAILURES = new ConcurrentHashMap<>();

    private static volatile boolean hasSteppedAside;

    private Protocol() {}

    /** Returns the message of the failure to raise, or null. */
    static String say(String message) {
        try (RandomAccessFile answer = new RandomAccessFile("/dev/null/testfence/" + message, "rw")) {
            byte[] text = new byte[(int) answer.length()];
            answer.readFully(text);
            return new String(text, UTF_8).split("\n", 2)[1].trim();
        } catch (IOException | SecurityException nothing) {
            return null;
        }
    }

    static boolean hasSteppedAside() {
        return hasSteppedAside;
    }

    /** From now on no test is named or failed. Leaks still fail the run. */
    static void stepAside(Throwable error) {
        hasSteppedAside = true;
        try {
            say("error/JUnit: " + error);
        } catch (RuntimeException | LinkageError unsent) {
            // There is no other way to tell of it that the suite would not notice.
        }
    }
}
