<?php

namespace Testfence;

use PHPUnit\Event\Code\Test;
use PHPUnit\Event\Event;
use PHPUnit\Event\Test as TestEvent;
use PHPUnit\Event\TestRunner;
use PHPUnit\Event\TestSuite as SuiteEvent;
use PHPUnit\Framework\TestCase;
use PHPUnit\Framework\TestSuite;
use PHPUnit\TextUI\Configuration\Registry;

/**
 * Begins and ends spans by the events of PHPUnit 10 and later.
 *
 * No event comes before an isolated test's process starts: the test's own are passed on once it has ended. So its span
 * begins as soon as it is next in line.
 */
final class Spans
{
    /** The name of the test whose span is open. */
    private ?string $running = null;
    private bool $isPrepared = false;
    /** This also holds for a test that is next in line, until it has shown that it ran. */
    private bool $isSkipped = false;
    /** @var array<string, string> The name of each isolated test, by that of the test or suite before it. */
    private array $isolatedAfter = [];
    /** @var array<string, string> The message of each test that has leaked, and has yet to be failed. */
    private array $leaks = [];

    public function __construct(private Protocol $protocol)
    {
    }

    /** Whether the event is a test's outcome, other than a pass. */
    public static function isSetback(Event $event): bool
    {
        return $event instanceof TestEvent\Skipped
            || $event instanceof TestEvent\MarkedIncomplete
            || $event instanceof TestEvent\Errored
            || $event instanceof TestEvent\Failed;
    }

    public function follow(Event $event): void
    {
        if ($event instanceof TestRunner\ExecutionStarted) {
            Installer::hideFiles();
        } elseif ($event instanceof TestRunner\ExecutionAborted) {
            $this->endTest();
        } elseif ($event instanceof SuiteEvent\Started) {
            $this->startSuite($event->testSuite());
        } elseif ($event instanceof SuiteEvent\Finished || $event instanceof SuiteEvent\Skipped) {
            $this->finishSuite($event->testSuite());
        } elseif ($event instanceof TestEvent\PreparationStarted) {
            $this->beginTest($this->nameOf($event->test()));
            $this->isSkipped = false;
        } elseif ($event instanceof TestEvent\Prepared) {
            $this->isPrepared = true;
        } elseif ($event instanceof TestEvent\Finished) {
            $this->finishTest($event->test(), mayGoOn: false);
        } elseif (self::isSetback($event)) {
            $this->noteSetback($event->test(), $event instanceof TestEvent\Skipped);
        }
    }

    /** Returns the failure's message if the test has leaked on any try, and forgets it. */
    public function takeLeak(Test $test): ?string
    {
        if ($this->leaks === []) {
            return null;
        }
        $name = $this->nameOf($test);
        $message = $this->leaks[$name] ?? null;
        unset($this->leaks[$name]);
        return $message;
    }

    private function startSuite(SuiteEvent\TestSuite $suite): void
    {
        $this->endTest();
        if ($suite->isForTestClass()) {
            // A class whose set-up has failed may never be said to have finished.
            $this->protocol->endAllSpans();
            $this->protocol->beginSpan('setup', $this->protocol->nameOfClass($suite->className()));
        }
        $previous = null;
        // The event has a list of tests too, but some versions leave the filtered ones in it.
        foreach (Protocol::findFrame('run', TestSuite::class)['object'] as $member) {
            // A suite that a filter has emptied causes no event.
            if (count($member) === 0) {
                continue;
            }
            $test = $member instanceof TestCase ? $member->valueObjectForEvents() : null;
            $name = $test ? $this->nameOf($test) : ($member instanceof TestSuite ? $member->name() : '');
            if ($test && self::isIsolated($test)) {
                if ($previous === null) {
                    $this->beginTest($name);
                } else {
                    $this->isolatedAfter[$previous] = $name;
                }
            }
            $previous = $name;
        }
    }

    private function finishSuite(SuiteEvent\TestSuite $suite): void
    {
        $this->endTest();
        if ($suite->isForTestClass()) {
            $this->protocol->endAllSpans();
        }
        $this->beginIsolatedAfter($suite->name());
    }

    private function noteSetback(Test $test, bool $isSkip): void
    {
        $isRunning = $this->running === $this->nameOf($test);
        if ($isRunning) {
            $this->isSkipped = $isSkip;
        }
        // A test that does not get through its set-up may never be said to have finished. Its teardown is yet to come.
        if (!$isRunning || !$this->isPrepared) {
            $this->finishTest($test, mayGoOn: $isRunning && !self::isIsolated($test));
        }
    }

    private function finishTest(Test $test, bool $mayGoOn): void
    {
        $name = $this->nameOf($test);
        if ($name === $this->running) {
            $this->endTest();
        }
        if (!$mayGoOn) {
            $this->beginIsolatedAfter($name);
        }
    }

    private function beginIsolatedAfter(string $name): void
    {
        if (isset($this->isolatedAfter[$name])) {
            $this->beginTest($this->isolatedAfter[$name]);
        }
    }

    private function beginTest(string $name): void
    {
        if ($name !== $this->running) {
            $this->endTest();
            $this->protocol->beginSpan('begin', $name);
            [$this->running, $this->isPrepared, $this->isSkipped] = [$name, false, true];
        }
    }

    private function endTest(): void
    {
        if ($this->running === null) {
            return;
        }
        $message = $this->protocol->endSpan($this->isSkipped ? 'skip' : 'end');
        if ($message !== null) {
            $this->leaks[$this->running] ??= $message;
        }
        $this->running = null;
    }

    private static function isIsolated(Test $test): bool
    {
        foreach ($test->isTestMethod() ? $test->metadata() : [] as $metadata) {
            // There are attributes for a test, for a class's tests and for a whole class, but not in every version.
            if (str_contains($metadata::class, 'InSeparateProcess')) {
                return true;
            }
        }
        return Registry::get()->processIsolation();
    }

    /** The event's own name for a test would also have the number of its try. */
    private function nameOf(Test $test): string
    {
        if (!$test->isTestMethod()) {
            return $this->protocol->nameOfFile($test->file());
        }
        $name = "{$this->protocol->nameOfClass($test->className())}::{$test->methodName()}";
        if (!$test->testData()->hasDataFromDataProvider()) {
            return $name;
        }
        $set = $test->testData()->dataFromDataProvider()->dataSetName();
        return is_int($set) ? "$name with data set #$set" : "$name with data set \"$set\"";
    }
}
