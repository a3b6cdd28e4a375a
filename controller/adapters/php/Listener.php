<?php

namespace Testfence;

use PHPUnit\Framework\AssertionFailedError;
use PHPUnit\Framework\Test;
use PHPUnit\Framework\TestCase;
use PHPUnit\Framework\TestListener;
use PHPUnit\Framework\TestListenerDefaultImplementation;
use PHPUnit\Framework\TestResult;
use PHPUnit\Framework\TestSuite;
use PHPUnit\Runner\BeforeFirstTestHook;
use PHPUnit\Runner\BeforeTestHook;
use PHPUnit\Runner\PhptTestCase;
use PHPUnit\TextUI\TestRunner;

/** The adapter for PHPUnit 9. An isolated test's process is a child like any other, and needs none. */
final class Listener implements BeforeFirstTestHook, BeforeTestHook, TestListener
{
    use TestListenerDefaultImplementation;

    /** @var array{Protocol, string[]}|null The protocol and the user's own arguments, until PHPUnit makes the listener. */
    private static $handover;

    /** @var Protocol */
    private $protocol;
    /** @var bool */
    private $isSkipped = false;
    /** @var bool */
    private $isListening = false;

    /** The command line can name no listener, so it names this class as an extension. */
    public static function install(Protocol $protocol): void
    {
        self::$handover = [$protocol, $_SERVER['argv']];
        array_splice($_SERVER['argv'], 1, 0, ['--extensions=' . self::class]);
    }

    public function __construct()
    {
        [$this->protocol, $_SERVER['argv']] = self::$handover;
    }

    /** The first class starts before this extension is a listener. */
    public function executeBeforeFirstTest(): void
    {
        $this->protocol->attempt(function (): void {
            Installer::hideFiles();
            $first = Protocol::findFrame('run', TestRunner::class)['args'][0];
            while ($first instanceof TestSuite && !self::isForClass($first)) {
                $first = self::firstIn($first);
            }
            if ($first instanceof TestSuite && count($first) > 0) {
                $this->startTestSuite($first);
            }
        });
    }

    /** Only a listener can fail a test, so the extension makes itself one as soon as it can reach the run's result. */
    public function executeBeforeTest(string $test): void
    {
        if ($this->isListening) {
            return;
        }
        $this->isListening = true;
        $this->protocol->attempt(function (): void {
            $frame = Protocol::findFrame('startTest', TestResult::class);
            $putFirst = function (TestListener $listener): void {
                array_unshift($this->listeners, $listener);
            };
            $putFirst->call($frame['object'], $this);
            $this->startTest($frame['args'][0]);
        });
    }

    private static function firstIn(TestSuite $suite): ?Test
    {
        foreach ($suite as $test) {
            if (count($test) > 0) {
                return $test;
            }
        }
        return null;
    }

    public function startTestSuite(TestSuite $suite): void
    {
        $this->protocol->attempt(function () use ($suite): void {
            if (self::isForClass($suite)) {
                $this->protocol->beginSpan('setup', $this->protocol->nameOfClass($suite->getName()));
            }
        });
    }

    public function endTestSuite(TestSuite $suite): void
    {
        $this->protocol->attempt(function () use ($suite): void {
            if (self::isForClass($suite)) {
                $this->protocol->endSpan('end');
            }
        });
    }

    public function startTest(Test $test): void
    {
        $this->isSkipped = false;
        $this->protocol->attempt(function () use ($test): void {
            $this->protocol->beginSpan('begin', $this->nameOf($test));
        });
    }

    public function addSkippedTest(Test $test, \Throwable $reason, float $time): void
    {
        $this->isSkipped = true;
    }

    /** This listener comes before the printer and the logs, for which the test has not ended yet. */
    public function endTest(Test $test, float $time): void
    {
        $this->protocol->attempt(function () use ($test): void {
            $message = $this->protocol->endSpan($this->isSkipped ? 'skip' : 'end');
            if ($message !== null) {
                $result = Protocol::findFrame('endTest', TestResult::class)['object'];
                $result->addFailure($test, new AssertionFailedError($message), 0);
            }
        });
    }

    private static function isForClass(TestSuite $suite): bool
    {
        return class_exists($suite->getName(), false) && is_subclass_of($suite->getName(), TestCase::class);
    }

    private function nameOf(Test $test): string
    {
        if ($test instanceof PhptTestCase) {
            return $this->protocol->nameOfFile($test->getName());
        }
        $class = $this->protocol->nameOfClass(get_class($test));
        return $test instanceof TestCase ? "$class::{$test->getName()}" : $class;
    }
}
