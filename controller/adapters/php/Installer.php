<?php

namespace Testfence;

/**
 * Waits until PHPUnit's classes can be loaded, and then installs the adapter for its version.
 *
 * PHPUnit takes extensions from the project's configuration, which is not ours to change. So this learns of the right
 * moment as an autoloader that loads nothing. Composer puts its own autoloader first, which hides that moment. But it
 * then looks up, in a global array, which of its packages' files have been loaded, and this object stands in for that.
 */
final class Installer implements \ArrayAccess
{
    private const COMPOSERS_FILES = '__composer_autoload_files';
    /** PHPUnit's script asks for one of these last of all, by its version. */
    private const MAIN_CLASSES = ['PHPUnit\\TextUI\\Application', 'PHPUnit\\TextUI\\Command'];

    /** @var Protocol */
    private $protocol;
    /** @var bool */
    private $isWaiting = true;

    public function __construct(Protocol $protocol)
    {
        $this->protocol = $protocol;
    }

    public function waitForPhpunit(): void
    {
        spl_autoload_register([$this, 'noteClass']);
        // A phar ends with this signature, whatever it is called, and has no need of Composer.
        $script = $_SERVER['SCRIPT_FILENAME'] ?? '';
        if (is_file($script) && file_get_contents($script, false, null, -4) !== 'GBMB') {
            $GLOBALS[self::COMPOSERS_FILES] = $this;
        }
    }

    public function noteClass(string $class): void
    {
        // A phar loads all its classes at once, and asks an autoloader only for their parents, its dependencies' first.
        if (!$this->isWaiting || !(in_array($class, self::MAIN_CLASSES, true) || defined('__PHPUNIT_PHAR__'))) {
            return;
        }
        // This autoloader stays, because PHP would skip the next one if it were removed during a look-up.
        $this->isWaiting = false;
        if (($GLOBALS[self::COMPOSERS_FILES] ?? null) === $this) {
            unset($GLOBALS[self::COMPOSERS_FILES]);
        }
        $this->protocol->attempt(function (): void {
            self::hideFiles();
            $this->install();
        });
    }

    private function install(): void
    {
        // An old phar has no autoloader, so this is some later look-up, and the tests are already under way.
        if (class_exists(self::MAIN_CLASSES[1], false)) {
            return;
        }
        $version = class_exists(\PHPUnit\Runner\Version::class) ? \PHPUnit\Runner\Version::series() : '0';
        if (version_compare($version, '10.0', '>=')) {
            require __DIR__ . '/Spans.php';
            require __DIR__ . '/Tracer.php';
            Tracer::install($this->protocol);
        } elseif (version_compare($version, '9.3', '>=')) {
            require __DIR__ . '/Listener.php';
            Listener::install($this->protocol);
        } else {
            // The run will warn that the adapter never reported a test.
            return;
        }
        $this->protocol->announce();
    }

    /**
     * Keeps the adapter out of stack traces, and out of the files that an isolated test's process loads again.
     * To be called again as tests start, since a bootstrap file may replace the list.
     */
    public static function hideFiles(): void
    {
        foreach (get_included_files() as $file) {
            // PHPUnit expects its own script to be the second file under Composer, which is now one of ours.
            if (dirname($file) === __DIR__ || preg_match('~^(/.*)?/phpunit/phpunit/phpunit$~', $file)) {
                $GLOBALS['__PHPUNIT_ISOLATION_EXCLUDE_LIST'][] = $file;
            }
        }
    }

    /** Gives Composer a real array, and gets ahead of its autoloader. */
    private function noteComposer(): void
    {
        $GLOBALS[self::COMPOSERS_FILES] = [];
        spl_autoload_unregister([$this, 'noteClass']);
        spl_autoload_register([$this, 'noteClass'], true, true);
    }

    public function offsetExists($file): bool
    {
        $this->noteComposer();
        return false;
    }

    public function offsetGet($file): bool
    {
        return false;
    }

    public function offsetSet($file, $isLoaded): void
    {
        $GLOBALS[self::COMPOSERS_FILES] = [$file => $isLoaded];
    }

    public function offsetUnset($file): void
    {
    }
}
