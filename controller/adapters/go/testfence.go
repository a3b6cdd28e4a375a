// The go test adapter. testfence appends what follows the package clause to a copy of testing.go,
// and has tRunner and Parallel call it.

package testing

type testfenceSpan struct {
	key string
	// Whether its goroutine keeps to one thread, by which the controller tells parallel tests apart.
	bound bool
}

var (
	testfenceLock  sync.Mutex
	testfenceSpans = map[*common]*testfenceSpan{}
	testfenceCount int
)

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

func testfenceFind(test *common) *testfenceSpan {
	testfenceLock.Lock()
	defer testfenceLock.Unlock()
	return testfenceSpans[test]
}

func testfenceBegin(t *T) {
	if t.parent == nil {
		return
	}
	testfenceLock.Lock()
	testfenceCount++
	span, outer := &testfenceSpan{key: strconv.Itoa(testfenceCount)}, testfenceSpan{}
	if found := testfenceSpans[t.parent]; found != nil {
		outer = *found
	}
	testfenceSpans[&t.common] = span
	testfenceLock.Unlock()

	testfenceSay("begin:" + span.key + ":" + outer.key + "/" + t.name)
	if outer.bound {
		span.bind()
	}
	// The first clean-up runs last, after the subtests and before the result is printed.
	t.Cleanup(func() {
		verb := "end:"
		if t.Skipped() {
			verb = "skip:"
		}
		if failure := testfenceSay(verb + span.key); failure != "" {
			t.Error(failure)
		}
		span.release()
		testfenceLock.Lock()
		delete(testfenceSpans, &t.common)
		testfenceLock.Unlock()
	})
}

func (span *testfenceSpan) bind() {
	runtime.LockOSThread()
	span.bound = true
	testfenceSay("bind:" + span.key)
}

func (span *testfenceSpan) release() {
	if span.bound {
		span.bound = false
		testfenceSay("bind")
		runtime.UnlockOSThread()
	}
}

// A test that waits for its turn holds no thread: there may be thousands.
func testfencePause(t *T) {
	if span := testfenceFind(&t.common); span != nil {
		testfenceSay("pause:" + span.key)
		span.release()
	}
}

func testfenceResume(t *T) {
	if span := testfenceFind(&t.common); span != nil {
		span.bind()
	}
}
