import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import javax.tools.ToolProvider;

/** Compiles the agent and the adapter against the suite's own JUnit: Build.java SOURCES OUT CLASS_PATH. */
public final class Build {
    public static void main(String[] words) throws IOException {
        String sources = words[0];
        Path out = Path.of(words[1]);
        int status = ToolProvider.getSystemJavaCompiler().run(null, null, null,
                "--release", "8", "-proc:none", "-implicit:none", "-cp", words[2], "-d", out.toString(),
                sources + "/Agent.java", sources + "/Adapter.java");
        if (status != 0) {
            System.exit(status);
        }
        pack(out, "Adapter", "adapter.jar", "testfence.Adapter\n",
                "META-INF/services/org.junit.platform.launcher.TestExecutionListener",
                "META-INF/services/org.junit.jupiter.api.extension.Extension");
        pack(out, "Agent", "agent.jar", "Manifest-Version: 1.0\nPremain-Class: testfence.Agent\n",
                "META-INF/MANIFEST.MF");
    }

    /** Writes a jar of one class, and of files that each hold this text. */
    private static void pack(Path out, String type, String name, String text, String... files) throws IOException {
        try (JarOutputStream jar = new JarOutputStream(Files.newOutputStream(out.resolve(name)))) {
            for (String file : files) {
                jar.putNextEntry(new JarEntry(file));
                jar.write(text.getBytes("UTF-8"));
            }
            String compiled = "testfence/" + type + ".class";
            jar.putNextEntry(new JarEntry(compiled));
            jar.write(Files.readAllBytes(out.resolve(compiled)));
        }
    }
}
