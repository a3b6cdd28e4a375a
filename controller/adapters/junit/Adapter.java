package testfence;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.Collections;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.Extension;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;

/** The JUnit 5 adapter. As a listener it names each test, and as an extension it fails those that leak. */
public final class Adapter implements TestExecutionListener, AfterEachCallback, AfterAllCallback {
    private static final String AUTODETECTION = "junit.jupiter.extensions.autodetection.enabled";

    /** Returns the message of the failure to raise, or null. */
    private static String say(String message) {
        try (RandomAccessFile answer = new RandomAccessFile("/dev/null/testfence/" + message, "rw")) {
            byte[] text = new byte[(int) answer.length()];
            answer.readFully(text);
            return new String(text, UTF_8).split("\n", 2)[1].trim();
        } catch (IOException | SecurityException nothing) {
            return null;
        }
    }

    private static String nameOf(TestIdentifier test) {
        TestSource source = test.getSource().orElse(null);
        if (source instanceof MethodSource) {
            MethodSource method = (MethodSource) source;
            String id = test.getUniqueId();
            String round = id.matches(".*:#\\d+\\]") ? "[" + id.substring(id.lastIndexOf('#') + 1) : "";
            return method.getClassName() + "#" + method.getMethodName() + round;
        }
        return source instanceof ClassSource ? ((ClassSource) source).getClassName() : null;
    }

    /** Turns on the search for extensions, unless it would find others that the suite has left off. */
    @Override
    public void testPlanExecutionStarted(TestPlan plan) {
        try {
            ClassLoader loader = Thread.currentThread().getContextClassLoader();
            int found = Collections.list(loader.getResources("META-INF/services/" + Extension.class.getName())).size();
            if (found == 1 && System.getProperty(AUTODETECTION) == null) {
                System.setProperty(AUTODETECTION, "true");
            }
        } catch (IOException unknown) {
            // Leaks are still named, and fail the run.
        }
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        String name = nameOf(test);
        if (name != null) {
            say((test.isTest() ? "begin/" : "setup/") + name);
        }
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        if (nameOf(test) != null) {
            say(result.getStatus() == TestExecutionResult.Status.ABORTED ? "skip" : "end");
        }
    }

    @Override
    public void afterEach(ExtensionContext context) {
        String failure = say("take");
        if (failure != null) {
            AssertionError error = new AssertionError(failure);
            error.setStackTrace(new StackTraceElement[0]);
            throw error;
        }
    }

    @Override
    public void afterAll(ExtensionContext context) {
        afterEach(context);
    }
}
