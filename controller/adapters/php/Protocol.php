<?php

namespace Testfence;

/** What the adapters for each version share: the messages to the controller, and stepping aside after an error. */
final class Protocol
{
    /** PHP refuses to open a path below /dev/null, so this uses the protocol's other folder. */
    private const RESERVED = '/.testfence-messages/';
    /** PHP also refuses a path of 4096 bytes. */
    private const LONGEST_MESSAGE = 4000;

    /** @var string Tests are named by paths from here, wherever one goes later. */
    private $start;
    /** @var int */
    private $openSpans = 0;
    /** @var bool */
    private $hasSteppedAside = false;

    public function __construct()
    {
        $this->start = (string) getcwd();
    }

    /** Runs a step of the adapter. After an error it does no more, and the suite goes on as if it were not there. */
    public function attempt(callable $step): void
    {
        if ($this->hasSteppedAside) {
            return;
        }
        try {
            $step();
        } catch (\Throwable $error) {
            $this->stepAside($error);
        }
    }

    private function stepAside(\Throwable $error): void
    {
        $this->hasSteppedAside = true;
        try {
            $this->say('error/PHPUnit: ' . get_class($error) . ': ' . $error->getMessage());
            // A span that stayed open would be named for every later leak.
            $this->endAllSpans();
        } catch (\Throwable $another) {
            // Even the messages fail, and that must not reach PHPUnit.
        }
    }

    /** @return array<string, mixed> The nearest call of this method. */
    public static function findFrame(string $method, string $class): array
    {
        foreach (debug_backtrace() as $frame) {
            if ($frame['function'] === $method && ($frame['class'] ?? null) === $class) {
                return $frame;
            }
        }
        throw new \LogicException("the adapter does not know this version: $method has not called it");
    }

    public function announce(): void
    {
        $this->say('ready/PHPUnit');
    }

    /** A path from the working directory, if the file is in there. */
    public function nameOfFile(string $file): string
    {
        return strpos($file, "$this->start/") === 0 ? substr($file, strlen($this->start) + 1) : $file;
    }

    public function nameOfClass(string $class): string
    {
        $name = $this->nameOfFile((string) (new \ReflectionClass($class))->getFileName());
        return "$name > $class";
    }

    public function beginSpan(string $verb, string $name): void
    {
        $this->say("$verb/$name");
        $this->openSpans++;
    }

    /** Ends the innermost span. Returns the failure's message, if it has leaked. */
    public function endSpan(string $verb): ?string
    {
        $this->openSpans--;
        return $this->say($verb);
    }

    public function endAllSpans(): void
    {
        while ($this->openSpans > 0) {
            $this->endSpan('end');
        }
    }

    private function say(string $message): ?string
    {
        // PHP tidies a path before it opens it. That would change a name, and `..` could even lead to a real file.
        $message = preg_replace('~/(?=\.{0,2}(/|\z))~', '%2F', str_replace("\0", '', $message));
        $answer = self::openQuietly(self::RESERVED . substr($message, 0, self::LONGEST_MESSAGE));
        if ($answer === false) {
            return null;
        }
        fgets($answer);
        $text = (string) stream_get_contents($answer);
        fclose($answer);
        return rtrim($text, "\n");
    }

    /**
     * With `@`, a test's error handler and `error_get_last` would still learn of the failure.
     *
     * @return resource|false
     */
    private static function openQuietly(string $path)
    {
        set_error_handler(static function (): bool {
            return true;
        });
        try {
            return fopen($path, 'r+');
        } finally {
            restore_error_handler();
        }
    }
}
