package testfence;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.Method;
import java.net.URL;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.jar.JarFile;

/**
 * Waits for JUnit's interfaces to be loaded, and gives their class loader the jar that implements each. Anywhere else
 * that jar would fail to load, and a build tool may set up JUnit's loader long after the JVM has started.
 */
public final class Agent implements ClassFileTransformer {
    private static final String LISTENER_INTERFACE = "org/junit/platform/launcher/TestExecutionListener";
    private static final String EXTENSION_INTERFACE = "org/junit/jupiter/api/extension/Extension";
    private static final String LISTENER = "testfence/Listener";
    private static final String FAILER = "testfence/Failer";
    private static final String PROTOCOL = "testfence/Protocol";

    private final Instrumentation instrumentation;
    private final File folder;
    /** The classes that have yet to be loaded. After the last, the agent has no more to do. */
    private final Set<String> awaited = ConcurrentHashMap.newKeySet();

    private Agent(Instrumentation instrumentation, File folder) {
        this.instrumentation = instrumentation;
        this.folder = folder;
        awaited.addAll(Arrays.asList(LISTENER_INTERFACE, EXTENSION_INTERFACE, LISTENER, FAILER, PROTOCOL));
    }

    public static void premain(String options, Instrumentation instrumentation) {
        try {
            File jar = new File(Agent.class.getProtectionDomain().getCodeSource().getLocation().toURI());
            // A transformer that can retransform is called after the ordinary ones, such as JaCoCo's.
            instrumentation.addTransformer(new Agent(instrumentation, jar.getParentFile()), true);
        } catch (Exception | LinkageError error) {
            Protocol.stepAside(error);
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (name == null || !awaited.remove(name)) {
            return null;
        }
        try {
            if (awaited.isEmpty()) {
                instrumentation.removeTransformer(this);
            }
            if (name.startsWith("testfence/")) {
                // This undoes what other agents have done, so that no coverage tool counts the adapter.
                return original(name);
            }
            add(new File(folder, name.equals(LISTENER_INTERFACE) ? "listener.jar" : "failer.jar"), loader);
        } catch (Exception | LinkageError error) {
            Protocol.stepAside(error);
        }
        return null;
    }

    private void add(File jar, ClassLoader loader) throws IOException, ReflectiveOperationException {
        if (loader == ClassLoader.getSystemClassLoader()) {
            try (JarFile opened = new JarFile(jar)) {
                instrumentation.appendToSystemClassLoaderSearch(opened);
            }
            return;
        }
        Method addUrl;
        try {
            // Surefire's isolated loader makes this method public.
            addUrl = loader.getClass().getMethod("addURL", URL.class);
        } catch (NoSuchMethodException hidden) {
            throw new IOException("the adapter can't be added to JUnit's class loader, " + loader.getClass().getName());
        }
        addUrl.invoke(loader, jar.toURI().toURL());
    }

    private byte[] original(String name) throws IOException {
        try (JarFile jar = new JarFile(new File(folder, name.equals(FAILER) ? "failer.jar" : "listener.jar"));
                InputStream in = jar.getInputStream(jar.getEntry(name + ".class"))) {
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            byte[] chunk = new byte[4096];
            for (int count = in.read(chunk); count > 0; count = in.read(chunk)) {
                out.write(chunk, 0, count);
            }
            return out.toByteArray();
        }
    }
}
