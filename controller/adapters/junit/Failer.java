package testfence;

import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** The Jupiter extension that fails a test, or a class's set-up, that has leaked. */
public final class Failer implements AfterEachCallback, AfterAllCallback {
    private static String failureOf(ExtensionContext context) {
        try {
            String failure = Protocol.hasSteppedAside() ? null : Protocol.say("take");
            if (failure != null) {
                Protocol.FAILURES.put(context.getUniqueId(), failure);
            }
            return Protocol.FAILURES.get(context.getUniqueId());
        } catch (RuntimeException | LinkageError error) {
            Protocol.stepAside(error);
            return null;
        }
    }

    @Override
    public void afterEach(ExtensionContext context) {
        String failure = failureOf(context);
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
