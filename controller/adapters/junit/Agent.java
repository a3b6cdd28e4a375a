package testfence;

import java.io.File;
import java.lang.instrument.Instrumentation;
import java.util.jar.JarFile;

/** Puts the adapter on the class path, but only if JUnit is there too: elsewhere it would fail to load. */
public final class Agent {
    public static void premain(String options, Instrumentation instrumentation) {
        try {
            ClassLoader loader = ClassLoader.getSystemClassLoader();
            Class.forName("org.junit.platform.launcher.TestExecutionListener", false, loader);
            Class.forName("org.junit.jupiter.api.extension.AfterEachCallback", false, loader);
            File agent = new File(Agent.class.getProtectionDomain().getCodeSource().getLocation().toURI());
            instrumentation.appendToSystemClassLoaderSearch(new JarFile(new File(agent.getParent(), "adapter.jar")));
        } catch (Exception | LinkageError unknown) {
            // Leaks still fail the run.
        }
    }
}
