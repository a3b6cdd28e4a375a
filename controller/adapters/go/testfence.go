// The go test adapter. testfence appends what follows the package clause to a copy of testing.go,
// and has that file's own functions call it. runners/go.rs lists those calls.

package testing

// A testfenceTracker lets the controller tell which test a call belongs to while several run.
type testfenceTracker interface {
	// begin is called on the test's own goroutine, and sends the message that begins its span. It returns what to
	// call there at the test's end.
	begin(message, key, outer string) func()
	paused(key string)
	resumed(key string)
}

var testfenceTracking testfenceTracker = &testfenceThreads{isBound: map[string]bool{}}

// Tests, and the programs that they start, see GOFLAGS as the user had it.
func init() {
	theirs, lent := testfenceSyscall.Getenv("TESTFENCE_GOFLAGS")
	if !lent {
		return
	}
	testfenceSyscall.Unsetenv("TESTFENCE_GOFLAGS")
	if theirs == "" {
		testfenceSyscall.Unsetenv("GOFLAGS")
	} else {
		testfenceSyscall.Setenv("GOFLAGS", theirs)
	}
}

// testfenceSay returns the message of the failure to raise, if there is one.
func testfenceSay(message string) string {
	const flags = testfenceSyscall.O_RDWR | testfenceSyscall.O_CLOEXEC
	answer, err := testfenceSyscall.Open("/dev/null/testfence/"+message, flags, 0)
	for err == testfenceSyscall.EINTR {
		answer, err = testfenceSyscall.Open("/dev/null/testfence/"+message, flags, 0)
	}
	if err != nil {
		return ""
	}
	defer testfenceSyscall.Close(answer)
	text := make([]byte, 65536)
	count, _ := testfenceSyscall.Read(answer, text)
	for at := 0; at < count-1; at++ {
		if text[at] == '\n' {
			return string(text[at+1 : count-1])
		}
	}
	return ""
}

// A test's key is its address. A shared counter would order the tests in the race detector's eyes,
// and so hide races between them.
func testfenceKey(test *common) string {
	return strconv.FormatUint(uint64(reflect.ValueOf(test).Pointer()), 16)
}

// testfenceOpen begins a span. It returns the function that ends it, which gives the failure to raise.
func testfenceOpen(verb, key, outer, name string) func(verb string) string {
	ended := testfenceTracking.begin(verb+":"+key+":"+outer+"/"+name, key, outer)
	return func(verb string) string {
		defer ended()
		return testfenceSay(verb + ":" + key)
	}
}

// testfenceBegin serves tests, fuzz targets and benchmarks alike.
func testfenceBegin(test *common) {
	if test.parent == nil {
		return
	}
	end := testfenceOpen("begin", testfenceKey(test), testfenceKey(test.parent), test.name)
	// The first clean-up runs last, after the subtests and before the result is printed.
	test.Cleanup(func() {
		verb := "end"
		if test.Skipped() {
			verb = "skip"
		}
		if failure := end(verb); failure != "" {
			test.Error(failure)
		}
	})
}

func testfencePause(t *T) {
	key := testfenceKey(&t.common)
	testfenceSay("pause:" + key)
	testfenceTracking.paused(key)
}

func testfenceResume(t *T) {
	testfenceTracking.resumed(testfenceKey(&t.common))
}

// testfenceEndMain ends the span of what TestMain does before or after it runs the tests.
var testfenceEndMain = func(verb string) string { return "" }

func testfenceBeginMain() {
	testfenceEndMain = testfenceOpen("setup", "main", "", "TestMain")
}

// testfenceStart is called just before TestMain.
func testfenceStart(benchmarks []InternalBenchmark, examples []InternalExample) {
	for index := range benchmarks {
		body := benchmarks[index].F
		benchmarks[index].F = func(b *B) {
			testfenceBegin(&b.common)
			b.ResetTimer()
			body(b)
		}
	}
	for index := range examples {
		name, body := examples[index].Name, examples[index].F
		examples[index].F = func() {
			end := testfenceOpen("begin", "example", "", name)
			defer func() {
				// An example fails by printing what it was not expected to.
				if failure := end("end"); failure != "" {
					fmt.Println(failure)
				}
			}()
			body()
		}
	}
	testfenceBeginMain()
}

// testfenceRun is called as m.Run begins, and returns what to call as that returns its status.
func testfenceRun(m *M) func(status *int) {
	failure := testfenceEndMain("end")
	return func(status *int) {
		if failure != "" {
			fmt.Printf("TestMain leaked before it ran the tests:\n%s\n", failure)
			*status, m.exitCode = 1, 1
		}
		testfenceBeginMain()
	}
}

// testfenceThreads keeps each parallel test's goroutine on one thread, and binds that thread to the test.
type testfenceThreads struct {
	lock    sync.Mutex
	isBound map[string]bool
}

func (threads *testfenceThreads) begin(message, key, outer string) func() {
	testfenceSay(message)
	threads.lock.Lock()
	isInParallelTest := threads.isBound[outer]
	threads.lock.Unlock()
	if isInParallelTest {
		threads.resumed(key)
	}
	return func() { threads.paused(key) }
}

// A test that waits for its turn holds no thread: there may be thousands.
func (threads *testfenceThreads) paused(key string) {
	threads.lock.Lock()
	wasBound := threads.isBound[key]
	delete(threads.isBound, key)
	threads.lock.Unlock()
	if wasBound {
		testfenceSay("bind")
		runtime.UnlockOSThread()
	}
}

func (threads *testfenceThreads) resumed(key string) {
	threads.lock.Lock()
	threads.isBound[key] = true
	threads.lock.Unlock()
	runtime.LockOSThread()
	testfenceSay("bind:" + key)
}
