<?php
// PHP runs this before PHPUnit's own script. It makes no global variable, since PHPUnit would copy and compare those.

namespace Testfence;

// An isolated test's process may be told to load every file that its parent has.
if (realpath((string) ini_get('auto_prepend_file')) !== __FILE__) {
    return;
}

require __DIR__ . '/Settings.php';
Settings::restoreVariables();

// PHPUnit 9 needs as much.
if (PHP_VERSION_ID >= 70300) {
    require __DIR__ . '/Protocol.php';
    require __DIR__ . '/Installer.php';
    (new Installer(new Protocol()))->waitForPhpunit();
}

if (Settings::usersPrependFile() !== '') {
    require Settings::usersPrependFile();
}
