<?php

namespace Testfence;

use PHPUnit\Event\Code\Test;
use PHPUnit\Event\Code\Throwable;
use PHPUnit\Event\Code\ThrowableBuilder;
use PHPUnit\Event\Event;
use PHPUnit\Event\Facade;
use PHPUnit\Event\Test as TestEvent;
use PHPUnit\Event\Tracer\Tracer as EventTracer;
use PHPUnit\Framework\AssertionFailedError;

/**
 * The adapter for PHPUnit 10 and later. A tracer gets each event before the printers and logs do, so it can still
 * add a failure to a test that is finishing.
 *
 * A test that may be retried has its events held back, and only those of its last try are passed on. So each event is
 * used twice: as it happens, to begin and end spans, and as it is passed on, to fail the test.
 */
final class Tracer implements EventTracer
{
    /** @var \WeakMap<Event, true> The events that were seen while they were held back. */
    private \WeakMap $heldEvents;
    /** Whether the printers have been told that their current test was prepared. */
    private bool $isShownAsPrepared = false;

    private function __construct(private Protocol $protocol, private Spans $spans)
    {
        $this->heldEvents = new \WeakMap();
    }

    public static function install(Protocol $protocol): void
    {
        $tracer = new self($protocol, new Spans($protocol));
        $facade = Facade::instance();
        $facade->registerTracer($tracer);
        if (method_exists($facade, 'registerSubscribersForCollectedEvents')) {
            $dispatcher = (fn () => $this->deferredDispatcher())->call($facade);
            $ofHeldEvents = (fn () => $this->collectedEventsDispatcher)->call($dispatcher);
            $ofHeldEvents->registerTracer(new class ($tracer) implements EventTracer {
                public function __construct(private Tracer $tracer)
                {
                }

                public function trace(Event $event): void
                {
                    $this->tracer->traceHeld($event);
                }
            });
        }
    }

    public function traceHeld(Event $event): void
    {
        $this->heldEvents[$event] = true;
        $this->protocol->attempt(fn () => $this->spans->follow($event));
    }

    public function trace(Event $event): void
    {
        $this->protocol->attempt(function () use ($event): void {
            if (!isset($this->heldEvents[$event])) {
                $this->spans->follow($event);
            }
            $this->failIfLeaked($event);
        });
    }

    private function failIfLeaked(Event $event): void
    {
        if ($event instanceof TestEvent\Prepared) {
            $this->isShownAsPrepared = true;
        } elseif ($event instanceof TestEvent\Finished) {
            if ($failure = $this->takeFailure($event->test())) {
                Facade::emitter()->testFailed($event->test(), $failure, null);
            }
            $this->isShownAsPrepared = false;
        } elseif (Spans::isSetback($event) && !$this->isShownAsPrepared) {
            // The printers would keep a failure for the next test that finishes, but show an error at once.
            if ($failure = $this->takeFailure($event->test())) {
                Facade::emitter()->testErrored($event->test(), $failure);
            }
        }
    }

    private function takeFailure(Test $test): ?Throwable
    {
        $message = $this->spans->takeLeak($test);
        return $message === null ? null : ThrowableBuilder::from(new AssertionFailedError($message));
    }
}
