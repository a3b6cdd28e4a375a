<?php

namespace Testfence;

/** Undoes the settings by which the adapter was loaded. Any version of PHP may get here, so this has no newer syntax. */
final class Settings
{
    const FOLDERS = 'PHP_INI_SCAN_DIR';
    const ADAPTER = 'TESTFENCE_PHP_ADAPTER';

    /** @return void */
    public static function restoreVariables()
    {
        if (getenv(self::ADAPTER) === false) {
            return;
        }
        self::setVariable(self::ADAPTER, null);
        // Our folder is the last. Only an empty entry comes before it if the user had no such variable.
        $folders = array_slice(explode(':', (string) getenv(self::FOLDERS)), 0, -1);
        self::setVariable(self::FOLDERS, $folders === [''] ? null : implode(':', $folders));
    }

    /** @return string The `auto_prepend_file` that ours has replaced, which may be empty. */
    public static function usersPrependFile()
    {
        $files = array_merge([(string) php_ini_loaded_file()], explode(',', (string) php_ini_scanned_files()));
        $found = '';
        foreach (array_filter(array_map('trim', $files)) as $file) {
            if (dirname($file) !== __DIR__ . '/ini') {
                $settings = function_exists('parse_ini_file') ? @parse_ini_file($file) : [];
                $found = isset($settings['auto_prepend_file']) ? $settings['auto_prepend_file'] : $found;
            }
        }
        return $found;
    }

    /**
     * @param string $name
     * @param string|null $value
     * @return void
     */
    private static function setVariable($name, $value)
    {
        if (function_exists('putenv')) {
            putenv($value === null ? $name : "$name=$value");
        }
        if ($value === null) {
            unset($_ENV[$name], $_SERVER[$name]);
            return;
        }
        if (isset($_ENV[$name])) {
            $_ENV[$name] = $value;
        }
        if (isset($_SERVER[$name])) {
            $_SERVER[$name] = $value;
        }
    }
}
