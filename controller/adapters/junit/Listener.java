package testfence;

import java.io.IOException;
import java.net.URL;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;

/** Names each test of any engine on the JUnit Platform. */
public final class Listener implements TestExecutionListener {
    private static final String AUTODETECTION = "junit.jupiter.extensions.autodetection.enabled";
    private static final String EXTENSION = "org.junit.jupiter.api.extension.Extension";

    /** The tests whose spans are open. These are ended even after an error, or they would answer for later tests. */
    private final Set<TestIdentifier> begun = ConcurrentHashMap.newKeySet();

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

    /** Turns on Jupiter's search for extensions, unless it would find others that the suite has left off. */
    @Override
    public void testPlanExecutionStarted(TestPlan plan) {
        try {
            Protocol.say("ready/JUnit");
            ClassLoader loader = Thread.currentThread().getContextClassLoader();
            // The agent adds the extension's jar as this class is loaded.
            Class.forName(EXTENSION, false, loader);
            List<URL> found = Collections.list(loader.getResources("META-INF/services/" + EXTENSION));
            boolean isOnlyOurs = found.size() == 1 && found.get(0).getPath().contains("/junit/failer.jar!");
            if (isOnlyOurs && System.getProperty(AUTODETECTION) == null) {
                System.setProperty(AUTODETECTION, "true");
            }
        } catch (ClassNotFoundException noJupiter) {
            // Leaks are still named, and fail the run.
        } catch (IOException | RuntimeException | LinkageError error) {
            Protocol.stepAside(error);
        }
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        try {
            String name = Protocol.hasSteppedAside() ? null : nameOf(test);
            if (name != null && begun.add(test)) {
                Protocol.say((test.isTest() ? "begin/" : "setup/") + name);
            }
        } catch (RuntimeException | LinkageError error) {
            Protocol.stepAside(error);
        }
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        try {
            if (!begun.remove(test)) {
                return;
            }
            String failure = Protocol.say(result.getStatus() == TestExecutionResult.Status.ABORTED ? "skip" : "end");
            // No extension is called for a dynamic test, so its factory fails in its place.
            int dynamicPart = test.getUniqueId().indexOf("/[dynamic-");
            if (failure != null && dynamicPart >= 0) {
                Protocol.FAILURES.putIfAbsent(test.getUniqueId().substring(0, dynamicPart), failure);
            }
        } catch (RuntimeException | LinkageError error) {
            Protocol.stepAside(error);
        }
    }
}
